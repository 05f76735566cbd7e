"""Optimizers whose statistics all learners share. A step is one pass over flat memory, without a lock."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from networks.jit import njit

_FLAT = "float32[::1]"
# Enough freedom to vectorise, without the assumption that nothing is NaN.
_COMPILE = {"nogil": True, "cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


@njit(f"float32({_FLAT})", **_COMPILE)
def norm(gradient: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(len(gradient)):
        total += gradient[i] * gradient[i]
    return math.sqrt(total)


@njit(f"void({_FLAT}, {_FLAT}, {_FLAT}, float32, float32, float32, float32)", **_COMPILE)
def _rmsprop(
    weights: np.ndarray, gradient: np.ndarray, squares: np.ndarray, scale: float, rate: float, decay: float, eps: float
) -> None:
    for i in range(len(weights)):
        g = scale * gradient[i]
        square = decay * squares[i] + (np.float32(1) - decay) * g * g
        squares[i] = square
        weights[i] -= rate * g / np.sqrt(square + eps)


@njit(f"void({_FLAT}, {_FLAT}, {_FLAT}, {_FLAT}, float32, float32, float32, float32)", **_COMPILE)
def _centred_rmsprop(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    scale: float,
    rate: float,
    decay: float,
    eps: float,
) -> None:
    for i in range(len(weights)):
        g = scale * gradient[i]
        mean = decay * means[i] + (np.float32(1) - decay) * g
        square = decay * squares[i] + (np.float32(1) - decay) * g * g
        means[i], squares[i] = mean, square
        weights[i] -= rate * g / np.sqrt(abs(square - mean * mean) + eps)  # a race can make the variance negative


@njit(f"void({_FLAT}, {_FLAT}, {_FLAT}, {_FLAT}, float32, float32, float32, float32, float32)", **_COMPILE)
def _adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    scale: float,
    rate: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    for i in range(len(weights)):
        g = scale * gradient[i]
        mean = beta1 * means[i] + (np.float32(1) - beta1) * g
        square = beta2 * squares[i] + (np.float32(1) - beta2) * g * g
        means[i], squares[i] = mean, square
        weights[i] -= rate * mean / (np.sqrt(square) + eps)


@dataclass(frozen=True)
class RMSProp:
    """Shared RMSProp of Mnih et al. 2016, equations S2 and S3. Unlike torch's, it has epsilon inside the root."""

    decay: float
    epsilon: float
    statistics: ClassVar = ("squares",)

    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, rate: float, count: int
    ) -> None:
        """Applies `scale * gradient` as the `count`th step, from 1. `state` has an array for each statistic."""
        _rmsprop(weights, gradient, *state, scale, rate, self.decay, self.epsilon)


@dataclass(frozen=True)
class CentredRMSProp:
    """Divides by the gradient's deviation (Graves 2013), as the DQN of Mnih et al. 2015 does."""

    decay: float
    epsilon: float
    statistics: ClassVar = ("means", "squares")

    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, rate: float, count: int
    ) -> None:
        _centred_rmsprop(weights, gradient, *state, scale, rate, self.decay, self.epsilon)


@dataclass(frozen=True)
class Adam:
    """Kingma and Ba 2015."""

    betas: tuple[float, float]
    epsilon: float
    statistics: ClassVar = ("means", "squares")

    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, rate: float, count: int
    ) -> None:
        # The bias corrections are the same for every weight, so they are folded into the rate and epsilon.
        root = math.sqrt(1 - self.betas[1] ** count)
        rate *= root / (1 - self.betas[0] ** count)
        _adam(weights, gradient, *state, scale, rate, *self.betas, self.epsilon * root)


Optimizer = RMSProp | CentredRMSProp | Adam
