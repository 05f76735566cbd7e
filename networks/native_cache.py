"""Where compiled code is kept between runs, and what the user sees while it is made."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_folder() -> Path:
    folder = Path.home() / ".cache" / "async-rl" / "native"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def compiling(what: str) -> Iterator[None]:
    print(f"Compiling {what} ...", file=sys.stderr, flush=True)
    yield
