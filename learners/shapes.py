"""Checks for the return and loss functions. Broadcasting [n] against [n, 1] would go wrong in silence."""

import torch
from torch import Tensor


def same_shape(**tensors: Tensor) -> None:
    if len({tensor.shape for tensor in tensors.values()}) > 1:
        shapes = ", ".join(f"{name} {[*tensor.shape]}" for name, tensor in tensors.items())
        raise ValueError(f"these should have one shape: {shapes}")


def one_more_axis(**pair: Tensor) -> None:
    """The first has the second's shape, and a last axis of its own."""
    (long_name, long), (short_name, short) = pair.items()
    if not long.ndim or long.shape[:-1] != short.shape:
        expected = f"the shape of {short_name}, {[*short.shape]}, and one more axis"
        raise ValueError(f"{long_name} should have {expected}; it has {[*long.shape]}")


def are_indices(actions: Tensor) -> None:
    if actions.dtype != torch.int64:
        raise ValueError(f"actions should be int64 indices, not {actions.dtype}")
