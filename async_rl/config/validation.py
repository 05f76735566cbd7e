"""Checks a whole set of keys, and words what is wrong."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from async_rl.config.schema import Config
from async_rl.errors import BadInput, nearest


def validate(values: Mapping[str, Any]) -> Config:
    """Reports all that is wrong at once."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise BadInput("\n".join(dict.fromkeys(_describe(problem, values) for problem in error.errors()))) from None


def as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(str, value))}]"
    return "nothing" if value is None else str(value)


def _describe(problem: Any, values: Mapping[str, Any]) -> str:
    message = str(problem["msg"]).removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        return message
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return f"{key}: is no config key{nearest(key, Config.model_fields)}"
    if key not in values:
        return f"{key}: is missing"
    if problem["type"] in ("tuple_type", "too_short", "too_long", "missing"):
        field = Config.model_fields[key]
        message = f"should be a list like {list(field.examples[0] if field.examples else field.default)}"
    return f"{key}: {message}{' or auto' * (key == 'num_learners')} (got {as_typed(values[key])})"
