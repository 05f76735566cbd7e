"""A learner's measurements of itself."""

from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from time import perf_counter
from typing import Any, cast

import numpy as np
from torch import Tensor


def _mean(values: Any) -> float:
    """In one call, where torch's mean and NumPy's each take several."""
    array = values.detach().float().numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)
    return float(np.add.reduce(array, axis=None, dtype=float) / array.size)


class Meter:
    """Adds up the time in each stage of the loop, and averages whatever else is noted, between readings."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str | None, float] = defaultdict(float)
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._stage: str | None = None
        self._last_switch = self._last_reading = perf_counter()
        self._preprocessing_seconds = 0.0

    def note(self, **values: float | Tensor | np.ndarray) -> None:
        """Each name gets a TensorBoard chart of its mean."""
        for name, value in values.items():
            self._values[name].append(value if type(value) is float else _mean(value))

    def note_explained_variance(self, values: Tensor, returns: Tensor) -> None:
        """1 − Var(R − v) / Var(R). Only the first between two readings is worked out, to save time."""
        if "explained_variance" not in self._values and (spread := returns.numpy(force=True).var()) > 0:
            self.note(explained_variance=1 - (returns - values).numpy(force=True).var() / spread)

    def switch_to(self, stage: str | None) -> str | None:
        """Returns the stage before."""
        now, before = perf_counter(), self._stage
        self._seconds[before] += now - self._last_switch
        self._stage, self._last_switch = stage, now
        return before

    @property
    def seconds_unread(self) -> float:
        return self._last_switch - self._last_reading

    def read(self, preprocessing_seconds: float) -> tuple[dict[str, float], dict[str, float]]:
        """The seconds in each stage and the mean of each value, since the last reading.

        An environment preprocesses inside its step. `preprocessing_seconds` is its own total of that.
        """
        if "emulation" in self._seconds:
            self._seconds["emulation"] -= preprocessing_seconds - self._preprocessing_seconds
            self._seconds["preprocessing"] += preprocessing_seconds - self._preprocessing_seconds
        seconds = {stage: each for stage, each in self._seconds.items() if stage}
        means = {name: sum(each) / len(each) for name, each in self._values.items()}
        self._seconds.clear()
        self._values.clear()
        self._last_reading, self._preprocessing_seconds = self._last_switch, preprocessing_seconds
        return seconds, means


def timed[Method: Callable[..., Any]](stage: str) -> Callable[[Method], Method]:
    """Charges a method's time, less that of any timed method within it, to a stage on `self.meter`."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def run(self: Any, *arguments: Any) -> Any:
            outer = self.meter.switch_to(stage)
            result = method(self, *arguments)
            self.meter.switch_to(outer)
            return result

        return cast(Method, run)

    return decorate
