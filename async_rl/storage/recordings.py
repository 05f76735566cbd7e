"""Recorded episodes as .npz files, which docs/formats.md describes."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from async_rl.config.schema import Config
from async_rl.config.validation import validate_stored
from async_rl.environments.recorder import RecordedEpisode
from async_rl.environments.rollover import without_rollover
from async_rl.errors import BadInput
from async_rl.storage.atomic import write_atomically

FORMAT_VERSION = 2


def save_episode(path: Path, config: Config, episode: RecordedEpisode) -> None:
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump_json(),
        "bookmark": np.frombuffer(episode.start_state, np.uint8),
        "actions": episode.actions,
        "rewards": episode.rewards,
    }
    if episode.observations:
        arrays["observations"] = episode.observations
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getvalue())


def load_episode(path: Path) -> tuple[Config, RecordedEpisode]:
    try:
        with np.load(path, allow_pickle=False) as file:
            if file["format_version"] > FORMAT_VERSION:
                raise BadInput(f"{path} was recorded in a newer format; upgrade async-rl")
            observations = list(file.get("observations", []))
            config = validate_stored(json.loads(str(file["config"])))
            rewards = without_rollover(config.env, file["rewards"])  # format 1 has them as ale-py gave them
            return config, RecordedEpisode(
                file["bookmark"].tobytes(), file["actions"].tolist(), rewards.tolist(), observations
            )
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"{path} is missing, damaged or not a recorded episode") from error


class BestEpisodes:
    """Keeps the `record_best_games` best episodes of a run, over all its launches."""

    def __init__(self, folder: Path, config: Config) -> None:
        self._folder, self._config = folder, config
        names = (re.fullmatch(r"score_(-?[\d.]+(?:e[+-]\d+)?)_step_\d+\.npz", path.name) for path in folder.glob("*"))
        self._scores = {folder / name[0]: float(name[1]) for name in names if name}

    def offer(self, step: int, episode: RecordedEpisode) -> None:
        is_full = len(self._scores) >= self._config.record_best_games
        worst = min(self._scores, key=self._scores.__getitem__) if is_full else None
        path = self._folder / f"score_{episode.score:.8g}_step_{step}.npz"
        if path in self._scores or (worst and episode.score <= self._scores[worst]):
            return
        save_episode(path, self._config, episode)
        self._scores[path] = episode.score
        if worst:
            worst.unlink(missing_ok=True)
            del self._scores[worst]
