"""Adam (Kingma and Ba 2015)."""

import math

import numpy as np

from networks import settings
from networks.field_types import Decay, Positive
from networks.jit import njit
from networks.optimizers.base import COMPILE, FLAT, Optimizer


@njit(f"void({FLAT}, {FLAT}, {FLAT}, {FLAT}, float32, float32, float32, float32, float32)", **COMPILE)
def _adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    scale: float,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    for i in range(len(weights)):
        g = scale * gradient[i]
        mean = beta1 * means[i] + (np.float32(1) - beta1) * g
        square = beta2 * squares[i] + (np.float32(1) - beta2) * g * g
        means[i], squares[i] = mean, square
        weights[i] -= lr * mean / (np.sqrt(square) + eps)


class Adam(Optimizer):
    class Settings(settings.Settings):
        """Adam and SOAP"""

        adam_betas: tuple[Decay, Decay] = (0.9, 0.999)
        """The decays of Adam's mean and mean square."""
        adam_epsilon: Positive = 1e-5
        """Added to the root of the mean square."""

    statistics = ("means", "squares")

    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, lr: float, count: int
    ) -> None:
        beta1, beta2 = self.settings.adam_betas
        # The bias corrections are the same for every weight, so they are folded into the learning rate and epsilon.
        root = math.sqrt(1 - beta2**count)
        lr *= root / (1 - beta1**count)
        _adam(weights, gradient, *state, scale, lr, beta1, beta2, self.settings.adam_epsilon * root)
