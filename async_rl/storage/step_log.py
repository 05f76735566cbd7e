"""CSV logs with a column of steps, which never go back."""

import csv
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from async_rl.storage.atomic import is_stored, replacing
from async_rl.storage.tables import as_cell, padded, reading

EPISODE_COLUMNS = ("step", "seconds", "learner", "score", "length", "epsilon", "floor")


class StepLog:
    """An editor that saves the file during a run drops the newest rows, so it is restored from a private copy."""

    def __init__(self, path: Path, columns: Sequence[str], checkpoint_step: int, warn: Callable[[str], None]) -> None:
        self._path, self._warn = path, warn
        self._copy = tempfile.TemporaryFile(dir=path.parent.resolve())  # noqa: SIM115
        self._columns = self._rewind(columns, checkpoint_step)
        self._restore()

    def add(self, row: Mapping[str, Any]) -> None:
        self._undo_any_edit()
        line = _line([as_cell(row.get(column)) for column in self._columns])
        self._copy.write(line)
        try:
            with self._path.open("ab") as file:
                file.write(line)
        finally:
            self._as_written = self._signature()

    def close(self) -> None:
        with self._copy:
            self._undo_any_edit()

    def sync(self) -> None:
        """Before a checkpoint: the rows up to it must outlast a power cut, as it will."""
        self._undo_any_edit()
        with self._path.open("ab") as file:
            os.fsync(file.fileno())

    def _rewind(self, columns: Sequence[str], step: int) -> list[str]:
        """Copies the log up to a checkpoint. Later rows, and a torn one, go to a file beside it."""
        if not is_stored(self._path) or not self._path.stat().st_size:
            self._copy.write(_line(columns))
            return list(columns)
        abandoned = []
        with reading(self._path, ["step"]) as rows:
            theirs = list(rows.fieldnames or ())
            added = [column for column in columns if column not in theirs]
            self._copy.write(_line(theirs + added))
            for cells, is_torn in padded(self._path, rows):
                if not is_torn and float(cells[theirs.index("step")]) <= step:
                    self._copy.write(_line(cells + [""] * len(added)))
                else:
                    abandoned.append(_line(cells))
        if abandoned:
            aside = self._path.with_stem(f"{self._path.stem}_abandoned")
            earlier = aside.read_bytes() if is_stored(aside) else b""
            with replacing(aside) as file:
                file.writelines([earlier, b"" if earlier.startswith(_line(theirs)) else _line(theirs), *abandoned])
        return theirs + added

    def _signature(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _undo_any_edit(self) -> None:
        if (found := self._signature()) == self._as_written:
            return
        self._copy.seek(0)
        if found and self._path.read_bytes() != self._copy.read(found[1]):
            names = (self._path.with_stem(f"{self._path.stem}_edited_{number}") for number in count(1))
            kept = self._path.rename(next(name for name in names if not is_stored(name)))
            self._warn(f"{self._path.name} was edited during the run; it is whole again, and the edit is {kept.name}")
        self._restore()

    def _restore(self) -> None:
        self._copy.seek(0)
        with replacing(self._path) as file:
            shutil.copyfileobj(self._copy, file)
        self._copy.seek(0, os.SEEK_END)
        self._as_written = self._signature()


def _line(cells: Sequence[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode(errors="replace")
