"""Sixteen floats, or `WIDE` of them, as one value in numba, which has no vector type of its own.

LLVM maps sixteen to the registers that the CPU has: one with AVX-512, two with AVX2, four with NEON.
Nothing here checks bounds, and arrays must be contiguous. Lanes are float32.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

WIDTH = 16
WIDE = 2 * WIDTH if "+avx512f" in get_host_cpu_features() else WIDTH  # where there are registers to spare
WORD = 64  # bits in a mask
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(name=f"Lanes{width}")
        self.vector = ir.VectorType(ir.FloatType(), width)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


_LANES = _LanesType(WIDTH)


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any, array: int = 0) -> Any:
    """A pointer to a `kind` in the argument `array`, at the offset that is the argument after it."""
    data = context.make_array(signature.args[array])(context, builder, args[array]).data
    return builder.bitcast(builder.gep(data, [args[array + 1]]), kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = get_or_insert_function(builder.module, signature, f"llvm.{name}.v{args[-1].type.count}f32")
    return builder.call(function, args, **flags)


def _makers(kind: _LanesType) -> tuple[Any, Any]:
    """The two ways to get lanes of one width. Arithmetic and `store` take any width."""

    @intrinsic
    def repeat(_typing: Any, scalar: Any) -> Any:
        """`[scalar] * width`"""

        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            blank, index, width = ir.Constant(kind.vector, ir.Undefined), ir.IntType(32), kind.vector.count
            first = builder.insert_element(blank, args[0], index(0))
            return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, width), [0] * width))

        return kind(types.float32), emit

    @intrinsic
    def load(_typing: Any, array: Any, offset: Any) -> Any:
        """`array.flat[offset : offset + width]`"""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, signature, args, kind.vector), align=4)

        return kind(array, types.intp), emit

    return repeat, load


repeat, load = _makers(_LANES)
repeat_wide, load_wide = _makers(_LanesType(WIDE))


@intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`array.flat[offset : offset + width] = lanes`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, lanes.vector), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), emit


@intrinsic
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Asks for the cache line of `array.flat[offset]`, which need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, flag = _address(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        to_read, keep_near, is_data = flag(0), flag(3), flag(1)
        builder.call(
            get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, to_read, keep_near, is_data]
        )
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def add(_typing: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, args: builder.fadd(*args)


@intrinsic
def multiply(_typing: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, args: builder.fmul(*args)


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`"""
    return a(a, a, a), lambda _, builder, __, args: _call(builder, "fmuladd", a.vector, *args)


@intrinsic
def total(_typing: Any, lanes: Any) -> Any:
    """`sum(lanes)`, in any order"""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(-0.0), *args, fastmath=["reassoc"])

    return types.float32(lanes), emit


@intrinsic
def unless_off(_typing: Any, lanes: Any, outputs: Any) -> Any:
    """`where(outputs <= 0, 0, lanes)`: a gradient, taken back through a ReLU"""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        zeros = _VECTOR([0.0] * WIDTH)
        return builder.select(builder.fcmp_ordered("<=", args[1], zeros), zeros, args[0])

    return _LANES(_LANES, _LANES), emit


@intrinsic
def get(_typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]`, without numba's test for a negative index"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, context.get_data_type(array.dtype)))

    return array.dtype(array, types.intp), emit


@intrinsic
def put(_typing: Any, array: Any, offset: Any, _value: Any) -> Any:
    """`array.flat[offset] = value`, likewise"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type))
        return context.get_dummy_value()

    return types.none(array, types.intp, array.dtype), emit


@intrinsic
def nonzero_mask(_typing: Any, lanes: Any) -> Any:
    """Bit i is `lanes[i] != 0`, which is true of a NaN."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        differs = builder.fcmp_unordered("!=", args[0], _VECTOR([0.0] * WIDTH))
        return builder.zext(builder.bitcast(differs, ir.IntType(WIDTH)), ir.IntType(WORD))

    return types.int64(_LANES), emit


@intrinsic
def unequal_mask(_typing: Any, a: Any, a_offset: Any, b: Any, b_offset: Any) -> Any:
    """Bit i is `a.flat[a_offset + i] != b.flat[b_offset + i]`, for bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), WORD)
        both = (builder.load(_address(context, builder, signature, args, kind, array), align=1) for array in (0, 2))
        return builder.bitcast(builder.icmp_unsigned("!=", *both), ir.IntType(WORD))

    return types.int64(a, types.intp, b, types.intp), emit


@intrinsic
def lowest_bit(_typing: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))
