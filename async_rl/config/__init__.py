"""Configs: composing the keys from their owners, and reading them from files and the command line."""
