"""Turns what a user wrote into a whole, checked config."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
from pydantic import TypeAdapter, ValidationError
from torch import nn

from async_rl import plugins, ray_cluster
from async_rl.config.defaults import SCALED_WITH_LEARNERS, chosen_optimizer, defaults
from async_rl.config.files import find_config, is_a_runs_config, read_config
from async_rl.config.other_libraries import our_name_for
from async_rl.config.owners import all_fields, all_owners, fixed_keys, owners_in_use
from async_rl.config.schema import Config
from async_rl.config.unused import UnusedKeyWarning, unused_keys
from async_rl.config.validation import as_typed, validate
from async_rl.environments.atari import AtariSettings
from async_rl.environments.checks import try_out
from async_rl.environments.names import check_atari, parse_atari
from async_rl.environments.recipe import Recipe
from async_rl.environments.settings import GymSettings
from async_rl.errors import BadInput, about_key, nearest
from async_rl.seeding import borrowed_globals
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm
from networks.field_types import Count
from networks.settings import Kind
from networks.torsos import SPATIAL_TORSOS, TORSOS

ConfigSource = str | Path | Mapping[str, Any] | Config | None

_NAME_KEYS = ("env", "algorithm", "network")


def load_config(source: ConfigSource = None, /, **overrides: Any) -> Config:
    """A checked config with every key, from a file, a shipped config's name or a mapping, and overrides."""
    given, exempt = given_values(source, overrides), set[str]()
    if isinstance(source, Config) or (isinstance(source, str | Path) and is_a_runs_config(find_config(source))):
        with suppress(BadInput):  # its environment or plug-in may be gone, and be overridden for that reason
            whole = given_values(source, {})
            whole = dict(validate(whole, chosen_algorithm(whole)[1]))  # newer keys get their declared defaults
            known = all_fields(chosen_algorithm(given)[1])  # another algorithm has none of a plug-in's keys
            given = {
                key: value
                for key, value in (whole | given).items()
                if key in known or key not in whole or key in overrides
            }
            exempt = set(_resolve(whole, exempt=whole)[0].unused_keys - overrides.keys())
    return _resolve(given, exempt)[0]


