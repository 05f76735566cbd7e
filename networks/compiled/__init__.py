"""Convolutions with ReLU, forward and backward, compiled for small batches on one core."""
