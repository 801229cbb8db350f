"""A short vector of floats as a Numba type, for the loops that the compiler does not vectorize.

It is an LLVM vector, so it compiles to whatever the processor has. Offsets count cells from the start of
a contiguous array, and nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_jitable, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
BYTES = 128 if "+avx512f" in _FEATURES else 32
"""Eight vectors fill half of the registers, which is what a tile of a matrix product needs."""
DOUBLES = BYTES // 8
SINGLES = BYTES // 4


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int = 0) -> None:
        self.dtype = dtype
        self.lanes = lanes or BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(
            manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes)
        )


def aligned(count: int, dtype: type) -> np.ndarray[Any, Any]:
    """An uninitialized flat array that starts on a cache line, so that no vector straddles two."""
    raw: np.ndarray[Any, Any] = np.empty(count + 64, dtype)
    start = -raw.__array_interface__["data"][0] % 64 // raw.itemsize
    return raw[start : start + count]


def padded(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


register_jitable(forceinline=True)(padded)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    cell = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(cell, context.get_value_type(Vector(kind.dtype)).as_pointer())


def spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """`value` as a vector: itself, or a scalar in every lane."""
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    one = builder.insert_element(context.get_value_type(vector)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def call_llvm(builder: Any, name: str, returns: Any, *values: Any, **options: Any) -> Any:
    vector = values[-1].type
    suffix = f"v{vector.count}f{64 if isinstance(vector.element, ir.DoubleType) else 32}"
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values, **options
    )


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def load_doubles(_: Any, array: Any, offset: Any) -> Any:
    """A vector of float64 from an array of either precision."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(array.dtype), DOUBLES)
        lanes = builder.load(
            builder.bitcast(_address(context, builder, array, *values), stored.as_pointer()), align=4
        )
        return builder.fpext(lanes, context.get_value_type(signature.return_type))

    return Vector(types.float64)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), generate


def _masked(context: Any, builder: Any, name: str, kind: Any, values: Any, lanes: Any = None) -> Any:
    """LLVM's masked load or store of up to `DOUBLES` cells. `values` are the array, offset and count."""
    (array, offset, count), word = values, ir.IntType(32)
    stored = ir.VectorType(context.get_value_type(kind.dtype), DOUBLES)
    address = builder.bitcast(_address(context, builder, kind, array, offset), stored.as_pointer())
    limit = spread(context, builder, count, types.intp, Vector(types.int32, DOUBLES))
    mask = builder.icmp_signed("<", limit.type(list(range(DOUBLES))), limit)
    arguments = [address, word(4), mask, stored(None)] if lanes is None else [lanes, address, word(4), mask]
    signature = ir.FunctionType(stored if lanes is None else ir.VoidType(), [one.type for one in arguments])
    name = f"llvm.masked.{name}.v{DOUBLES}f{kind.dtype.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def load_some(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`load_doubles` of at most `count` cells, for the end of a row. The other lanes are zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _masked(context, builder, "load", array, values)
        return builder.fpext(lanes, context.get_value_type(signature.return_type))

    return (Vector(types.float64)(array, types.intp, types.intp), generate) if array.layout == "C" else None


@intrinsic
def store_some(_: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    """Store at most `count` lanes, in float64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _masked(context, builder, "store", array, values[:3], values[3])

    suits = array.layout == "C" and array.dtype == types.float64
    return (types.void(array, types.intp, types.intp, Vector(types.float64)), generate) if suits else None


@intrinsic
def cell(_: Any, array: Any, offset: Any) -> Any:
    """One cell, without Numba's test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        )

    return array.dtype(array, types.intp), generate


@intrinsic
def put(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Set one cell."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        builder.store(values[2], builder.gep(data, [values[1]]))

    return types.void(array, types.intp, array.dtype), generate


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return spread(context, builder, values[0], scalar, Vector(scalar))

    return Vector(scalar)(scalar), generate


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """A vector of an array's precision."""
    return Vector(array.dtype)(array), lambda context, _, signature, __: context.get_constant_null(
        signature.return_type
    )


@intrinsic
def lanes_of(_: Any, array: Any) -> Any:
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).lanes)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to fetch a cell's cache line. An offset past the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        word = ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate


def _lanewise(
    build: Callable[..., Any], kinds: tuple[Any, ...], returns: Callable[[Vector], Any] = lambda v: v
) -> Any:
    """The signature and code of an operation whose arguments are vectors, or scalars to spread."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(
            builder, *(spread(context, builder, v, k, vector) for v, k in zip(values, kinds, strict=True))
        )

    return returns(vector)(*kinds), generate


def lanewise_intrinsic(build: Callable[[Any, Any], Any]) -> Any:
    """Make a function of one vector from build(builder, vector), which emits its code."""
    return intrinsic(lambda _, a: _lanewise(build, (a,)))


def to_bits(builder: Any, lanes: Any) -> Any:
    width = 64 if isinstance(lanes.type.element, ir.DoubleType) else 32
    return builder.bitcast(lanes, ir.VectorType(ir.IntType(width), lanes.type.count))


def from_bits(builder: Any, bits: Any) -> Any:
    element = ir.DoubleType() if bits.type.element.width == 64 else ir.FloatType()
    return builder.bitcast(bits, ir.VectorType(element, bits.type.count))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _lanewise(lambda builder, *v: call_llvm(builder, "fmuladd", v[0].type, *v), (a, b, c))


@intrinsic
def magnitude(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: call_llvm(builder, "fabs", a.type, a), (a,))


@intrinsic
def root(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: call_llvm(builder, "sqrt", a.type, a), (a,))


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""
    return _lanewise(
        lambda builder, a, b, *v: builder.select(builder.fcmp_ordered("<", a, b), *v), (a, b, then, otherwise)
    )


@intrinsic
def if_equal(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(
        lambda builder, a, b, *v: builder.select(builder.fcmp_ordered("==", a, b), *v),
        (a, b, then, otherwise),
    )


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane where a <= b."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _lanewise(build, (a, b), lambda _: types.int64)


@intrinsic
def total(_: Any, a: Any) -> Any:
    def build(builder: Any, a: Any) -> Any:
        return call_llvm(
            builder, "vector.reduce.fadd", a.type.element, a.type.element(0.0), a, fastmath=("reassoc",)
        )

    return _lanewise(build, (a,), lambda vector: vector.dtype)


@intrinsic
def least(_: Any, a: Any) -> Any:
    def build(builder: Any, a: Any) -> Any:
        return call_llvm(builder, "vector.reduce.fmin", a.type.element, a, fastmath=("nnan",))

    return _lanewise(build, (a,), lambda vector: vector.dtype)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(
        values[0], ir.IntType(1)(1)
    )


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """Keeps a test a branch. As a conditional move, it would make each turn of a loop wait for the last."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.if_then(values[0], likely=False):
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return values[0]

    return types.boolean(types.boolean), generate


def _define(operators: tuple[Any, ...], build: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(build, (a, b))

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's.
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None

    for function in operators:
        overload(function, jit_options={"forceinline": True})(choose)


_define((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define((operator.sub, operator.isub), ir.IRBuilder.fsub)
_define((operator.mul, operator.imul), ir.IRBuilder.fmul)
_define((operator.truediv,), ir.IRBuilder.fdiv)
_define((operator.pow,), lambda builder, a, b: call_llvm(builder, "pow", a.type, a, b))
