"""Recorded games as .npz files, which docs/formats.md describes."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from async_rl.config.schema import Config
from async_rl.config.validation import validate
from async_rl.environments.recorder import RecordedGame
from async_rl.environments.rollover import without_rollover
from async_rl.errors import BadInput
from async_rl.storage.atomic import write_atomically

FORMAT_VERSION = 2


def save_game(path: Path, config: Config, game: RecordedGame) -> None:
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump_json(),
        "bookmark": np.frombuffer(game.bookmark, np.uint8),
        "actions": game.actions,
        "rewards": game.rewards,
    }
    if game.observations:
        arrays["observations"] = game.observations
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getvalue())


def load_game(path: Path) -> tuple[Config, RecordedGame]:
    try:
        with np.load(path, allow_pickle=False) as file:
            if file["format_version"] > FORMAT_VERSION:
                raise BadInput(f"{path} was recorded in a newer format; upgrade async-rl")
            observations = list(file.get("observations", []))
            config = validate(json.loads(str(file["config"])))
            rewards = without_rollover(config.env, file["rewards"])  # format 1 has them as ale-py gave them
            return config, RecordedGame(
                file["bookmark"].tobytes(), file["actions"].tolist(), rewards.tolist(), observations
            )
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"{path} is missing, damaged or not a recorded game") from error


class BestGames:
    """Keeps the `record_best_games` best games of a run, over all its sittings."""

    def __init__(self, folder: Path, config: Config) -> None:
        self._folder, self._config = folder, config
        names = (re.fullmatch(r"score_(-?[\d.]+(?:e[+-]\d+)?)_step_\d+\.npz", path.name) for path in folder.glob("*"))
        self._scores = {folder / name[0]: float(name[1]) for name in names if name}

    def offer(self, step: int, game: RecordedGame) -> None:
        is_full = len(self._scores) >= self._config.record_best_games
        worst = min(self._scores, key=self._scores.__getitem__) if is_full else None
        path = self._folder / f"score_{game.score:.8g}_step_{step}.npz"
        if path in self._scores or (worst and game.score <= self._scores[worst]):
            return
        save_game(path, self._config, game)
        self._scores[path] = game.score
        if worst:
            worst.unlink(missing_ok=True)
            del self._scores[worst]
