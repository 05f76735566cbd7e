"""Turns what a user wrote into a whole, checked config."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gymnasium
import joblib
from pydantic import TypeAdapter, ValidationError

from async_rl import plugins, ray_cluster
from async_rl.config.defaults import FOLLOW_THE_COUNT, defaults
from async_rl.config.files import find_config, is_a_runs_config, read_config
from async_rl.config.owners import all_fields, fixed_keys, owners_in_use
from async_rl.config.schema import Config
from async_rl.config.unused import UnusedKeyWarning, unused_keys
from async_rl.config.validation import as_typed, validate
from async_rl.environments.gym import action_bounds, is_image
from async_rl.environments.names import check_atari, gymnasium_spec, parse_atari
from async_rl.errors import BadInput, about_key, nearest
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm
from networks.field_types import Count
from networks.settings import Kind
from networks.torsos import TORSOS

ConfigSource = str | Path | Mapping[str, Any] | Config | None

_NAME_KEYS = ("env", "algorithm", "network")


def load_config(source: ConfigSource = None, /, **overrides: Any) -> Config:
    """A checked config with every key, from a file, a shipped config's name or a mapping, and overrides."""
    given, settled = given_values(source, overrides), set[str]()
    if isinstance(source, Config) or (isinstance(source, str | Path) and is_a_runs_config(find_config(source))):
        with suppress(BadInput):  # its environment or plug-in may be gone, and be overridden for that reason
            whole = given_values(source, {})
            settled = unused_keys(*_resolve(whole, settled=whole)).keys() - overrides.keys()
    return _resolve(given, settled)[0]


def given_values(source: ConfigSource, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What the user wrote, unchecked, with the files of plug-ins made absolute."""
    folders = [Path.cwd()]
    if isinstance(source, str | Path):
        path = find_config(source)
        given = read_config(path)
        folders.insert(0, path.parent)
    else:
        given = dict(source or {})
    given = {key: str(value) if isinstance(value, Path) else value for key, value in {**given, **overrides}.items()}
    for key in _NAME_KEYS:
        if isinstance(given.get(key), str):
            given[key] = plugins.anchored(given[key].strip(), [Path.cwd()] if key in overrides else folders)
    return given


def chosen_algorithm(given: Mapping[str, Any]) -> tuple[str, type[Algorithm]]:
    with about_key("algorithm"):
        name = _choice(given.get("algorithm", "a3c"), ALGORITHMS)
        return name, plugins.algorithm_class(name)


def amend(config: Config, overrides: Mapping[str, Any], also_fixed: Iterable[str] = ()) -> Config:
    """A stored config with overrides, which may not change the keys that define the agent."""
    given = given_values(config, overrides)
    name, algorithm = chosen_algorithm(given)
    _refuse_change("algorithm", config.algorithm, name)
    if unknown := sorted(dict(config).keys() - all_fields(algorithm).keys()):
        raise BadInput(f"the checkpoint has the key {unknown[0]}, which neither this program nor {name} has")
    config = validate(dict(config), algorithm)  # a key that is newer than the run gets its declared default
    given = dict(config) | given
    if (atari := parse_atari(str(overrides.get("env")))) and atari.sticky_actions is not None:
        given["sticky_actions"] = overrides.get("sticky_actions", atari.sticky_actions)
    with warnings.catch_warnings(record=True, action="always", category=UnusedKeyWarning) as held_back:
        amended, kind = _resolve(given, settled=given.keys() - overrides.keys(), stored=dict(config))
    for key in (*fixed_keys(algorithm), *also_fixed):
        _refuse_change(key, getattr(config, key), getattr(amended, key))
    for warning in held_back:  # beside a refusal they would only mislead
        warnings.warn(warning.message, stacklevel=2)
    before, after = (defaults(kind, algorithm, each.num_learners) for each in (config, amended))
    if any(getattr(config, key) != before[key] for key in FOLLOW_THE_COUNT):  # they were chosen, not left to defaults
        return amended
    following = {key: after[key] for key in FOLLOW_THE_COUNT if key not in overrides}
    return _checked(validate(dict(amended) | following, algorithm), kind)


def _refuse_change(key: str, old: Any, new: Any) -> None:
    if old != new and not (key in _NAME_KEYS and plugins.is_moved(old, new)):
        raise BadInput(f"{key}: the checkpoint was trained with {as_typed(old)}, and does not fit {as_typed(new)}")


def _resolve(
    given: dict[str, Any], settled: Collection[str], stored: Mapping[str, Any] | None = None
) -> tuple[Config, Kind]:
    """A key that has no effect gets a warning, and its stored or default value, unless it is `settled`."""
    values = dict(given)
    values["algorithm"], algorithm = chosen_algorithm(given)
    if "env" not in given:
        validate({"num_learners": 1, **values}, algorithm)  # raises, and names any misspelt key too
    with about_key("env"):
        values["env"], kind, implied = _identify(_text(values["env"]), _is_on(given.get("pixels")))
    if not kind & {*algorithm.action_spaces}:
        actions = "continuous" if "continuous" in kind else "discrete"
        suited = ", ".join(name for name, each in ALGORITHMS.items() if actions in each.action_spaces)
        raise BadInput(
            f"algorithm: {values['algorithm']} does not suit the {actions} actions of {values['env']}; {suited} do"
        )
    if "network" in values:
        with about_key("network"):
            values["network"] = _choice(values["network"], TORSOS)
    if is_word(values.get("num_learners", "auto"), "auto"):
        values["num_learners"] = int(joblib.cpu_count())  # it knows about affinity and container quotas
        if is_word(values.get("backend"), "ray"):
            address = validate(defaults(kind, algorithm, 1) | values, algorithm).ray_address  # before Ray is touched
            values["num_learners"] = sum(node.cores for node in ray_cluster.connect(address))

    base = defaults(kind, algorithm, _learners(values["num_learners"])) | implied
    config = validate(base | values, algorithm)
    for owner in owners_in_use(config, kind):
        base |= owner.pick(dict(config)).implied_defaults()
    config = validate(base | values, algorithm)

    unused = {key: why for key, why in unused_keys(config, kind).items() if key in given and key not in settled}
    kept = {key: value for key, value in values.items() if key not in unused}
    final = validate(base | dict(stored or {}) | kept, algorithm)
    for key, why in unused.items():
        is_tuned = not stored and getattr(final, key) != all_fields(algorithm)[key].default and key in base
        if is_tuned or getattr(config, key) != getattr(final, key):
            warnings.warn(f"{key}: has no effect {why}", UnusedKeyWarning, stacklevel=3)
    if "atari" in kind:
        check_atari(final)
    return _checked(final, kind), kind


def _checked(config: Config, kind: Kind) -> Config:
    try:
        for owner in owners_in_use(config, kind):
            owner.pick(dict(config)).check(config)
    except ValueError as error:
        raise BadInput(str(error)) from error
    return config


def _identify(env: str, pixels: bool) -> tuple[str, Kind, dict[str, Any]]:
    """The environment's standard name, its kind, and the defaults that its id implies."""
    if atari := parse_atari(env):
        return atari.game, Kind({"atari", "images", "discrete"}), {"sticky_actions": atari.sticky_actions or 0}
    with closing(gymnasium.make(gymnasium_spec(env))) as trial:
        has_images, bounds = pixels or is_image(trial.observation_space), action_bounds(trial.action_space)
    return env, Kind({"gymnasium", "images" if has_images else "vectors", "continuous" if bounds else "discrete"}), {}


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
