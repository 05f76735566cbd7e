"""episodes.csv: a row for each finished game."""

import csv
from collections.abc import Mapping
from typing import Any

from async_rl.storage.atomic import write_atomically
from async_rl.storage.run_folder import RunFolder

COLUMNS = ("step", "seconds", "learner", "score", "length", "epsilon", "floor")
_HEADER = (",".join(COLUMNS) + "\n").encode()


class EpisodeLog:
    def __init__(self, folder: RunFolder, checkpoint_step: int) -> None:
        _rewind(folder, checkpoint_step)
        self._file = folder.episodes.open("a", newline="", encoding="utf-8", buffering=1)
        self._writer = csv.DictWriter(self._file, COLUMNS, extrasaction="ignore", lineterminator="\n")

    def add(self, game: Mapping[str, Any]) -> None:
        self._writer.writerow({key: round(x, 6) if isinstance(x, float) else x for key, x in game.items()})

    def close(self) -> None:
        self._file.close()


def _rewind(folder: RunFolder, step: int) -> None:
    """Sets aside the games after the checkpoint that a run goes on from, so that logged steps never go back."""
    lines = folder.episodes.read_bytes().splitlines(keepends=True)[1:] if folder.episodes.exists() else []
    kept = [_HEADER]
    abandoned: list[bytes] = []
    for line in lines:
        first = line.partition(b",")[0]
        is_whole = first.isdigit() and line.count(b",") >= len(COLUMNS) - 1
        (kept if is_whole and int(first) <= step else abandoned).append(line.rstrip(b"\r\n") + b"\n")
    if abandoned:
        earlier = folder.abandoned.read_bytes() if folder.abandoned.exists() else _HEADER
        write_atomically(folder.abandoned, earlier + b"".join(abandoned))
    write_atomically(folder.episodes, b"".join(kept))
