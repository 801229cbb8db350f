"""Transposing a small square of cells in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from foldwise.compiled.vector import DOUBLES

SIDE = min(DOUBLES, 8)


@intrinsic
def transpose_square(
    _: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, target_stride: Any
) -> Any:
    """Copy `SIDE` rows of as many float64 cells to columns of `target`, in its precision."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def addresses(kind: Any, array: Any, first: Any, step: Any) -> list[Any]:
            data = context.make_array(kind)(context, builder, array).data
            row = ir.VectorType(context.get_value_type(kind.dtype), SIDE).as_pointer()
            offsets = (builder.add(first, builder.mul(step, step.type(count))) for count in range(SIDE))
            return [builder.bitcast(builder.gep(data, [offset]), row) for offset in offsets]

        def interleaved(one: Any, other: Any, half: int) -> Any:
            order = [half * SIDE // 2 + lane // 2 + lane % 2 * SIDE for lane in range(SIDE)]
            return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), SIDE)(order))

        stored = ir.VectorType(context.get_value_type(target.dtype), SIDE)
        rows = [builder.fptrunc(builder.load(one, align=8), stored) for one in addresses(source, *values[:3])]
        # Each perfect shuffle moves one bit of a cell's row number into its column number.
        for _ in range(SIDE.bit_length() - 1):
            rows = [interleaved(rows[row // 2], rows[(row + SIDE) // 2], row % 2) for row in range(SIDE)]
        for row, address in zip(rows, addresses(target, *values[3:]), strict=True):
            builder.store(row, address, align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate
