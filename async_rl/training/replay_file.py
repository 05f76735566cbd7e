"""One learner's replay buffer on disk, for `save_replay`."""

import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from async_rl.storage.atomic import replacing
from learners.algorithms.off_policy import OffPolicyAlgorithm

_MOST_TIME = 0.05  # the share of it that saving may take, since a buffer can have gigabytes


class ReplayFile:
    def __init__(self, path: Path, algorithm: OffPolicyAlgorithm, period: float, warn: Callable[[str], None]) -> None:
        self._path, self._algorithm, self._period, self._warn = path, algorithm, period, warn
        self._due = time.monotonic() + period

    def load(self) -> None:
        if self._path.exists():
            try:
                with np.load(self._path, allow_pickle=False) as arrays:
                    self._algorithm.load_replay(arrays)
            except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
                self._warn(f"save_replay: {self._path.name} cannot be used ({error}), so that buffer fills anew")

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        """A failure costs only the buffer, so it ends no run."""
        began = time.monotonic()
        if hasattr(self._algorithm, "replay"):
            try:
                self._path.parent.mkdir(exist_ok=True)
                with replacing(self._path) as file:
                    np.savez(file, allow_pickle=False, **self._algorithm.replay.state_dict())
            except OSError as error:
                self._warn(f"save_replay: cannot write the replay buffer: {error.strerror}")
        self._due = time.monotonic() + max(self._period, (time.monotonic() - began) / _MOST_TIME)
