"""Configs: the keys, their defaults, and reading them from files and the command line."""
