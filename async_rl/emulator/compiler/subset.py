"""The subset of Python that the console is written in. It also runs as plain Python, thousands of times slower.

- A value is a 64-bit integer, a struct or an array. Anything else, such as a function, a tuple or a table, must be
  known while compiling.
- Statements are assignments, `if`, `while`, `for`, `break`, `continue` and `return`. A `for` over anything but a
  `range` is unrolled.
- `//` and `%` take no negative numbers. `min`, `max`, `abs`, `int` and `bool` work. Nothing checks bounds.
- Calls are inlined, and whatever is known is folded. `table.get(key, default)(...)` becomes a jump table.

numba is not used because it cannot fold a ROM into its code, and took 33 s to compile even the interpreter.
"""

import ctypes
from collections.abc import Callable
from typing import Annotated, Any, Protocol, get_args, get_origin, get_type_hints

Struct = ctypes.Structure


class Array[Item](Protocol):
    """As a field, it has its length beside it: `Annotated[Array[int], 16]`."""

    def __getitem__(self, index: int, /) -> Item: ...

    def __setitem__(self, index: int, item: Item, /) -> None: ...


Bit = Annotated[int, ctypes.c_bool]
Byte = Annotated[int, ctypes.c_uint8]
Short = Annotated[int, ctypes.c_uint16]
Bytes = Array[Byte]
Words = Array[int]


def c_type(annotation: Any) -> Any:
    """An array without a length gets one of zero."""
    kind, detail = get_args(annotation) if get_origin(annotation) is Annotated else (annotation, None)
    if get_origin(kind) is Array:
        return c_type(get_args(kind)[0]) * (detail or 0)
    return detail or {int: ctypes.c_int64, bool: ctypes.c_bool}.get(kind, kind)


def struct[AnyStruct: type[Struct]](cls: AnyStruct) -> AnyStruct:
    """Lays out a class's annotated fields in memory, where Python and machine code both reach them."""
    cls._fields_ = [(name, c_type(each)) for name, each in get_type_hints(cls, include_extras=True).items()]
    return cls


def out_of_line[Function: Callable[..., Any]](function: Function) -> Function:
    """Called, not inlined. It is compiled once for each value of its arguments that are members of an enum."""
    function.__dict__["inline_if_known"] = None
    return function


def inline_if_known[Function: Callable[..., Any]](parameter: str) -> Callable[[Function], Function]:
    """Inlined where this argument is known while compiling, and called elsewhere."""

    def mark(function: Function) -> Function:
        function.__dict__["inline_if_known"] = parameter
        return function

    return mark


def intrinsic[Function: Callable[..., Any]](body: str) -> Callable[[Function], Function]:
    """Compiled from this LLVM IR, in which `%name` is a parameter. The Python says what it does."""

    def mark(function: Function) -> Function:
        function.__dict__["llvm"] = body
        return function

    return mark


@intrinsic("""
    %at = getelementptr i8, ptr %array, i64 %offset
    %result = load i64, ptr %at, align 1""")
def word_at(array: Bytes | bytes, offset: int) -> int:
    """Eight bytes as one number, the first of them lowest."""
    return int.from_bytes([array[offset + index] for index in range(8)], "little", signed=True)
