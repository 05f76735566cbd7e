"""Sixteen floats as one value in numba, which has no vector type of its own.

LLVM maps the value to the registers that the CPU has: one with AVX-512, two with AVX2, four with NEON.
Nothing here checks bounds, and arrays must be contiguous float32.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A vector pointer to element `args[1]` of the array `args[0]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f32"), args, **flags)


@intrinsic
def repeat(_typing: Any, scalar: Any) -> Any:
    """`[scalar] * 16`"""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        blank, index = ir.Constant(_VECTOR, ir.Undefined), ir.IntType(32)
        first = builder.insert_element(blank, args[0], index(0))
        return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, WIDTH), [0] * WIDTH))

    return _LANES(types.float32), emit


@intrinsic
def load(_typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + 16]`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`array.flat[offset : offset + 16] = lanes`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _LANES), emit


@intrinsic
def add(_typing: Any, a: Any, b: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _, builder, __, args: builder.fadd(*args)


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`"""
    return _LANES(_LANES, _LANES, _LANES), lambda _, builder, __, args: _call(builder, "fmuladd", _VECTOR, *args)


@intrinsic
def total(_typing: Any, lanes: Any) -> Any:
    """`sum(lanes)`, in any order"""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(-0.0), *args, fastmath=["reassoc"])

    return types.float32(_LANES), emit


@intrinsic
def any_nonzero(_typing: Any, lanes: Any) -> Any:
    """`any(lanes != 0)`"""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        differs = builder.fcmp_unordered("!=", args[0], ir.Constant(_VECTOR, [0.0] * WIDTH))
        return builder.icmp_unsigned("!=", builder.bitcast(differs, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(_LANES), emit
