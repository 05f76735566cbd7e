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


@intrinsic
def zeros(_typing: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, [0.0] * WIDTH)


@intrinsic
def load(_typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + 16]`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(array, types.intp), emit


@intrinsic
def add_to(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`array.flat[offset : offset + 16] += lanes`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        builder.store(builder.fadd(builder.load(address, align=4), args[2]), address, align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _LANES), emit


@intrinsic
def multiply_add(_typing: Any, scalar: Any, lanes: Any, total: Any) -> Any:
    """`scalar * lanes + total`"""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        blank, index = ir.Constant(_VECTOR, ir.Undefined), ir.IntType(32)
        first = builder.insert_element(blank, args[0], index(0))
        repeated = builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, WIDTH), [0] * WIDTH))
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{WIDTH}f32")
        return builder.call(fused, [repeated, args[1], args[2]])

    return _LANES(types.float32, _LANES, _LANES), emit
