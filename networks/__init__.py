"""Torch: torsos, heads, the shared network and its optimizers."""
