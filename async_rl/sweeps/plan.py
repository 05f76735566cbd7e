"""The runs of a sweep: each one's checked config, and its folder."""

import hashlib
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from async_rl.config.defaults import SCALED_WITH_LEARNERS
from async_rl.config.files import find_config, read_config, read_file, read_value
from async_rl.config.owners import all_fields
from async_rl.config.resolve import chosen_algorithm, given_values, is_word, load_config
from async_rl.config.schema import Config
from async_rl.config.unused import UnusedKeyWarning
from async_rl.config.validation import validate
from async_rl.errors import BadInput
from async_rl.paths import user_path
from async_rl.storage.run_folder import RunFolder
from async_rl.sweeps.grid import Grid, read_grid

_LONGEST_NAME = 120


@dataclass(frozen=True)
class Trial:
    point: dict[str, str]  # the swept keys' values, as they were typed
    config: Config
    folder: RunFolder


@dataclass(frozen=True)
class Plan:
    folder: Path
    trials: list[Trial]


def make_plan(source: str, words: list[str], draws: int | None, node_cores: list[int]) -> Plan:
    """Checks every run before any starts. `num_learners: auto` shares the cores out over the runs."""
    path = find_config(source)
    fields = _fields_by_algorithm(path, read_grid(words, draws, ()))
    whole_keys = {key for each in fields.values() for key, field in each.items() if _is_whole(field.annotation)}
    fixed, points = read_grid(words, draws, whole_keys)
    digest = _digest(sorted(fixed.items()), sorted(map(_name, points)))
    from_file = read_config(path)
    folder = user_path(
        fixed.pop("run_dir", "") or from_file.get("run_dir") or f"runs/sweep-{path.stem}-{digest}"
    ).resolve()
    share = max(1, min(sum(node_cores) // len(points), max(node_cores)))
    named = {_name(point): point for point in points}
    earlier = {file.parent.name: _stored_config(file) for file in folder.glob("*/config.yaml")}
    spare = [name for name in earlier if name not in named]  # a key that had one value then was not in the names

    trials = []
    with warnings.catch_warnings(record=True, action="always", category=UnusedKeyWarning) as held_back:
        for name, point in named.items():
            others = {key for each in fields.values() for key in each} - fields[(fixed | point).get("algorithm")].keys()
            overrides = {key: read_value(key, text) for key, text in (fixed | point).items() if key not in others}
            given, ignored = from_file | overrides, {"run_dir"}
            if is_word(given.get("backend"), "ray"):
                raise BadInput("backend: each run of a sweep stays on one machine; --ray spreads the runs over many")
            if is_word(given.get("num_learners", "auto"), "auto"):
                overrides["num_learners"] = share
                ignored |= {"num_learners", *(key for key in SCALED_WITH_LEARNERS if key not in given)}
            config = load_config(path, **overrides | {"run_dir": folder / name})
            if name in earlier and (difference := _difference(earlier[name], config, ignored)):
                raise BadInput(f"run_dir: {folder / name} holds a run with {difference}; choose another folder")
            alike = [
                other for other in spare if name not in earlier and not _difference(earlier[other], config, ignored)
            ]
            home = spare.pop(spare.index(alike[0])) if alike else name
            trials.append(Trial(point, config, RunFolder(folder / home)))
    for message in dict.fromkeys(str(warning.message) for warning in held_back):  # once, not for every run
        warnings.warn(message, UnusedKeyWarning, stacklevel=2)
    return Plan(folder, trials)


def _fields_by_algorithm(path: Path, grid: Grid) -> dict[str | None, dict[str, FieldInfo]]:
    """A plug-in's own keys are left out of the other algorithms' runs."""
    names = {(grid.fixed | point).get("algorithm") for point in grid.points}
    return {
        name: all_fields(chosen_algorithm(given_values(path, {"algorithm": name} if name else {}))[1]) for name in names
    }


def _stored_config(file: Path) -> Config:
    values = read_file(file)
    return validate(values, chosen_algorithm(values)[1])


def _is_whole(annotation: Any) -> bool:
    return annotation is int or any(map(_is_whole, get_args(annotation)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def _name(point: dict[str, str]) -> str:
    """It does not depend on the order of the keys, and differs for any two points."""
    name = ",".join(f"{key}={text}" for key, text in sorted(point.items())) or "run"
    plain = re.sub(r"[^\w.,=+-]+", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return name if plain == name else f"{plain}-{_digest(name)}"


def _difference(earlier: Config, config: Config, ignored: set[str]) -> str | None:
    differing = (
        key for key, value in config if key not in ignored | config.unused_keys and getattr(earlier, key, None) != value
    )
    return next((f"{key} {getattr(earlier, key, None)}, not {getattr(config, key)}" for key in differing), None)
