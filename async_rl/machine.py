"""What this machine is, and how much of it this program may use."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def free_memory() -> int:
    """In bytes, within any limit of a container or a scheduler's job."""
    return min([int(psutil.virtual_memory().available), *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root = _CGROUPS / controllers
        limit, used = ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")
        for group in (root / each for each in (Path(name.lstrip("/")), *Path(name.lstrip("/")).parents)):
            with suppress(OSError, ValueError, KeyError):  # it has no limit, or is not visible from here
                statistics = dict(row.split() for row in (group / "memory.stat").read_text().splitlines())
                yield int((group / limit).read_text()) - int(statistics[used])  # cached files give way
