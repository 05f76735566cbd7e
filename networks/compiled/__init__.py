"""A convolutional network's layers, forward and backward, compiled for small batches on one core."""
