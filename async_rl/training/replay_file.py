"""One learner's replay buffer on disk, for `save_replay`."""

import json
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from async_rl.config.schema import Config
from async_rl.plugins import lasting_name
from async_rl.storage.atomic import is_stored, replacing
from async_rl.storage.run_folder import RunFolder
from learners.algorithms.off_policy import OffPolicyAlgorithm
from networks.settings import Rule

_BUILT_INTO_A_BUFFER = (
    *(
        "envs_per_learner",
        "discount",
        "reward_scale",
        "reward_clip_vals",
        "compress_rewards",
        "life_loss_ends_return",
        "reward_ends_return",
    ),
    *Config.marked(Rule),
)
_MOST_TIME = 0.05  # the share of it that saving may take, since a buffer can have gigabytes


class ReplayFile:
    def __init__(self, path: Path, algorithm: OffPolicyAlgorithm, config: Config, warn: Callable[[str], None]) -> None:
        self._path, self._algorithm, self._period, self._warn = path, algorithm, config.checkpoint_every_seconds, warn
        self._keys = {key: lasting_name(repr(getattr(config, key))) for key in _BUILT_INTO_A_BUFFER}
        self._due = time.monotonic() + self._period

    def load(self) -> None:
        if not is_stored(self._path):
            return
        try:
            with np.load(self._path, allow_pickle=False) as arrays:
                theirs = json.loads(arrays["keys"].item())
                if changed := [key for key, value in self._keys.items() if theirs.get(key, value) != value]:
                    raise ValueError(f"it was made with another {', '.join(changed)}")
                self._algorithm.load_replay(arrays)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            kept = self._path.rename(RunFolder.unused_name(self._path.with_stem(f"{self._path.stem}_unused")))
            self._warn(f"save_replay: a buffer cannot be used ({error}), and fills anew. It is kept as {kept.name}")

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
                    np.savez(
                        file, allow_pickle=False, keys=json.dumps(self._keys), **self._algorithm.replay.state_dict()
                    )
            except OSError as error:
                self._warn(f"save_replay: cannot write the replay buffer: {error.strerror}")
        self._due = time.monotonic() + max(self._period, (time.monotonic() - began) / _MOST_TIME)
