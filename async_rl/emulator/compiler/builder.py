"""Writes one function of LLVM IR as text, folding whatever is known."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from async_rl.emulator.compiler.integers import (
    ARITHMETIC,
    HIGHEST,
    LOWEST,
    Integer,
    Unknown,
    bounds_after,
    bounds_of,
    settled,
    spelled,
)

Field = tuple[type, str]  # a struct, and the name of one of its fields
Variables = dict[Any, Any]


@dataclass(frozen=True)
class Place:
    """Something in memory, of a ctypes `kind`."""

    kind: Any
    base: str
    offset: int = 0
    field: Field | None = None

    def member(self, name: str) -> Place:
        offset = self.offset + getattr(self.kind, name).offset
        return Place(dict(self.kind._fields_)[name], self.base, offset, (self.kind, name))

    @property
    def is_number(self) -> bool:
        return not issubclass(self.kind, ctypes.Structure | ctypes.Array)


@dataclass
class Junction:
    """A block that any number of paths may come to, each from its own block and with its own variables."""

    label: str
    arrivals: list[tuple[str, Variables, Variables]] = field(default_factory=list)


class Builder:
    """`held` has the present value of some fields, which then need no loading. `homes` moves fields elsewhere."""

    def __init__(self) -> None:
        self.lines, self._serial = ["start:"], 0
        self.block: str | None = "start"  # None where nothing can come
        self.held: dict[Place, Any] = {}
        self.homes: dict[Field | None, str] = {}
        self.stored: set[Field | None] = set()

    def new_name(self) -> str:
        self._serial += 1
        return f"v{self._serial}"

    def let(self, expression: str) -> str:
        name = "%" + self.new_name()
        self.lines.append(f"{name} = {expression}")
        return name

    def arithmetic(self, operation: str, left: Integer, right: Integer) -> Integer:
        if isinstance(left, int) and isinstance(right, int):
            return ARITHMETIC[operation](left, right)
        low, high = bounds = bounds_after(operation, bounds_of(left), bounds_of(right))
        if low == high:
            return low
        if operation in ("smin", "smax"):
            return Unknown(
                self.let(f"call i64 @llvm.{operation}.i64(i64 {spelled(left)}, i64 {spelled(right)})"), bounds
            )
        return Unknown(self.let(f"{operation} i64 {spelled(left)}, {spelled(right)}"), bounds)

    def compare(self, comparison: str, left: Integer, right: Integer) -> Integer:
        if (result := settled(comparison, bounds_of(left), bounds_of(right))) is not None:
            return result
        flag = self.let(f"icmp {comparison} i64 {spelled(left)}, {spelled(right)}")
        return Unknown(self.let(f"zext i1 {flag} to i64"), (0, 1), flag)

    def truth(self, value: Any) -> Integer:
        if not isinstance(value, Unknown):
            return bool(value)
        return value if value.flag else self.compare("ne", value, 0)

    def pointer(self, place: Place) -> str:
        if place.field in self.homes:
            return self.homes[place.field]
        return (
            self.let(f"getelementptr inbounds i8, ptr {place.base}, i64 {place.offset}") if place.offset else place.base
        )

    def item(self, array: Place, index: Integer) -> Place:
        kind, size = array.kind._type_, ctypes.sizeof(array.kind._type_)
        if isinstance(index, int):
            return Place(kind, array.base, array.offset + index * size)
        base = self.let(f"getelementptr inbounds [{size} x i8], ptr {array.base}, i64 {index.name}")
        return Place(kind, base, array.offset)

    def load(self, place: Place) -> Any:
        """A struct or an array stays where it is."""
        if place in self.held:
            return self.held[place]
        if not place.is_number:
            return place
        bits = 8 * ctypes.sizeof(place.kind)
        value = self.let(f"load i{bits}, ptr {self.pointer(place)}")
        if bits == 64:
            return Unknown(value)
        return Unknown(self.let(f"zext i{bits} {value} to i64"), (0, 1 if place.kind is ctypes.c_bool else 2**bits - 1))

    def store(self, place: Place, value: Integer) -> None:
        bits = 8 * ctypes.sizeof(place.kind)
        if place.kind is ctypes.c_bool:
            value = self.truth(value)
        elif bits < 64 and (place in self.held or isinstance(value, int)):
            value = self.arithmetic("and", value, 2**bits - 1)
        if place in self.held:
            self.held[place] = value
        self.stored.add(place.field)
        narrow = bits < 64 and isinstance(value, Unknown)
        text = self.let(f"trunc i64 {spelled(value)} to i{bits}") if narrow else spelled(value)
        self.lines.append(f"store i{bits} {text}, ptr {self.pointer(place)}")

    def reload(self, stored: set[Field | None]) -> None:
        """Call this after other code has stored these fields."""
        self.stored |= stored
        for place in [place for place in self.held if place.field in stored]:
            del self.held[place]
            self.held[place] = self.load(place)

    def begin(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def end(self, terminator: str) -> None:
        self.lines.append(terminator)
        self.block = None

    def junction(self) -> Junction:
        return Junction(self.new_name())

    def arrive(self, junction: Junction, variables: Variables) -> str:
        assert self.block
        junction.arrivals.append((self.block, dict(variables), dict(self.held)))
        return f"label %{junction.label}"

    def jump(self, junction: Junction, variables: Variables) -> None:
        if self.block:
            self.end(f"br {self.arrive(junction, variables)}")

    def fork(self, condition: Any, yes: Junction, no: Junction, variables: Variables) -> None:
        condition = self.truth(condition)
        if isinstance(condition, Unknown):
            self.end(f"br i1 {condition.flag}, {self.arrive(yes, variables)}, {self.arrive(no, variables)}")
        else:
            self.jump(yes if condition else no, variables)

    def open(self, junction: Junction) -> Variables | None:
        """Goes on at the junction, with the variables that all its paths have. None if no path comes to it."""
        if not junction.arrivals:
            return None
        blocks, variables, held = zip(*junction.arrivals, strict=True)
        if len(blocks) == 1 and self.lines[-1] == f"br label %{junction.label}":
            self.lines.pop()
            self.block = blocks[0]
        else:
            self.begin(junction.label)
        self.held = self._merge_all(blocks, held)
        return self._merge_all(blocks, variables)

    def _merge_all(self, blocks: Sequence[str], paths: Sequence[Variables]) -> Variables:
        common = [name for name in paths[0] if all(name in path for path in paths)]
        merged = {name: self._merge(blocks, [path[name] for path in paths]) for name in common}
        return {name: value for name, value in merged.items() if value is not NotImplemented}

    def _merge(self, blocks: Sequence[str], values: Sequence[Any]) -> Any:
        if all(value is values[0] or value == values[0] for value in values):
            return values[0]
        if all(isinstance(value, tuple) for value in values):
            return tuple(self._merge(blocks, column) for column in zip(*values, strict=True))
        if not all(isinstance(value, Integer) for value in values):
            return NotImplemented
        lows, highs = zip(*map(bounds_of, values), strict=True)
        return Unknown(self.let(phi(blocks, values)), (max(LOWEST, min(lows)), min(HIGHEST, max(highs))))


def phi(blocks: Sequence[str], values: Sequence[Integer]) -> str:
    return "phi i64 " + ", ".join(f"[{spelled(value)}, %{block}]" for block, value in zip(blocks, values, strict=True))
