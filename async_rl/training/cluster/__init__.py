"""The `ray` back end: one run over several machines."""
