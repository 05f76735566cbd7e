"""Types for settings, which accept values as people type them."""

from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def _number(value: Any) -> Any:
    """Reads `8e7` and `10_000` exactly, so that they can be whole numbers too."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    try:
        number = Decimal(value) if isinstance(value, str) else None
    except InvalidOperation:
        raise ValueError("should be a number") from None
    if number is not None and not (number.is_finite() and number.adjusted() < 300):
        raise ValueError("should be a finite number")
    return value if number is None else number


def _word(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), BeforeValidator(_number)]
Decay = Annotated[float, Field(ge=0, lt=1, allow_inf_nan=False), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, lt=2**63), BeforeValidator(_number)]
Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_number)]


def at_most(limit: int) -> Any:
    """For a size: a limit far above any real use, so that a slip such as `1e9` is refused before it is tried."""
    return AfterValidator(partial(_check_limit, limit))


def _check_limit(limit: int, value: int | None) -> int | None:
    if value is not None and value > limit:
        raise ValueError(f"should be at most {limit:,}")
    return value


ANY_CASE = BeforeValidator(_word)
