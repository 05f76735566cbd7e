"""Gathers the tuned defaults from their owners, and fits them to the number of learners."""

import math
from collections.abc import Collection
from typing import Any

from async_rl.config.owners import environment_class
from async_rl.config.schema import Config
from learners.algorithms.base import Algorithm
from networks.settings import SMALL_UPDATES, WITH_SOAP, Kind

SCALED_WITH_LEARNERS = ("envs_per_learner", "learning_rate")
_FEWEST_STEPS_FOR_SOAP = 128  # in an update; with fewer, SOAP would take too much of the time
_FEWEST_ENVS_FOR_SOAP = 16


def defaults(kind: Kind, algorithm: type[Algorithm], num_learners: int, optimizer: str | None = None) -> dict[str, Any]:
    """Those that go with an `optimizer`, if one is chosen already."""
    optimizer = optimizer or algorithm.tuned_defaults(kind)["optimizer"]
    with_soap = optimizer == "soap"
    values = environment_class(kind).tuned_defaults(kind)
    values = {key: value for key, value in values.items() if not _is_redeclared(key, algorithm)}
    values |= algorithm.tuned_defaults(kind | {WITH_SOAP} if with_soap else kind) | {"optimizer": optimizer}
    # Between a learner's pull and its push each of the others pushes once, and the weights must not move far. So more
    # learners make smaller pushes: they share 64 environments, as far as SOAP allows, and the learning rate falls as
    # 1 / √learners.
    envs = min(values["envs_per_learner"], max(_FEWEST_ENVS_FOR_SOAP if with_soap else 1, round(64 / num_learners)))
    learning_rate = float(values.get("learning_rate", algorithm.Settings.model_fields["learning_rate"].default))
    if num_learners > 2:
        learning_rate = float(f"{learning_rate * math.sqrt(2 / num_learners):.2g}")
    return values | {"envs_per_learner": envs, "learning_rate": learning_rate}


def chosen_optimizer(kind: Kind, algorithm: type[Algorithm], config: Config, given: Collection[str]) -> str:
    """The default suits the config's sizes. It must not follow the cores, since a run may resume on more of them."""
    if "optimizer" in given:
        return config.optimizer
    envs = config.envs_per_learner
    fewest_envs = envs if "envs_per_learner" in given else min(envs, _FEWEST_ENVS_FOR_SOAP)
    has_small_updates = config.algorithm_settings().steps_per_update(fewest_envs) < _FEWEST_STEPS_FOR_SOAP
    return str(algorithm.tuned_defaults(kind | {SMALL_UPDATES} if has_small_updates else kind)["optimizer"])


def _is_redeclared(key: str, algorithm: type[Algorithm]) -> bool:
    below = [each for each in algorithm.Settings.__mro__ if issubclass(each, Algorithm.Settings)]
    return any(key in each.own_keys() for each in below if each is not Algorithm.Settings)
