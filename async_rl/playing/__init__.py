"""Using a trained agent."""
