"""RMSProp, in the two forms that the Atari papers use. Unlike torch's, both have epsilon inside the root."""

from typing import ClassVar

import numpy as np

from networks import settings
from networks.field_types import Decay, Positive
from networks.jit import njit
from networks.optimizers.base import COMPILE, FLAT, Optimizer


@njit(f"void({FLAT}, {FLAT}, {FLAT}, float32, float32, float32, float32)", **COMPILE)
def _rmsprop(
    weights: np.ndarray, gradient: np.ndarray, squares: np.ndarray, scale: float, lr: float, decay: float, eps: float
) -> None:
    for i in range(len(weights)):
        g = scale * gradient[i]
        square = decay * squares[i] + (np.float32(1) - decay) * g * g
        squares[i] = square
        weights[i] -= lr * g / np.sqrt(square + eps)


@njit(f"void({FLAT}, {FLAT}, {FLAT}, {FLAT}, float32, float32, float32, float32)", **COMPILE)
def _centred_rmsprop(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    scale: float,
    lr: float,
    decay: float,
    eps: float,
) -> None:
    for i in range(len(weights)):
        g = scale * gradient[i]
        mean = decay * means[i] + (np.float32(1) - decay) * g
        square = decay * squares[i] + (np.float32(1) - decay) * g * g
        means[i], squares[i] = mean, square
        weights[i] -= lr * g / np.sqrt(abs(square - mean * mean) + eps)  # a race can make the variance negative


class RMSProp(Optimizer):
    """Shared RMSProp of Mnih et al. 2016, equations S2 and S3."""

    class Settings(settings.Settings):
        """RMSProp, plain and centred"""

        rmsprop_decay: Decay = 0.99
        """The decay of RMSProp's means."""
        rmsprop_epsilon: Positive = 0.1
        """Added to the mean square or variance, inside the root."""

    statistics: ClassVar[tuple[str, ...]] = ("squares",)

    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, lr: float, count: int
    ) -> None:
        _rmsprop(weights, gradient, *state, scale, lr, self.settings.rmsprop_decay, self.settings.rmsprop_epsilon)


class CentredRMSProp(RMSProp):
    """Divides by the gradient's standard deviation (Graves 2013), as the DQN of Mnih et al. 2015 does."""

    statistics = ("means", "squares")

    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, lr: float, count: int
    ) -> None:
        decay, epsilon = self.settings.rmsprop_decay, self.settings.rmsprop_epsilon
        _centred_rmsprop(weights, gradient, *state, scale, lr, decay, epsilon)
