"""Standardises states by the mean and variance of all that the learners have seen."""

import torch
from torch import Tensor, nn

_LIMIT = 10  # in standard deviations


class Normalised(nn.Module):
    """Wraps a torso. The statistics are parameters without a gradient, so they are shared and saved as weights are."""

    def __init__(self, inner: nn.Module, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.inner = inner
        self.count, self.mean, self.variance = (
            nn.Parameter(first, requires_grad=False)
            for first in (torch.zeros(()), torch.zeros(shape), torch.ones(shape))
        )

    def forward(self, states: Tensor) -> Tensor:
        # Learners that update a variance at the same moment can take it just below zero.
        standardised = (states - self.mean) * (self.variance.abs() + 1e-8).rsqrt()
        features: Tensor = self.inner(standardised.clamp(-_LIMIT, _LIMIT))
        return features


def observe(states: Tensor, count: Tensor, mean: Tensor, variance: Tensor) -> None:
    """Merges a batch into the statistics, in place (Chan et al. 1979)."""
    share = len(states) / (count.item() + len(states))
    count += len(states)
    shift = states.mean(0) - mean
    variance.lerp_(states.var(0, correction=0) + (1 - share) * shift.square(), share)
    mean += share * shift
