"""Fills in a plug-in that takes from the shipped algorithms, by `head = "q"` or `keys = ["entropy_weight"]`."""

import inspect
import warnings
from collections.abc import Mapping
from copy import copy
from functools import cache
from typing import Any

from pydantic import create_model
from pydantic.fields import FieldInfo
from torch import nn

from learners.algorithms import A3C, ALGORITHMS, DQN, SAC, TD3, NStepQ
from learners.algorithms.base import Algorithm
from learners.algorithms.target import TargetNetwork
from learners.environment import EnvSpec
from networks.network import Network
from networks.noisy import make_noisy
from networks.settings import KINDS, Defaults, Kind, Settings, Unused

# For each head: whose head it is, whose defaults go with it, and the keys that shape it.
_HEADS: dict[str, tuple[type[Algorithm], type[Algorithm], tuple[str, ...]]] = {
    "policy": (A3C, A3C, ("head_units",)),
    "q": (DQN, NStepQ, ("dueling",)),
    "deterministic": (TD3, TD3, ("head_units", "actor_units", "twin_critics")),
    "squashed_gaussian": (SAC, SAC, ("head_units", "actor_units", "twin_critics")),
}


def shipped_fields() -> dict[str, FieldInfo]:
    """Every shipped algorithm's keys, each as it is first declared."""
    fields: dict[str, FieldInfo] = {}
    for algorithm in ALGORITHMS.values():
        fields |= {key: field for key, field in algorithm.Settings.model_fields.items() if key not in fields}
    return fields


def settings_of(name: str, fields: Mapping[str, FieldInfo], base: type[Settings] = Settings) -> Any:
    """Settings with these keys, and none of their owners' checks of one key against another."""
    definitions: dict[str, Any] = {key: (field.annotation, field) for key, field in fields.items()}
    return create_model(name, __base__=base, **definitions)


@cache
def expand_shorthands(plugin: type[Algorithm]) -> type[Algorithm]:
    """Raises ValueError if the class cannot work."""
    for base in (base for base in plugin.__mro__[1:] if issubclass(base, Algorithm)):
        if not (isinstance(plugin.Settings, type) and issubclass(plugin.Settings, base.Settings)):
            raise ValueError(f"its Settings should derive from {base.__name__}.Settings")
    if not isinstance(plugin.defaults, Defaults):
        raise ValueError("its defaults should be an async_rl.Defaults(key=value, ...)")
    for name, known in (("ignores", plugin.Settings.model_fields), ("action_spaces", KINDS)):
        if isinstance(listed := getattr(plugin, name), str):
            raise ValueError(f'its {name} should be a tuple, as in ("{listed}",)')
        if unknown := sorted({*listed} - {*known}):
            raise ValueError(f"its {name} has {unknown[0]}, which is unknown")
    if inspect.isabstract(plugin):
        raise ValueError(f"it lacks the method {min(plugin.__abstractmethods__)}")
    has_head = any("make_head" in vars(owner) for owner in plugin.__mro__ if owner is not Algorithm)
    if not has_head and plugin.head not in _HEADS:
        given = f", not {plugin.head!r}" if plugin.head else ""
        raise ValueError(f'it needs a make_head method, or else head = "policy" or head = "q"{given}')
    if has_head and not plugin.keys:
        return plugin
    return _with_shipped_keys(plugin, None if has_head else plugin.head)


def _with_shipped_keys(plugin: type[Algorithm], head: str | None) -> type[Algorithm]:
    """Such a plug-in can read all the shipped keys, but a user's values count only for those that it lists."""
    listed = {plugin.keys} if isinstance(plugin.keys, str) else {*plugin.keys}
    own = plugin.Settings
    missing = {key: field for key, field in shipped_fields().items() if key not in own.model_fields}
    ignores = set(missing) - listed - {*(_HEADS[head][2] if head else ())}
    if head == "q" and "random_policy" not in own.own_keys():
        missing["random_policy"] = NStepQ.Settings.model_fields["random_policy"]
    for key in listed & missing.keys():  # what its owner needs beside it, this plug-in may not
        missing[key] = copy(missing[key])
        missing[key].metadata = [each for each in missing[key].metadata if not isinstance(each, Unused)]
    if unknown := sorted(listed - missing.keys() - own.model_fields.keys()):
        warnings.warn(
            f"{plugin.__name__}: its keys has {unknown[0]}, which no shipped algorithm has; declare it in Settings",
            stacklevel=2,
        )
    if head is None and (for_the_network := sorted(listed & missing.keys() & {"lstm", "noisy"})):
        raise ValueError(f"keys can give it {for_the_network[0]} only together with the shorthand head")
    settings = settings_of("WithShippedKeys", missing, own)
    members: dict[str, Any] = {"__module__": plugin.__module__}
    if "noisy" in listed:
        members["implied_defaults"] = lambda self: (
            own.implied_defaults(self) | ({"random_policy": False} if self.noisy else {})
        )
    if listed & {*TargetNetwork.Settings.own_keys()}:
        members["has_target_network"] = vars(TargetNetwork.Settings)["has_target_network"]
    bases = (plugin, _base_with_head(plugin, head)) if head else (plugin,)
    return type(plugin.__name__, bases, {"Settings": type("Settings", (settings,), members), "ignores": ignores})


def _base_with_head(plugin: type[Algorithm], head: str) -> type[Algorithm]:
    owner, model, _ = _HEADS[head]
    if not {*plugin.action_spaces} <= {*owner.action_spaces}:
        raise ValueError(f'head = "{head}" is only for {owner.action_spaces[0]} actions; write a make_head method')
    tuned = Defaults(gae_lambda=A3C.tuned_defaults(Kind())["gae_lambda"])
    for each in reversed(model.__mro__):
        tuned |= vars(each).get("defaults", Defaults())

    class WithHead(Algorithm):
        defaults, groups = tuned, owner.groups
        make_head, make_lstm = owner.make_head, A3C.make_lstm

        @classmethod
        def make_network(cls, settings: Any, torso: nn.Module, features: int, spec: EnvSpec) -> Network:
            network = super().make_network(settings, torso, features, spec)
            if settings.noisy:
                make_noisy(network.torso, network.head)
            return network

    return WithHead
