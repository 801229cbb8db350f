"""Vectors of eight float32, for searching eight columns' splits side by side."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from foldwise.compiled.vector import Vector, call_llvm, lanewise_intrinsic, spread

EIGHT = 8
_KIND = Vector(types.float32, EIGHT)
_SINGLES = ir.VectorType(ir.FloatType(), EIGHT)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    cell = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(cell, ir.VectorType(context.get_data_type(kind.dtype), EIGHT).as_pointer())


@intrinsic
def eight(_: Any, scalar: Any) -> Any:
    return _KIND(scalar), lambda context, builder, _, values: spread(
        context, builder, values[0], scalar, _KIND
    )


@intrinsic
def load_eight(_: Any, array: Any, offset: Any) -> Any:
    """From float32 or unsigned integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_address(context, builder, array, *values), align=1)
        return lanes if array.dtype == types.float32 else builder.uitofp(lanes, _SINGLES)

    return _KIND(array, types.intp), generate


@intrinsic
def store_eight(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """To float32, or rounded down to unsigned integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, lanes = _address(context, builder, array, *values[:2]), values[2]
        if array.dtype != types.float32:
            lanes = builder.trunc(
                builder.fptosi(lanes, ir.VectorType(ir.IntType(32), EIGHT)), address.type.pointee
            )
        builder.store(lanes, address, align=1)

    return types.void(array, types.intp, _KIND), generate


@intrinsic
def load_field(_: Any, array: Any, offset: Any, low: Any, high: Any) -> Any:
    """The bits from `low` up to `high` of eight int64, as signed numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.load(_address(context, builder, array, *values[:2]), align=8)
        words = builder.shl(words, words.type([64 - high.literal_value] * EIGHT))
        words = builder.ashr(words, words.type([64 - high.literal_value + low.literal_value] * EIGHT))
        return builder.sitofp(builder.trunc(words, ir.VectorType(ir.IntType(32), EIGHT)), _SINGLES)

    is_constant = isinstance(low, types.IntegerLiteral) and isinstance(high, types.IntegerLiteral)
    return (_KIND(array, types.intp, low, high), generate) if is_constant else None


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    return types.float32(_KIND, types.intp), lambda context, builder, _, values: builder.extract_element(
        *values
    )


floor = lanewise_intrinsic(lambda builder, x: call_llvm(builder, "floor", x.type, x))
log2 = lanewise_intrinsic(lambda builder, x: call_llvm(builder, "log2", x.type, x))
