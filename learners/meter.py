"""A learner's measurements of itself."""

from collections import defaultdict
from time import perf_counter

import numpy as np
from torch import Tensor


def _mean(values: np.ndarray) -> float:
    """In one call, where torch's mean and NumPy's each take several."""
    return float(np.add.reduce(values, axis=None) / values.size)


class Meter:
    """Adds up the time in each stage of the loop, and averages whatever else is noted, between readings."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._last_lap = self._last_reading = perf_counter()

    def lap(self, stage: str) -> None:
        """Charges the time since the last lap to this stage."""
        now = perf_counter()
        self.seconds[stage] += now - self._last_lap
        self._last_lap = now

    def note(self, **values: float | Tensor) -> None:
        for name, value in values.items():
            self._values[name].append(_mean(value.numpy(force=True)) if isinstance(value, Tensor) else value)

    @property
    def seconds_unread(self) -> float:
        return self._last_lap - self._last_reading

    def read(self) -> tuple[dict[str, float], dict[str, float]]:
        """The seconds in each stage and the mean of each value, since the last reading."""
        seconds, means = dict(self.seconds), {name: sum(each) / len(each) for name, each in self._values.items()}
        self.seconds.clear()
        self._values.clear()
        self._last_reading = self._last_lap
        return seconds, means
