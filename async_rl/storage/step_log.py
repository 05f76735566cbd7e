"""CSV logs whose first column is the step, and never goes back."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from async_rl.storage.atomic import write_atomically

EPISODE_COLUMNS = ("step", "seconds", "learner", "score", "length", "epsilon", "floor")


class StepLog:
    def __init__(self, path: Path, columns: Sequence[str], checkpoint_step: int) -> None:
        _rewind(path, columns, checkpoint_step)
        self._file = path.open("a", newline="", encoding="utf-8", buffering=1)
        self._writer = csv.DictWriter(self._file, columns, extrasaction="ignore", lineterminator="\n")

    def add(self, row: Mapping[str, Any]) -> None:
        self._writer.writerow(row)

    def close(self) -> None:
        self._file.close()


def _rewind(path: Path, columns: Sequence[str], step: int) -> None:
    """Moves the rows after the checkpoint that a run goes on from, and any torn row, to a file beside the log."""
    header = ",".join(columns).encode() + b"\n"
    kept = [header]
    abandoned: list[bytes] = []
    for line in path.read_bytes().splitlines()[1:] if path.exists() else []:
        fields = line.split(b",")
        belongs = len(fields) == len(columns) and fields[0].isdigit() and int(fields[0]) <= step
        (kept if belongs else abandoned).append(line + b"\n")
    if abandoned:
        aside = path.with_stem(f"{path.stem}_abandoned")
        write_atomically(aside, (aside.read_bytes() if aside.exists() else header) + b"".join(abandoned))
    write_atomically(path, b"".join(kept))
