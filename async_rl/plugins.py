"""Finds a user's own environment, network or algorithm from `module:name` or `file.py:name`."""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from async_rl.errors import BadInput
from async_rl.paths import user_path
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm
from learners.algorithms.borrowing import completed


def is_plugin(name: str) -> bool:
    return ":" in name


def anchored(name: str, folders: list[Path]) -> str:
    """The name with its file made absolute, so that a run can be resumed from anywhere."""
    source, _, attribute = name.rpartition(":")
    if not source.endswith(".py"):
        return name
    paths = [folder / user_path(source) for folder in folders]
    return f"{next((path for path in paths if path.is_file()), paths[0]).resolve()}:{attribute}"


def is_moved(old: str, new: str) -> bool:
    """Whether these name the same plug-in, in files that differ only in their folder."""
    return ".py:" in old and Path(old).name == Path(new).name


def import_source(name: str) -> ModuleType:
    source = name.rpartition(":")[0]
    try:
        if source.endswith(".py"):
            return _import_file(Path(source).resolve())
        _make_importable(Path.cwd())
        return importlib.import_module(source)
    except Exception as error:
        raise BadInput(f"cannot load {source}: {type(error).__name__}: {error}") from error


def import_sources(*names: str) -> None:
    """Imports the plug-ins among these names, so that what was pickled from them can be unpickled."""
    for name in filter(is_plugin, names):
        import_source(name)


def load(name: str) -> Any:
    source, _, attribute = name.rpartition(":")
    module = import_source(name)
    if not callable(getattr(module, attribute, None)):
        hint = f"; for a file of your own write {source}.py:{attribute}" if source in ("networks", "learners") else ""
        raise BadInput(f"{source} has no class or function {attribute}{hint}")
    return getattr(module, attribute)


def algorithm_class(name: str) -> type[Algorithm]:
    if not is_plugin(name):
        return ALGORITHMS[name]
    found = load(name)
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise BadInput(f"{name} is no subclass of async_rl.Algorithm")
    return completed(found)


def _import_file(path: Path) -> ModuleType:
    # Under a name of its own, since the file may well be called networks.py, like one of our packages.
    name = f"async_rl_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        _make_importable(path.parent)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that it hides nothing
