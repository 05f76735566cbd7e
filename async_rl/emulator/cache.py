"""Files that take long to make, and that many processes may want at once."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from filelock import FileLock

_FILES_KEPT = 1000  # two versions of every game
_PATIENCE = 200  # seconds; a lock's holder may have been suspended
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def read_or_make(
    file: Path, make: Callable[[], bytes], announce: Callable[[], AbstractContextManager[object]]
) -> bytes:
    """One process makes it, and the others wait. A damaged file or a full disk only means making it again."""
    if content := _read(file):
        return content
    with announce(), ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(f"{file}.lock", timeout=_PATIENCE))
        if content := _read(file):
            return content
        content = make()
        with suppress(OSError):
            for old in sorted(file.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-_FILES_KEPT]:
                old.unlink()
        with suppress(OSError):
            file.write_bytes(hashlib.sha256(content).digest() + content)
        return content


def _read(file: Path) -> bytes | None:
    """Damaged machine code would load and then crash, so each file starts with a checksum."""
    with suppress(OSError):
        saved = file.read_bytes()
        checksum, content = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(content).digest():
            file.touch()
            return content
    return None
