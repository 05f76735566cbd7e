"""The tables and figures of a paper, from run folders."""
