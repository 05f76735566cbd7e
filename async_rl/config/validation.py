"""Checks a whole set of keys, and words what is wrong."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from async_rl.config.other_libraries import our_name_for
from async_rl.config.owners import all_fields, all_owners
from async_rl.config.schema import Config
from async_rl.errors import BadInput, nearest
from async_rl.plugins import is_plugin
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm

_SHIPPED_KEYS = {key for algorithm in ALGORITHMS.values() for key in all_fields(algorithm)}


def validate(values: Mapping[str, Any], algorithm: type[Algorithm] | None) -> Config:
    """Reports all that is wrong at once. Without an `algorithm`, keys that may be its own are kept unchecked."""
    fields, problems = all_fields(algorithm), []
    checked = {key: value for key, value in values.items() if key not in fields}
    for owner in all_owners(algorithm):
        try:
            settings = owner.pick(values)
        except ValidationError as error:
            problems += [_describe(problem, values, owner.model_fields) for problem in error.errors()]
            continue
        # A plug-in's own types become plain values, so that a config can be stored and sent without the plug-in.
        checked |= settings.model_dump(mode="json") | {key: value for key, value in settings if key in _SHIPPED_KEYS}
    if algorithm is not None:
        problems += [_unknown(str(key), value, fields) for key, value in values.items() if key not in fields]
    if problems:
        raise BadInput("\n".join(dict.fromkeys(problems)))
    return Config.model_construct(**checked)


def validate_stored(values: Mapping[str, Any]) -> Config:
    """It imports no plug-in, so a run opens although its plug-in has moved. `amend` checks the plug-in's keys."""
    name = str(values.get("algorithm", "a3c"))
    if not is_plugin(name) and name not in ALGORITHMS:
        raise BadInput(f"algorithm: {name} is newer than this program; upgrade async-rl")
    return validate(values, ALGORITHMS.get(name))


def as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(str, value))}]"
    return "nothing" if value is None else str(value)


def _unknown(key: str, value: Any, fields: Mapping[str, FieldInfo]) -> str:
    if hint := our_name_for(key):
        return f"{key}: is no config key{hint}"
    if isinstance(value, Mapping) and not nearest(key, ["env_kwargs"]):  # as in the files of RL Baselines3 Zoo
        hints = [f"{name}: {hint[2:]}" for name in map(str, value) if (hint := our_name_for(name))]
        return "\n".join([f"{key}: is no config key; keys go at the top level, beside 'env: {key}'", *hints])
    return f"{key}: is no config key{nearest(key, fields)}"


def _describe(problem: Any, values: Mapping[str, Any], fields: Mapping[str, FieldInfo]) -> str:
    message = str(problem["msg"]).removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        return message
    key = str(problem["loc"][0])
    if key not in values:
        return f"{key}: is missing"
    example = (fields[key].examples or [fields[key].default])[0]
    if problem["type"] in ("tuple_type", "too_short", "too_long", "missing") and isinstance(example, list | tuple):
        message = f"should be a list like {list(example)}"
    if key == "learning_rate" and str(values[key]).startswith("lin_"):
        message += "; anneal_learning_rate, which is on by default, makes it fall linearly"
    return f"{key}: {message}{' or auto' * (key == 'num_learners')} (got {as_typed(values[key])})"
