"""Compiles a small subset of Python to machine code. It knows nothing of the console."""
