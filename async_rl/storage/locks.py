"""Keeps two runs out of one folder, and a run in its own folder if that is moved."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from async_rl.errors import BadInput


@contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Makes a folder and locks it. The system drops the lock when its holder dies.

    It gives a path that leads to this very folder, whatever is renamed meanwhile, for this process and its children.
    """
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            lock = os.open(".lock", os.O_RDWR | os.O_CREAT, 0o666, dir_fd=descriptor)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"run_dir: {folder} is in use by a run that is still going") from None
        except OSError as error:
            raise BadInput(f"run_dir: cannot write to {folder}: {error.strerror}") from error
        pinned = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        yield pinned if pinned.exists() and pinned.samefile(folder) else folder.resolve()  # only Linux has the first
