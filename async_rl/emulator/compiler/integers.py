"""Integers that are known only at run time, and what can be said of them sooner.

Bounds settle most of the address decoding while compiling: `0xF100 + x` is in ROM, whatever the byte x is.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass

LOWEST, HIGHEST = -(2**63), 2**63 - 1
Bounds = tuple[int, int]

ARITHMETIC: dict[str, Callable[[int, int], int]] = {  # by LLVM's names
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "ashr": operator.rshift,
    "smin": min,
    "smax": max,
}


@dataclass(frozen=True)
class Unknown:
    name: str  # of an i64
    bounds: Bounds = (LOWEST, HIGHEST)
    flag: str | None = None  # the i1 that it was widened from


Integer = int | Unknown


def spelled(value: Integer) -> str:
    return value.name if isinstance(value, Unknown) else str(int(value))


def bounds_of(value: Integer) -> Bounds:
    return value.bounds if isinstance(value, Unknown) else (int(value), int(value))


def bounds_after(operation: str, left: Bounds, right: Bounds) -> Bounds:
    if operation == "and" and right[0] == right[1] >= 0 and left[0] >= 0:
        return _masked(left, right[0])
    if operation == "and" and max(left[0], right[0]) >= 0:
        return 0, min(high for low, high in (left, right) if low >= 0)
    if operation in ("or", "xor") and min(left[0], right[0]) >= 0:
        return 0, 2 ** max(left[1], right[1]).bit_length() - 1
    is_shift = operation in ("shl", "ashr") and right[0] >= 0 and right[1] < 64
    if is_shift or operation in ("add", "sub", "mul", "smin", "smax"):
        corners = [ARITHMETIC[operation](one, other) for one in left for other in right]
        if min(corners) >= LOWEST and max(corners) <= HIGHEST:
            return min(corners), max(corners)
    return LOWEST, HIGHEST


def _masked(bounds: Bounds, mask: int) -> Bounds:
    low, high = bounds
    varying = 2 ** (low ^ high).bit_length() - 1
    if mask & varying == varying:
        return low & mask, high & mask
    return low & ~varying & mask, (low | varying) & mask


def settled(comparison: str, left: Bounds, right: Bounds) -> bool | None:
    """The result of `eq`, `ne`, `slt` or `sle`, if the bounds leave only one."""
    if comparison in ("eq", "ne"):
        if left[1] < right[0] or right[1] < left[0]:
            return comparison == "ne"
        return comparison == "eq" if len({*left, *right}) == 1 else None
    holds = operator.lt if comparison == "slt" else operator.le
    return True if holds(left[1], right[0]) else None if holds(left[0], right[1]) else False
