"""Writing a file so that no crash can leave half of it."""

import os
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """The file keeps its old content unless all of the new has reached the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
