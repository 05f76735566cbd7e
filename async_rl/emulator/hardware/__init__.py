"""The console, chip by chip, in the subset of Python that `compiler/subset.py` describes."""
