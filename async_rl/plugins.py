"""Finds a user's own environment, network or algorithm from `module:name` or `file.py:name`."""

import hashlib
import importlib
import importlib.util
import re
import secrets
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from async_rl.errors import BadInput
from async_rl.paths import user_path
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm
from learners.algorithms.shorthands import expand_shorthands

_IN_PYTHON = "python:"
NAMELESS = (f"{_IN_PYTHON}lambda", f"{_IN_PYTHON}function")
_objects: dict[str, Any] = {}  # classes and functions that were given as themselves, by the names that they got


def is_plugin(name: str) -> bool:
    return ":" in name


def name_of(given: Any) -> str:
    """A name for a class or function: one that finds it again if it has one, or else one that holds in this process."""
    if known := [name for name, each in _objects.items() if each is given]:
        return known[0]
    module, attribute = sys.modules.get(getattr(given, "__module__", "")), getattr(given, "__name__", "function")
    file = getattr(module, "__file__", None)
    if module and file and module.__name__ != "__main__" and getattr(module, attribute, None) is given:
        is_installed = (
            "." in module.__name__ or file.endswith("__init__.py") or file.startswith(sysconfig.get_path("purelib"))
        )
        name = f"{module.__name__ if is_installed else Path(file).resolve()}:{attribute}"
    else:
        name = f"{_IN_PYTHON}{attribute.strip('<>')}_{secrets.token_hex(3)}"
    _objects[name] = given
    return name


def is_only_in_python(name: str) -> bool:
    return name.startswith(_IN_PYTHON)


def lasting_name(text: str) -> str:
    """Without the ending that makes an object's name new in each process."""
    return re.sub(rf"({_IN_PYTHON}\w+)_[0-9a-f]{{6}}\b", r"\1", text)


def objects_among(names: Iterable[str]) -> dict[str, Any]:
    return {name: _objects[name] for name in names if name in _objects}


def adopt(objects: dict[str, Any]) -> None:
    """Takes over another process's `objects_among`."""
    _objects.update(objects)


def anchored(name: str, folders: list[Path]) -> str:
    """The name with its file made absolute, so that a run can be resumed from anywhere."""
    source, _, attribute = name.rpartition(":")
    if not source.endswith(".py"):
        return name
    paths = [folder / user_path(source) for folder in folders]
    return f"{next((path for path in paths if path.is_file()), paths[0]).resolve()}:{attribute}"


def is_moved(old: str, new: str) -> bool:
    """Whether these may be the same thing, found in another place."""
    if is_only_in_python(old):
        return is_plugin(new)
    last_name = new.rpartition("_")[0] if is_only_in_python(new) else new
    return (is_plugin(old) or is_plugin(new)) and old.rpartition(":")[2] == last_name.rpartition(":")[2]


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
    for name in names:
        if not is_only_in_python(name):
            import_source(name)


def load(name: str) -> Any:
    source, _, attribute = name.rpartition(":")
    if name in _objects:
        return _objects[name]
    if is_only_in_python(name):
        raise BadInput(
            f"{attribute.rpartition('_')[0]} was an object in a Python session, which a run cannot store;"
            " give it again, as that object or as file.py:name"
        )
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
    return expand_shorthands(found)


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
