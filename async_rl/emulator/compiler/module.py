"""A module of LLVM IR: its functions and tables, and how each kind of call is made."""

import ctypes
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from enum import Enum
from functools import cache, partial, reduce
from types import FunctionType
from typing import Any, NamedTuple

from async_rl.emulator.compiler.builder import Builder, Field, Place, Variables
from async_rl.emulator.compiler.integers import Integer, Unknown, spelled
from async_rl.emulator.compiler.subset import c_type
from async_rl.emulator.compiler.syntax import Inlining

_DECLARATIONS = ["declare i64 @llvm.smin.i64(i64, i64)", "declare i64 @llvm.smax.i64(i64, i64)"]
# The callee saves the registers, since the caller keeps the 6507's in them.
_INTERNAL_CONVENTION = "preserve_mostcc"
_signature = cache(inspect.signature)


class _JumpTable(NamedTuple):
    key: Unknown
    cases: Mapping[int, Any]
    default: Any


class _Definition(NamedTuple):
    symbol: str
    stored: set[Field | None]


class Module:
    """The functions in `imports` are not compiled here, but called by name in another module that exports them."""

    def __init__(self, imports: Collection[Callable[..., Any]] = ()) -> None:
        self._imports = imports
        self._parts = list(_DECLARATIONS)
        self._tables: dict[bytes | tuple[int, ...], Place] = {}
        self._definitions: dict[tuple[Any, ...], _Definition] = {}

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(self._parts))

    def export(self, function: Callable[..., Any], name: str | None = None) -> None:
        """Defines a function for C callers. It takes a pointer for each struct or array, and returns an integer."""
        parameters = _signature(function).parameters.items()
        kinds = {each: Place(c_type(parameter.annotation), "") for each, parameter in parameters}
        arguments = {each: 0 if place.is_number else place for each, place in kinds.items()}
        self._define(f"i64 @{name or function.__name__}", function, arguments)

    def add(self, head: str, builder: Builder) -> None:
        self._parts.append(f"define {head} nounwind noinline {{\n" + "\n".join(builder.lines) + "\n}")

    def table(self, items: bytes | tuple[int, ...]) -> Place:
        if items not in self._tables:
            symbol = f"@table{len(self._tables)}"
            if isinstance(items, bytes):
                kind: Any = ctypes.c_uint8
                text = f'[{len(items)} x i8] c"\\' + items.hex("\\") + '"'
            else:
                kind, text = ctypes.c_int64, f"[{len(items)} x i64] [{', '.join(f'i64 {each:d}' for each in items)}]"
            self._parts.append(f"{symbol} = internal constant {text}, align 64")
            self._tables[items] = Place(kind * 0, symbol)
        return self._tables[items]

    def call(self, builder: Builder, function: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, partial):
            return self.call(builder, function.func, *function.args, *arguments, **function.keywords, **keywords)
        if isinstance(function, _JumpTable):
            return self._switch(builder, function, arguments)
        if isinstance(function, FunctionType):
            bound = _signature(function).bind(*arguments, **keywords)
            bound.apply_defaults()
            return self._call_python(builder, function, dict(bound.arguments))
        if any(isinstance(each, Unknown) for each in arguments):
            return self._call_builtin(builder, function, arguments)
        return function(*arguments, **keywords)

    def _call_builtin(self, builder: Builder, function: Any, arguments: tuple[Any, ...]) -> Any:
        first = arguments[0]
        if function in (min, max):
            return reduce(partial(builder.arithmetic, f"s{function.__name__}"), arguments)
        if function is abs:
            return builder.arithmetic("smax", first, builder.arithmetic("sub", 0, first))
        if function in (int, bool):
            return first if function is int else builder.truth(first)
        if function.__name__ == "get":
            return _JumpTable(first, function.__self__, arguments[1])
        raise SyntaxError(f"{function.__name__} takes only what is known while compiling")

    def _switch(self, builder: Builder, table: _JumpTable, arguments: tuple[Any, ...]) -> Any:
        arms, after = {key: builder.junction() for key in (None, *table.cases)}, builder.junction()
        cases = " ".join(f"i64 {key:d}, {builder.arrive(arm, {})}" for key, arm in arms.items() if key is not None)
        builder.end(f"switch i64 {table.key.name}, {builder.arrive(arms[None], {})} [{cases}]")
        for key, arm in arms.items():
            builder.open(arm)
            result = self.call(builder, table.default if key is None else table.cases[key], *arguments)
            builder.jump(after, {"result": result})
        return (builder.open(after) or {}).get("result")

    def _call_python(self, builder: Builder, function: Callable[..., Any], arguments: Variables) -> Any:
        marks = function.__dict__
        if "llvm" in marks:
            return self._paste(builder, marks["llvm"], arguments)
        if function in self._imports:
            callee = f"i64 @{function.__name__}"
            kinds = ", ".join("ptr" if isinstance(each, Place) else "i64" for each in arguments.values())
            self._parts.append(f"declare {callee}({kinds}) nounwind")
        elif "inline_if_known" not in marks or isinstance(arguments.get(marks["inline_if_known"]), int):
            return Inlining(builder, self, function, arguments).result()
        else:
            definition = self._specialised(function, arguments)
            callee = f"{_INTERNAL_CONVENTION} i64 {definition.symbol}"
        passed = [self._typed(builder, each) for each in arguments.values() if not isinstance(each, Enum)]
        result = Unknown(builder.let(f"call {callee}({', '.join(passed)})"))
        if function not in self._imports:
            builder.reload(definition.stored)
        return result

    def _specialised(self, function: Callable[..., Any], arguments: Variables) -> _Definition:
        members = [f"{name}.{each.name}" for name, each in arguments.items() if isinstance(each, Enum)]
        key = (function, *members)
        if key not in self._definitions:
            symbol = "@own." + ".".join([function.__name__, *members])
            stored = self._define(f"internal {_INTERNAL_CONVENTION} i64 {symbol}", function, arguments)
            self._definitions[key] = _Definition(symbol, stored)
        return self._definitions[key]

    def _define(self, head: str, function: Callable[..., Any], examples: Variables) -> set[Field | None]:
        """Compiles a function for any arguments like these, and returns the fields that it may store."""
        builder, arguments, parameters = Builder(), dict(examples), []
        for name, example in examples.items():
            if not isinstance(example, Enum):
                symbol = f"%{name}.given"
                arguments[name] = Place(example.kind, symbol) if isinstance(example, Place) else Unknown(symbol)
                parameters.append(self._typed(builder, arguments[name]))
        result = Inlining(builder, self, function, arguments).result()
        builder.end(f"ret i64 {spelled(result or 0)}")
        self.add(f"{head}({', '.join(parameters)})", builder)
        return builder.stored

    def _typed(self, builder: Builder, value: Place | Integer | bytes) -> str:
        value = self.table(value) if isinstance(value, bytes) else value
        return f"ptr {builder.pointer(value)}" if isinstance(value, Place) else f"i64 {spelled(value)}"

    def _paste(self, builder: Builder, body: str, arguments: Variables) -> Unknown:
        """An intrinsic's result, if it has one, is the i64 `%result`."""
        prefix = builder.new_name()
        names = {name: self._typed(builder, value).split()[1] for name, value in arguments.items()}
        builder.lines.append(re.sub(r"%(\w+)", lambda name: names.get(name[1], f"%{prefix}.{name[1]}"), body))
        return Unknown(f"%{prefix}.result")
