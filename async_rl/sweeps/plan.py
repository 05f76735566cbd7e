"""The runs of a sweep: each one's checked config, and its folder."""

import hashlib
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from async_rl.config.comparing import check_same_run, telling_difference
from async_rl.config.files import find_config, read_config, read_file, read_value
from async_rl.config.owners import all_fields
from async_rl.config.resolve import chosen_algorithm, given_values, is_word, load_config
from async_rl.config.schema import Config
from async_rl.config.validation import validate_stored
from async_rl.errors import BadInput
from async_rl.paths import user_path
from async_rl.storage.atomic import is_stored
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.provenance import is_from_another_version
from async_rl.storage.run_folder import RunFolder
from async_rl.sweeps.grid import Grid, read_grid

_LONGEST_NAME = 120


@dataclass(frozen=True)
class Trial:
    point: dict[str, str]  # the swept keys' values, as they were typed
    config: Config
    folder: RunFolder
    config_name: str | None  # in a sweep that compares config files


@dataclass(frozen=True)
class Plan:
    folder: Path
    trials: list[Trial]


def make_plan(
    source: str,
    words: list[str],
    draws: int | None,
    node_cores: list[int],
    is_interrupted: Callable[[], bool] = bool,
    lock: Callable[[Path], object] = bool,
) -> Plan:
    """Checks every run before any starts. `num_learners: auto` shares the cores out over the runs.

    `lock` gets the sweep's folder before anything in it is read, if it exists.
    """
    names = [source] if user_path(source).exists() else list(dict.fromkeys(name.strip() for name in source.split(",")))
    paths = {name: find_config(name) for name in names}
    fields = {name: _fields_by_algorithm(path, read_grid(words, draws, ())) for name, path in paths.items()}
    all_keys = {key: field for config in fields.values() for each in config.values() for key, field in each.items()}
    fixed, points = read_grid(words, draws, {key for key, field in all_keys.items() if _is_whole(field.annotation)})
    if len(names) > 1:
        points = [{"config": name, **point} for name in names for point in points]
    folder = _sweep_folder(paths[names[0]], fixed, points)
    share = max(1, min(sum(node_cores) // len(points), max(node_cores)))
    named = {_name(point): point for point in points}
    if folder.is_dir():
        lock(folder)
    earlier = {run.path.name: config for run in map(RunFolder, folder.glob("*/")) if (config := _stored_config(run))}
    is_older = {name: is_from_another_version(RunFolder(folder / name).provenance) for name in earlier}
    spare = [name for name in earlier if name not in named]  # a key that had one value then was not in the names

    trials = []
    with warnings.catch_warnings(record=True, action="always") as held_back:
        for name, point in named.items():
            if is_interrupted():
                raise KeyboardInterrupt
            texts, config_name = fixed | point, point.get("config", names[0])
            path, others = paths[config_name], all_keys.keys() - fields[config_name][texts.get("algorithm")].keys()
            overrides = {
                key: read_value(key, text)
                for key, text in texts.items()
                if key not in {*others, "run_dir"} and (key != "config" or len(names) == 1)
            }
            given = given_values(path, overrides)
            if is_word(given.get("backend"), "ray"):
                raise BadInput("backend: each run of a sweep stays on one machine; --ray spreads the runs over many")
            count = {"num_learners": share} if is_word(given.get("num_learners", "auto"), "auto") else {}
            config = load_config(path, **overrides | count | {"run_dir": folder / name})
            candidates = [] if name in earlier else [each for each in spare if _is_named_for_some(each, texts)]
            fits = (
                each for each in candidates if not telling_difference(earlier[each], is_older[each], path, overrides)
            )
            home = next(fits, name)
            if home in earlier and not check_same_run(folder / home, earlier[home], is_older[home], path, overrides):
                config = load_config(earlier[home], run_dir=folder / name)
            spare = [each for each in spare if each != home]
            trials.append(Trial(point, config, RunFolder(folder / home), config_name if len(names) > 1 else None))
    for message, category in dict.fromkeys((str(each.message), each.category) for each in held_back):
        warnings.warn(message, category, stacklevel=2)  # once, and not for every run
    swept = {key for point in points for key in point}
    for name in spare:  # fewer values than before are fine, but another sweep's runs would be mixed with these
        if other := [key for key in _keys_in(name) if key not in {*swept, *fixed}]:
            raise BadInput(
                f"run_dir: {folder} holds a sweep over {other[0]}, and this is another; choose another folder"
            )
    return Plan(folder, trials)


def _stored_config(run: RunFolder) -> Config | None:
    """From the checkpoint if it can be read, since config.yaml may have been edited."""
    with suppress(BadInput):
        return Checkpoint.load(run.latest).config
    return validate_stored(read_file(run.config)) if is_stored(run.config) else None


def _keys_in(name: str) -> list[str]:
    return re.findall(r"(?:^|,)([\w.]+)=", name)


def _is_named_for_some(name: str, texts: dict[str, str]) -> bool:
    return name == _name({key: texts[key] for key in _keys_in(name) if key in texts})


def _sweep_folder(config: Path, fixed: dict[str, str], points: list[dict[str, str]]) -> Path:
    digest = _digest(sorted(fixed.items()), sorted(map(_name, points)))
    chosen = fixed.get("run_dir") or read_config(config).get("run_dir")
    return user_path(chosen or f"runs/sweep-{config.stem}-{digest}").resolve()


def _fields_by_algorithm(path: Path, grid: Grid) -> dict[str | None, dict[str, FieldInfo]]:
    """A plug-in's own keys are left out of the other algorithms' runs."""
    names = {(grid.fixed | point).get("algorithm") for point in grid.points}
    return {
        name: all_fields(chosen_algorithm(given_values(path, {"algorithm": name} if name else {}))[1]) for name in names
    }


def _is_whole(annotation: Any) -> bool:
    return annotation is int or any(map(_is_whole, get_args(annotation)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def _name(point: dict[str, str]) -> str:
    """It does not depend on the order of the keys, and differs for any two points."""
    name = ",".join(f"{key}={text}" for key, text in sorted(point.items())) or "run"
    plain = re.sub(r"[^\w.,=+-]+", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return name if plain == name else f"{plain}-{_digest(name)}"
