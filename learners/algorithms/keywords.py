"""Turns a Learner's keywords into an algorithm and its settings."""

from collections.abc import Mapping
from typing import Any

from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm
from learners.algorithms.shorthands import expand_shorthands, shipped_fields
from learners.settings import LearnerSettings

DEFAULT_ALGORITHM = "default_algorithm"  # a config's keywords name theirs so, and leave `algorithm` to the caller


def algorithm_and_settings(
    algorithm: str | type[Algorithm] | None, keywords: Mapping[str, Any], built_with: Mapping[str, Any]
) -> tuple[type[Algorithm], LearnerSettings]:
    """Keys that are left out are those that the network was built with, or else the declared defaults."""
    configured = _class_of(keywords.get(DEFAULT_ALGORITHM, "a3c"))
    is_the_configs_plugin = isinstance(algorithm, str) and algorithm.endswith(f":{configured.__name__}")
    chosen = configured if algorithm is None or is_the_configs_plugin else _class_of(algorithm)
    known = {DEFAULT_ALGORITHM, *shipped_fields(), *configured.Settings.model_fields, *chosen.Settings.model_fields}
    if unknown := sorted(set(keywords) - known):
        raise ValueError(f"{unknown[0]} is not a key of a learner")
    return chosen, chosen.Settings.pick({**built_with, **keywords})


def _class_of(algorithm: str | type[Algorithm]) -> type[Algorithm]:
    if not isinstance(algorithm, str):
        return expand_shorthands(algorithm)
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm should be a class or one of {', '.join(ALGORITHMS)}, not {algorithm}")
    return ALGORITHMS[algorithm]
