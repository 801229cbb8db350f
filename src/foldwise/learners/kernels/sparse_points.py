"""Kernel values of sparse rows. A pair of rows costs the columns that both have cells in."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import row_norms

from foldwise.compiled.jit import kernel
from foldwise.compiled.sparse_rows import SparseRows, add_row, cells_of
from foldwise.compiled.vector import BYTES, lanes_of, load, padded, store
from foldwise.core.arrays import Array, Matrix, Rows
from foldwise.core.threads import each, slices
from foldwise.learners.kernels.forms import RBF, Kernel, finished
from foldwise.learners.sparsity import partly_centred


class Transposed(NamedTuple):
    """For each column, the points that have a cell in it. `h` fills whole vectors."""

    columns: SparseRows
    h: Array


class _Shape(NamedTuple):
    degree: int
    offset: float


class SparsePoints(NamedTuple):
    """`Points` whose z is a CSR matrix."""

    shape: _Shape
    z: Matrix
    h: Array

    @classmethod
    def of(cls, form: Kernel, X: Matrix, rows: Rows) -> SparsePoints:
        is_all = np.array_equal(rows, np.arange(X.shape[0]))
        z = partly_centred(X if is_all else X[rows], form.centre, form.centre != 0)[0] * form.scale
        np.clip(z.data, -form.limit, form.limit, out=z.data)
        h = row_norms(z, squared=True) / -2 if form.degree == RBF else np.zeros(len(rows))
        return cls(_Shape(form.degree, form.offset), z, h.astype(form.dtype))

    def panels(self, rows: Rows) -> Transposed:
        h = np.zeros(padded(len(rows), BYTES // self.h.itemsize), self.h.dtype)
        h[: len(rows)] = self.h[rows]
        return Transposed(SparseRows.of(self.z[rows].T), h)

    def fill(self, rows: Rows, panels: Any, result: Array, slots: Rows) -> None:
        z = SparseRows.of(self.z)
        each(
            lambda part: _fill(self.shape, z, self.h, rows[part], panels, result, slots[part]),
            slices(len(rows), 2**18 // (len(panels.h) + 1) + 8),
        )

    def fill_square(self, rows: Rows, square: Array) -> None:
        self.fill(rows, self.panels(rows), square, np.arange(len(rows)))


@kernel
def _fill(
    shape: _Shape, z: SparseRows, h: Array, rows: Rows, others: Transposed, result: Array, slots: Rows
) -> None:
    for place, row in enumerate(rows):
        values = result[slots[place]]
        values[:] = 0
        for at in cells_of(z, row):
            add_row(others.columns, z.columns[at], z.values[at], values)
        for at in range(0, len(values), lanes_of(values)):
            store(values, at, finished(shape, load(values, at), load(others.h, at) + h[row]))
