"""What makes two runs the same."""

import warnings
from collections.abc import Mapping
from typing import Any

from async_rl import plugins
from async_rl.config.resolve import ConfigSource, given_values, is_word, load_config
from async_rl.config.schema import Config
from async_rl.config.validation import as_typed, validate
from networks.settings import Rule


def first_difference(stored: Config, source: ConfigSource, overrides: Mapping[str, Any]) -> str | None:
    """How a stored run differs from the one that these would start, wherever that is and on however many cores."""
    if is_word(given_values(source, overrides).get("num_learners", "auto"), "auto"):
        overrides = {**overrides, "num_learners": stored.num_learners}
    with warnings.catch_warnings(action="ignore"):
        wanted = load_config(source, **overrides)
    if _differ("algorithm", stored.algorithm, wanted.algorithm):
        return f"algorithm {stored.algorithm}, not {wanted.algorithm}"
    known = {key: value for key, value in stored if hasattr(wanted, key)}
    stored = validate(known, plugins.algorithm_class(wanted.algorithm))
    for key, value in wanted:
        if key not in {"run_dir", *wanted.unused_keys} and _differ(key, getattr(stored, key), value):
            return f"{key} {as_typed(getattr(stored, key))}, not {as_typed(value)}"
    return None


def changed_rules(one: Config, other: Config) -> list[str]:
    """The keys by which a score under one config cannot be compared with a score under the other."""
    keys = [key for key in Config.marked(Rule) if getattr(one, key) != getattr(other, key)]
    is_epsilon_changed = one.random_policy and one.lowest_final_epsilon != other.lowest_final_epsilon
    return keys + ["epsilon_annealing_choices"] * is_epsilon_changed


def _differ(key: str, old: Any, new: Any) -> bool:
    if key in ("env", "algorithm", "network") and plugins.is_only_in_python(old):  # its name is new in each session
        return bool(old.rpartition("_")[0] != new.rpartition("_")[0])
    return bool(old != new)
