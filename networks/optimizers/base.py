"""What the shared network needs of an optimizer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor

from networks.jit import njit
from networks.layout import Slot
from networks.settings import Configurable

FLAT = "float32[::1]"
# Enough freedom to vectorise, without the assumption that nothing is NaN.
COMPILE = {"nogil": True, "cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


@njit(f"float32({FLAT})", **COMPILE)
def norm(gradient: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(len(gradient)):
        total += gradient[i] * gradient[i]
    return math.sqrt(total)


class Optimizer(Configurable, ABC):
    statistics: ClassVar[tuple[str, ...]]  # the shared arrays that it needs, each with a number for every weight

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def for_parameters(self, slots: Mapping[str, Slot]) -> Self:
        """The optimizer for one group of parameters, which lie end to end."""
        return self

    def shared_state(self) -> dict[str, dict[str, Tensor]]:
        """Views of any state beside the `statistics`, under its key in a checkpoint."""
        return {}

    @abstractmethod
    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, lr: float, count: int
    ) -> None:
        """Applies `scale * gradient` as the `count`th step, from 1. `state` has an array for each statistic."""
