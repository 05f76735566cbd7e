"""Replacing a file so that no crash can leave half of it, and no disk error can pass for its absence."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file keeps its old content unless all of the new has reached the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def is_stored(path: Path) -> bool:
    """`Path.exists` says no after any error, such as a moment's trouble with NFS, and we would write over the file."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True
