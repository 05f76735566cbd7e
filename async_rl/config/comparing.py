"""What makes two runs the same."""

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from async_rl import plugins
from async_rl.config.files import find_config, shipped_configs
from async_rl.config.owners import bookkeeping_keys
from async_rl.config.resolve import ConfigSource, given_values, is_word, load_config
from async_rl.config.schema import Config
from async_rl.config.validation import as_typed, validate
from async_rl.errors import BadInput
from networks.settings import Rule

_OFF_IN_OLDER_RUNS = ("keep_shapes", "action_masks", "joint_actions")  # the environment sets them for new ones
_TASK_KEYS = ("env", "sticky_actions")


def check_same_run(
    folder: Path, stored: Config, is_from_another_version: bool, source: ConfigSource, overrides: Mapping[str, Any]
) -> bool:
    """Refuses a stored run that these did not start. Returns whether they would start it alike today."""
    if not (difference := first_difference(stored, source, overrides)):
        return True
    if telling := telling_difference(stored, is_from_another_version, source, overrides):
        raise BadInput(f"run_dir: {folder} holds a run with {telling}; choose another folder")
    warnings.warn(f"a run that another version began keeps its settings, with {difference}", stacklevel=2)
    return False


def telling_difference(
    stored: Config, is_from_another_version: bool, source: ConfigSource, overrides: Mapping[str, Any]
) -> str | None:
    """Defaults and shipped configs get retuned, so a run from another version need match only what the user chose."""
    if not is_from_another_version:
        return first_difference(stored, source, overrides)
    chosen = _chosen_values(source, overrides)
    return first_difference(stored, None, {"algorithm": stored.algorithm} | chosen, {*chosen, *_TASK_KEYS})


def _chosen_values(source: ConfigSource, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Of a shipped config, the user chose only the task."""
    is_shipped = isinstance(source, str | Path) and any(map(find_config(source).samefile, shipped_configs().values()))
    given = given_values(source, overrides)
    keys = {*given_values(None, overrides), *_TASK_KEYS} if is_shipped else given.keys()
    return {key: value for key, value in given.items() if key in keys}


def first_difference(
    stored: Config, source: ConfigSource, overrides: Mapping[str, Any], only: Collection[str] | None = None
) -> str | None:
    """How a stored run differs from the one that these would start, wherever that is and on however many cores."""
    given = given_values(source, overrides)
    if is_word(given.get("num_learners", "auto"), "auto"):
        overrides = {**overrides, "num_learners": stored.num_learners}
    with warnings.catch_warnings(action="ignore"):
        wanted = load_config(source, **overrides)
    if _differ(stored.algorithm, wanted.algorithm):
        return f"algorithm {stored.algorithm}, not {wanted.algorithm}"
    known = {key: value for key, value in stored if hasattr(wanted, key)}
    stored = validate(known, plugins.algorithm_class(wanted.algorithm))
    ignored = {"run_dir", *wanted.unused_keys}
    ignored |= {key for key in _OFF_IN_OLDER_RUNS if key not in given and not getattr(stored, key)}
    for key, value in wanted:
        if key not in ignored and (only is None or key in only) and _differ(getattr(stored, key), value):
            return f"{key} {as_typed(getattr(stored, key))}, not {as_typed(value)}"
    return None


def changed_keys(one: Config, other: Config) -> list[str]:
    """Those that bear on the learning."""
    keys = (dict(one).keys() & dict(other).keys()) - {*bookkeeping_keys(), *other.unused_keys}
    return sorted(key for key in keys if _differ(getattr(one, key), getattr(other, key)))


def changed_rules(one: Config, other: Config) -> list[str]:
    """The keys by which a score under one config cannot be compared with a score under the other."""
    keys = [key for key in Config.marked(Rule) if _differ(getattr(one, key), getattr(other, key))]
    is_epsilon_changed = one.random_policy and one.lowest_final_epsilon != other.lowest_final_epsilon
    return keys + ["epsilon_annealing_choices"] * is_epsilon_changed


def _differ(old: Any, new: Any) -> bool:
    return bool(old != new) and plugins.lasting_name(repr(old)) != plugins.lasting_name(repr(new))