def given_values(source: ConfigSource, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What the user wrote, unchecked, with the files of plug-ins made absolute."""
    folders = [Path.cwd()]
    if isinstance(source, str | Path):
        path = find_config(source)
        given = read_config(path)
        folders.insert(0, path.parent)
    else:
        given = dict(source or {})
    if "reward_clip_vals" in overrides:
        given["compress_rewards"] = False  # or a recipe's compression would undo the override
    given = {key: str(value) if isinstance(value, Path) else value for key, value in {**given, **overrides}.items()}
    for key in given.keys() & {*_NAME_KEYS, "wrappers"}:
        given[key] = _named(key, given[key], [Path.cwd()] if key in overrides else folders)
    for dotted in [key for key in given if isinstance(key, str) and "." in key and key.startswith("env_kwargs.")]:
        given["env_kwargs"] = _with_entry(given.get("env_kwargs"), dotted.split(".")[1:], given.pop(dotted))
    return given


def _named(key: str, value: Any, folders: list[Path]) -> Any:
    if key == "wrappers" and isinstance(value, list | tuple):
        return [_named(key, each, folders) for each in value]
    if key == "wrappers" and isinstance(value, Mapping):
        return {_named(key, name, folders): arguments for name, arguments in value.items()}
    if key == "wrappers" and isinstance(value, str) and ":" not in value:
        value = ":".join(value.rsplit(".", 1))  # as RL Baselines3 Zoo writes them
    if isinstance(value, str):
        return plugins.anchored(value.strip(), folders)
    return plugins.name_of(value) if callable(value) and not isinstance(value, nn.Module) else value


def _with_entry(mapping: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if not isinstance(mapping or {}, Mapping):
        raise BadInput(f"env_kwargs: has no mapping to put {'.'.join(path)} in")
    return {**(mapping or {}), path[0]: _with_entry((mapping or {}).get(path[0]), path[1:], value)}


def chosen_algorithm(given: Mapping[str, Any]) -> tuple[str, type[Algorithm]]:
    with about_key("algorithm"):
        name = _choice(given.get("algorithm", "a3c"), ALGORITHMS)
        algorithm = plugins.algorithm_class(name)
    all_owners(algorithm)  # it refuses keys that clash
    return name, algorithm


def amend(config: Config, overrides: Mapping[str, Any], also_fixed: Iterable[str] = ()) -> Config:
    """A stored config with overrides, which may not change the keys that define the agent."""
    given = given_values(config, overrides)
    name, algorithm = chosen_algorithm(given)
    _refuse_change("algorithm", config.algorithm, name)
    if unknown := sorted(dict(config).keys() - all_fields(algorithm).keys()):
        raise BadInput(f"the checkpoint has the key {unknown[0]}, which neither this program nor {name} has")
    config = validate(dict(config), algorithm)  # a key that is newer than the run gets its declared default
    given = dict(config) | given
    overrides = {
        key.partition(".")[0]: given[key.partition(".")[0]] for key in overrides if key.partition(".")[0] in given
    }
    if config.protocol and not given["protocol"]:
        raise BadInput("protocol: only set other keys when the run began; give those, such as sticky_actions=0")
    atari = None if config.protocol else parse_atari(str(overrides.get("env")))
    if atari and atari.sticky_actions is not None:
        given["sticky_actions"] = overrides.get("sticky_actions", atari.sticky_actions)
    if "protocol" in overrides:
        protocol = validate(given, algorithm)
        given |= {key: value for key, value in AtariSettings.implied_defaults(protocol).items() if key not in overrides}
    with warnings.catch_warnings(record=True, action="always", category=UnusedKeyWarning) as held_back:
        amended, kind = _resolve(given, exempt=given.keys() - overrides.keys(), stored=dict(config))
    for key in (*fixed_keys(algorithm), *also_fixed):
        _refuse_change(key, getattr(config, key), getattr(amended, key))
    for warning in held_back:  # beside a refusal they would only mislead
        warnings.warn(warning.message, stacklevel=2)
    before, after = (defaults(kind, algorithm, each.num_learners, config.optimizer) for each in (config, amended))
    were_chosen = any(getattr(config, key) != before[key] for key in SCALED_WITH_LEARNERS)
    if were_chosen or before == after:
        return amended
    following = {key: after[key] for key in SCALED_WITH_LEARNERS if key not in overrides}
    return _checked(validate(dict(amended) | following, algorithm), kind)


def _refuse_change(key: str, old: Any, new: Any) -> None:
    if old != new and not (key in _NAME_KEYS and plugins.is_moved(old, new)):
        raise BadInput(f"{key}: the checkpoint was trained with {as_typed(old)}, and does not fit {as_typed(new)}")


def _resolve(
    given: dict[str, Any], exempt: Collection[str], stored: Mapping[str, Any] | None = None
) -> tuple[Config, Kind]:
    """A key that has no effect gets a warning, and its stored or default value, unless it is `exempt`."""
    values = dict(given)
    values["algorithm"], algorithm = chosen_algorithm(given)
    if "env" not in given:
        validate({"num_learners": 1, **values}, algorithm)  # raises, and names any misspelt key too
    with about_key("env"):
        _text(values["env"])
    values["env"], kind, implied = _identify(values, algorithm)
    if not kind & {*algorithm.action_spaces}:
        (actions,) = kind & {"discrete", "multi_discrete", "continuous"}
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

    learners = _learners(values["num_learners"])
    config = validate(defaults(kind, algorithm, learners) | implied | values, algorithm)
    base = defaults(kind, algorithm, learners, chosen_optimizer(kind, algorithm, config, values)) | implied
    config = validate(base | values, algorithm)
    for owner in owners_in_use(config, kind):
        base |= owner.pick(dict(config)).implied_defaults()
    config = validate(base | values, algorithm)

    asked_for = {key for key, value in given.items() if value is not None and key not in exempt}
    unused = {key: why for key, why in unused_keys(config, kind).items() if key in asked_for}
    kept = {key: value for key, value in values.items() if key not in unused}
    final = validate(base | dict(stored or {}) | kept, algorithm)
    for key, why in unused.items():
        is_tuned = not stored and base.get(key) is True and not all_fields(algorithm)[key].default  # as layer_norm is
        if is_tuned or getattr(config, key) != getattr(final, key):
            warnings.warn(f"{key}: has no effect {why}{our_name_for(key)}", UnusedKeyWarning, stacklevel=3)
    if "atari" in kind:
        check_atari(final)
    return _checked(final, kind), kind


def _checked(config: Config, kind: Kind) -> Config:
    try:
        for owner in owners_in_use(config, kind):
            owner.pick(dict(config)).check(config)
    except ValueError as error:
        raise BadInput(str(error)) from error
    config._unused_keys = frozenset(unused_keys(config, kind))
    return config


def _identify(values: dict[str, Any], algorithm: type[Algorithm]) -> tuple[str, Kind, dict[str, Any]]:
    """The environment's standard name, its kind, and the defaults that follow from it."""
    env = values["env"]
    if atari := parse_atari(env):
        if atari.skips_at_random:
            message = f"env: in Gymnasium, {env} repeats an action for 2 to 4 frames; here it is always skip_frame"
            warnings.warn(message, stacklevel=4)
        return atari.game, Kind({"atari", "images", "discrete"}), {"sticky_actions": atari.sticky_actions or 0}
    # A plug-in that does not ask for more gets flat vectors and plain images, and no masked logits.
    network = str(values.get("network", "small")).lower()
    implied = {"keep_shapes": network in SPATIAL_TORSOS and not algorithm.head}
    try:
        settings = GymSettings.pick({**implied, "skip_frame": 1, "action_masks": not algorithm.head, **values})
    except ValidationError:
        validate({**values, "num_learners": _learners(values.get("num_learners"))}, algorithm)
        raise
    joint = settings.joint_actions if "joint_actions" in values else "multi_discrete" not in algorithm.action_spaces
    with about_key("env"), borrowed_globals():
        found = try_out(Recipe(settings), joint, warn=lambda _: None)  # the run's own start gives the warnings
    if "action_masks" in values and settings.action_masks and not found.has_masks:
        raise BadInput(f'action_masks: {env} has neither info["action_mask"] nor an action_masks() method')
    if found.has_masks and not settings.action_masks and "action_masks" not in values:
        warnings.warn(
            "env: its action masks are not used; set action_masks=true if the plug-in suits them", stacklevel=4
        )
    implied |= {
        "action_masks": found.has_masks and settings.action_masks,
        "joint_actions": joint and found.has_several_choices,
    }
    has_masks = implied["action_masks"] and "images" in found.kind
    return env, found.kind | {*["parts"] * has_masks}, implied


def _text(value: Any) -> str:
    if value is None or (isinstance(value, str) and not value):
        raise BadInput("has no value")
    if not isinstance(value, str):
        raise BadInput("should be a name or, from Python, a class or function, and not what it makes")
    return value


def _choice(value: Any, choices: Mapping[str, Any]) -> str:
    if plugins.is_plugin(_text(value)):
        plugins.load(value)
        return str(value)
    name: str = value.lower().replace("-", "_").replace(" ", "_")
    if name not in choices:
        raise BadInput(f"{value} is none of {', '.join(choices)}{nearest(name, choices)}")
    return name


def is_word(value: Any, word: str) -> bool:
    return str(value).strip().lower() == word


def _learners(value: Any) -> int:
    """The defaults depend on it, so it is read early. A wrong value is reported later, with all the others."""
    try:
        return TypeAdapter(Count).validate_python(value)
    except ValidationError:
        return 1
