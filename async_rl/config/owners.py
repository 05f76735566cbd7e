"""Who declares each key: the run, the kind of environment, the optimizer or the algorithm."""

import inspect
from functools import cache

from pydantic.fields import FieldInfo

from async_rl.config.schema import Config, RaySettings, RunSettings
from async_rl.environments.atari import Atari
from async_rl.environments.gym import Gym
from async_rl.errors import BadInput
from async_rl.plugins import algorithm_class
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm
from learners.algorithms.shorthands import settings_of, shipped_fields
from learners.learner import Learner
from learners.settings import LearnerSettings
from networks.optimizers import OPTIMIZERS
from networks.settings import Bookkeeping, Configurable, Fixed, Kind, Needs, Settings
from networks.torsos import TorsoSettings

ENVIRONMENTS: dict[str, type[Configurable]] = {"atari": Atari, "gymnasium": Gym}
_EVERY_RUN = settings_of("EveryRun", Config.model_fields, LearnerSettings)
_OPTIMIZER_SETTINGS = list(dict.fromkeys(optimizer.Settings for optimizer in OPTIMIZERS.values()))


def environment_class(kind: Kind) -> type[Configurable]:
    return next(each for word, each in ENVIRONMENTS.items() if word in kind)


def owners_in_use(config: Config, kind: Kind) -> list[type[Settings]]:
    chosen = (environment_class(kind), OPTIMIZERS[config.optimizer], algorithm_class(config.algorithm))
    return [RunSettings, RaySettings, TorsoSettings, *(each.Settings for each in chosen)]


@cache
def all_owners(algorithm: type[Algorithm] | None) -> tuple[type[Settings], ...]:
    """Between them they check every key. Without an algorithm, every key but the algorithms'."""
    common = (_EVERY_RUN, *_OPTIMIZER_SETTINGS)
    if algorithm is None:
        return common
    own = algorithm.Settings.model_fields
    if taken := [key for each in common for key in each.model_fields if key in own and key not in shipped_fields()]:
        raise BadInput(f"algorithm: its key {taken[0]} is one of the program's own; give it another name")
    if taken := sorted(own.keys() & inspect.signature(Learner).parameters.keys()):
        raise BadInput(f"algorithm: its key {taken[0]} is one of a Learner's arguments; give it another name")
    known = {*own, *(key for each in common for key in each.model_fields), *shipped_fields()}
    for marker in (marker for key in own for marker in algorithm.Settings.markers(key)):
        if isinstance(marker, Needs) and marker.key not in known:
            raise BadInput(f"algorithm: one of its keys Needs {marker.key}, which is not a key")
    others = {key: field for key, field in shipped_fields().items() if key not in own}
    return (*common, settings_of("OtherAlgorithms", others), algorithm.Settings)


def all_fields(algorithm: type[Algorithm] | None) -> dict[str, FieldInfo]:
    return {key: field for owner in all_owners(algorithm) for key, field in owner.model_fields.items()}


def fixed_keys(algorithm: type[Algorithm]) -> list[str]:
    """Those that define an agent, the most telling first."""
    owners: tuple[type[Settings], ...] = (Config, *_OPTIMIZER_SETTINGS, algorithm.Settings)
    return list(dict.fromkeys(["env", "algorithm", *(key for owner in owners for key in owner.marked(Fixed))]))


def bookkeeping_keys() -> set[str]:
    of_algorithms = (key for each in ALGORITHMS.values() for key in each.Settings.marked(Bookkeeping))
    return {*Config.marked(Bookkeeping), *of_algorithms}
