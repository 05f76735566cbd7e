"""Turns what a user wrote into a whole, checked config."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import joblib
from pydantic import TypeAdapter, ValidationError

from async_rl import plugins, ray_cluster
from async_rl.config.defaults import FOLLOW_THE_COUNT, Kind, defaults
from async_rl.config.files import find_config, read_config
from async_rl.config.schema import Config
from async_rl.config.unused import UnusedKeyWarning, unused_keys
from async_rl.config.validation import as_typed, validate
from async_rl.emulator.reference import rom_path
from async_rl.environments.gym import action_bounds, is_image
from async_rl.environments.names import check_actions, check_flavour, chosen_emulator, gymnasium_spec, parse_atari
from async_rl.errors import BadInput, about_key, nearest
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm
from learners.field_types import Count
from networks.torsos import TORSOS

ConfigSource = str | Path | Mapping[str, Any] | Config | None

_NAME_KEYS = ("env", "algorithm", "network")
_FAMILY_BY_HEAD = {"policy": "a3c", "q": "n_step_q", "deterministic": "td3", "squashed_gaussian": "sac"}


def load_config(source: ConfigSource = None, /, **overrides: Any) -> Config:
    """A checked config with every key, from a file, a shipped config's name or a mapping, and overrides."""
    folders = [Path.cwd()]
    if isinstance(source, str | Path):
        path = find_config(source)
        given = read_config(path)
        folders.insert(0, path.parent)
    else:
        given = dict(source or {})
    given = {key: str(value) if isinstance(value, Path) else value for key, value in (given | overrides).items()}
    for key in _NAME_KEYS:
        if isinstance(given.get(key), str):
            given[key] = plugins.anchored(given[key].strip(), [Path.cwd()] if key in overrides else folders)
    return _resolve(given)


def amend(config: Config, overrides: Mapping[str, Any], fixed: Iterable[str]) -> Config:
    """A stored config with overrides, which may not change the `fixed` keys."""
    values = dict(config)
    if (atari := parse_atari(str(overrides.get("env")))) and atari.sticky_actions is not None:
        del values["sticky_actions"]
    with warnings.catch_warnings(record=True, action="always", category=UnusedKeyWarning) as held_back:
        amended = load_config(values, **overrides)
    for key in fixed:
        old, new = getattr(config, key), getattr(amended, key)
        if old != new and not (key in _NAME_KEYS and plugins.is_moved(old, new)):
            raise BadInput(f"{key}: the checkpoint was trained with {as_typed(old)}, and does not fit {as_typed(new)}")
    for warning in held_back:  # beside a refusal they would only mislead
        warnings.warn(warning.message, stacklevel=2)
    if amended.num_learners == config.num_learners:
        return amended
    kind, family = _identify(amended.env, amended.pixels)[1], _family(algorithm_class(amended.algorithm))
    before, after = (defaults(kind, family, each.num_learners) for each in (config, amended))
    if any(values[key] != before[key] for key in FOLLOW_THE_COUNT):  # they were chosen, not left to the defaults
        return amended
    return validate(dict(amended) | {key: after[key] for key in FOLLOW_THE_COUNT if key not in overrides})


def algorithm_class(name: str) -> type[Algorithm]:
    found = plugins.load(name) if plugins.is_plugin(name) else ALGORITHMS[name]
    if not (isinstance(found, type) and issubclass(found, Algorithm) and hasattr(found, "head")):
        raise BadInput(f"{name} is no subclass of async_rl.Algorithm with a head")
    return found


def _resolve(given: dict[str, Any]) -> Config:
    if "env" not in given:
        validate({"num_learners": 1, **given})  # raises, and names any misspelt key too
    values = {"algorithm": "a3c", **given}
    with about_key("env"):
        values["env"], kind, implied = _identify(_text(values["env"]), _is_on(given.get("pixels")))
    with about_key("algorithm"):
        values["algorithm"] = _choice(values["algorithm"], ALGORITHMS)
        method = algorithm_class(values["algorithm"])
        if kind.actions not in method.action_spaces:
            suited = ", ".join(name for name, each in ALGORITHMS.items() if kind.actions in each.action_spaces)
            raise BadInput(
                f"{values['algorithm']} does not suit the {kind.actions} actions of {values['env']}; {suited} do"
            )
    if "network" in values:
        with about_key("network"):
            values["network"] = _choice(values["network"], TORSOS)
    if is_word(values.get("num_learners", "auto"), "auto"):
        values["num_learners"] = int(joblib.cpu_count())  # it knows about affinity and container quotas
        if is_word(values.get("backend"), "ray"):
            address = validate(defaults(kind, _family(method), 1) | values).ray_address  # before Ray is touched
            values["num_learners"] = sum(node.cores for node in ray_cluster.connect(address))
    if "noisy" in method.keys and _is_on(given.get("noisy")):
        implied["random_policy"] = False

    base = defaults(kind, _family(method), _learners(values["num_learners"])) | implied
    config = validate(base | values)
    if kind.frames == "atari":
        _check_atari(config)
    usual = {key: base.get(key, field.default) for key, field in Config.model_fields.items()}
    ignored = {key: why for key, why in unused_keys(config, method, kind).items() if getattr(config, key) != usual[key]}
    for key, why in ignored.items():
        warnings.warn(f"{key}: has no effect {why}", UnusedKeyWarning, stacklevel=3)
    return validate(dict(config) | {key: usual[key] for key in ignored})


def _check_atari(config: Config) -> None:
    with about_key("env"):
        rom_path(config.env)
    with about_key("emulator"):
        chosen_emulator(config.env, config.emulator)
    if config.actions:
        with about_key("actions"):
            check_actions(config.actions, config.env, config.full_action_space)
    if (config.mode, config.difficulty) != (None, None):
        check_flavour(config.env, config.mode, config.difficulty)


def _identify(env: str, pixels: bool) -> tuple[str, Kind, dict[str, Any]]:
    """The environment's standard name, its kind, and the defaults that its id implies."""
    if atari := parse_atari(env):
        return atari.game, Kind("atari", "discrete"), {"sticky_actions": atari.sticky_actions or 0}
    with closing(gymnasium.make(gymnasium_spec(env))) as trial:
        has_images, bounds = pixels or is_image(trial.observation_space), action_bounds(trial.action_space)
    return env, Kind("images" if has_images else "vectors", "continuous" if bounds else "discrete"), {}


def _family(method: type[Algorithm]) -> str:
    """The shipped algorithm whose defaults suit this one."""
    names = {shipped: name for name, shipped in ALGORITHMS.items()}
    return next((names[ancestor] for ancestor in method.__mro__ if ancestor in names), _FAMILY_BY_HEAD[method.head])


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise BadInput("should be a name")
    return value


def _choice(value: Any, choices: Mapping[str, Any]) -> str:
    if plugins.is_plugin(_text(value)):
        plugins.load(value)
        return str(value)
    name: str = value.lower().replace("-", "_").replace(" ", "_")
    if name not in choices:
        raise BadInput(f"{value} is none of {', '.join(choices)}{nearest(name, choices)}")
    return name


# The defaults depend on a few keys, so they are read early. A wrong value is reported later, with all the others.
def _is_on(value: Any) -> bool:
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        return False


def is_word(value: Any, word: str) -> bool:
    return str(value).strip().lower() == word


def _learners(value: Any) -> int:
    try:
        return TypeAdapter(Count).validate_python(value)
    except ValidationError:
        return 1
