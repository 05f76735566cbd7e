"""Where compiled code is kept between runs, and what the user sees while it is made. This loads no torch or numba."""

import fcntl
import hashlib
import os
import shutil
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from multiprocessing.util import Finalize
from pathlib import Path

_SYSTEM_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_NOBODY = 65534
_UNUSED_SECONDS = 60 * 24 * 3600

_announced: set[str] = set()
_quiet: list[bool] = []


def cache_folder() -> Path:
    """A writable folder for this user, kind of CPU and set of libraries, that no other user can write or swap.

    It is checked at each call, since a cleaner may have removed it. Raises OSError if the machine has no such place.
    """
    homes = [os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")]  # noqa: PTH111 (Path's would raise)
    roots = [Path(home, "async-rl") for home in homes if Path(home).is_absolute()]
    roots += [parent / f"async-rl-{os.geteuid()}" for parent in _temporary_parents()]
    for root in roots:
        with suppress(OSError):
            folder = _make_private(root / "native" / _kind())
            os.utime(folder)
            _drop_unused(folder.parent)
            return folder
    return _make_private(_folder_of_this_process())


@contextmanager
def compiling(what: str) -> Iterator[None]:
    """Wraps a real compilation, or the wait for one. One line tells of it, however many processes take part."""
    if not any(_quiet) and what not in _announced:
        _announced.add(what)
        if sys.stderr is not None and _first_to_announce(what):
            with suppress(OSError, ValueError):  # stderr may be closed
                print(f"Compiling {what} ...", file=sys.stderr, flush=True)
    yield


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    """Silences `compiling` in this process."""
    _quiet.append(quiet)
    try:
        yield
    finally:
        _quiet.remove(quiet)


def _first_to_announce(what: str) -> bool:
    """Whether no living process has said this on our stderr. The one that does holds a lock until it exits.

    The lock is on one byte of one file, which filelock cannot do: a file for each terminal and pipe would pile up.
    """
    try:
        stream = os.fstat(sys.stderr.fileno())
        locks = os.open(cache_folder() / "announced.lock", os.O_WRONLY | os.O_CREAT, 0o600)  # closing would unlock
        byte = zlib.crc32(repr((stream.st_dev, stream.st_ino, os.uname().nodename, what)).encode()) // 2
        fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (OSError, ValueError, AttributeError) as error:  # a notebook's stderr need not be a file
        return not isinstance(error, BlockingIOError)
    return True


@cache
def _kind() -> str:
    from llvmlite import binding

    cpu = binding.get_host_cpu_name()
    facts = [sys.version, *map(version, ("numba", "llvmlite", "numpy")), binding.get_process_triple(), cpu]
    facts += [os.environ.get(f"NUMBA_{name}") for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    with suppress(RuntimeError):  # LLVM cannot list them on every platform
        facts.append(binding.get_host_cpu_features().flatten())
    return f"{cpu}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def _temporary_parents() -> list[Path]:
    # Not `tempfile.gettempdir()`, which ends at the working folder.
    return [Path(each) for each in (os.environ.get("TMPDIR", ""), *_SYSTEM_TEMPORARY) if Path(each).is_absolute()]


def _make_private(folder: Path) -> Path:
    """Returns the real path. It is checked from the top down, so that what has passed cannot change behind us."""
    me = os.geteuid()
    for step in (folder, *folder.parents):
        if step.is_symlink() and step.lstat().st_uid not in (me, 0):
            raise PermissionError(f"{step} is another user's link")
    folder = Path(os.path.realpath(folder))
    for step in (*reversed(folder.parents), folder):
        if not os.path.lexists(step):
            step.mkdir(mode=0o700, exist_ok=True)
        status = step.lstat()
        # In a user namespace, as under Apptainer, root's /home and /tmp seem to be nobody's.
        owners = (me, 0, _NOBODY) if len(step.parts) <= 2 else (me, 0)
        swappable = status.st_mode & 0o022 and not status.st_mode & stat.S_ISVTX
        if not stat.S_ISDIR(status.st_mode) or status.st_uid not in owners or swappable:
            raise PermissionError(f"another user could change {step}")
    # Closed even to readers, so that the modes of the files in it do not matter.
    if status.st_uid != me or status.st_mode & 0o077 or not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise PermissionError(f"{folder} is not private, or not writable")
    return folder


@cache
def _folder_of_this_process() -> Path:
    for parent in _temporary_parents():
        with suppress(OSError):
            folder = Path(tempfile.mkdtemp(prefix="async-rl-", dir=parent))
            try:
                folder = _make_private(folder)
            except OSError:
                folder.rmdir()
                raise
            Finalize(None, shutil.rmtree, (folder, True), exitpriority=0)  # unlike atexit's, a fork does not run it
            return folder
    raise PermissionError("there is no private, writable folder for compiled code; set XDG_CACHE_HOME to one")


@cache
def _drop_unused(kinds: Path) -> None:
    """Removes the folders of old libraries, and of machines that have gone."""
    with suppress(OSError):
        for folder in kinds.iterdir():
            if time.time() - folder.lstat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
