"""What made a run: the code, the command and the machine, at its start and at each resume."""

import hashlib
import inspect
import json
import platform
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from async_rl import __version__, plugins
from async_rl.config.schema import Config
from async_rl.machine import cpu_name
from async_rl.storage.atomic import is_stored, write_atomically

_LIBRARIES = ("ale-py", "gymnasium", "llvmlite", "numba", "numpy", "opencv-python-headless", "pydantic")
_ROOT = Path(__file__).parents[2]


def record_provenance(path: Path, config: Config, step: int, changed_keys: list[str] | None) -> list[str]:
    """Adds a line to the file. Returns the plug-ins that have changed since the line before.

    `changed_keys` is None at the first start in a folder.
    """
    hashes = {plugins.lasting_name(name): _hash(name) for name in config.plugin_names()}
    entry = {
        "step": step,
        "is_resume": changed_keys is not None,
        "changed_keys": changed_keys or [],
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": __version__,
        **_commit(),
        "command": sys.orig_argv,
        "python": platform.python_version(),
        # PyPI's metadata for torch leaves out the build, such as +cu130.
        "libraries": {name: _version(name) for name in _LIBRARIES} | {"torch": torch.__version__},
        "cpu": cpu_name(),
        "platform": platform.platform(),
        "plugins": hashes,
    }
    lines = path.read_bytes().splitlines() if is_stored(path) else []
    write_atomically(path, b"\n".join([*lines, json.dumps(entry).encode(), b""]))
    with suppress(IndexError, KeyError, TypeError, ValueError):
        earlier = json.loads(lines[-1])["plugins"]
        return [name for name, digest in hashes.items() if name in earlier and earlier[name] != digest]
    return []


def is_from_another_version(path: Path) -> bool:
    """Whether the run may have begun under one. Version 0.1 wrote no such file, so its first line may be a resume's."""
    with suppress(OSError, IndexError, KeyError, TypeError, ValueError):
        first = json.loads(path.read_bytes().splitlines()[0])
        return bool(first["is_resume"] or first["version"] != __version__)
    return True


def keys_changed_on_resume(path: Path) -> list[str]:
    keys: set[str] = set()
    for line in path.read_bytes().splitlines() if is_stored(path) else ():
        with suppress(KeyError, TypeError, ValueError):
            keys.update(json.loads(line)["changed_keys"])
    return sorted(keys)


def _commit() -> dict[str, Any]:
    """Of a checkout, or of an install from a git URL."""
    with suppress(OSError, subprocess.SubprocessError, metadata.PackageNotFoundError, KeyError):
        if (_ROOT / ".git").exists():
            return {
                "commit": _git("rev-parse", "HEAD"),
                "has_local_changes": bool(_git("status", "--porcelain", "-uno")),
            }
        origin = metadata.distribution("async-rl").read_text("direct_url.json")
        return {"commit": json.loads(origin or "{}")["vcs_info"]["commit_id"]}
    return {"commit": None}


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_ROOT), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()


def _version(library: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    return None


def _hash(name: str) -> str | None:
    """The SHA-256 of a plug-in's file; or of its own source, if it is from a script or notebook."""
    with suppress(OSError, TypeError):
        if plugins.is_only_in_python(name):
            return hashlib.sha256(inspect.getsource(plugins.load(name)).encode()).hexdigest()
        return hashlib.sha256(Path(inspect.getfile(plugins.import_source(name))).read_bytes()).hexdigest()
    return None
