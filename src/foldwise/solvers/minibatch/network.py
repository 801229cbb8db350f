"""A network's buffers, and passes over rows that train it or sum its gradient."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from foldwise.compiled import tickets
from foldwise.compiled.activations import ACTIVATIONS
from foldwise.compiled.tiles import TILE
from foldwise.compiled.vector import BYTES, aligned, padded
from foldwise.core.arrays import Array, Floats, Matrix, Rows, read_only
from foldwise.core.threads import checkpoint, slices
from foldwise.losses.formulas import IN_PYTHON
from foldwise.losses.loss import Loss
from foldwise.solvers.minibatch import batches
from foldwise.solvers.minibatch.batches import PHASES, ROWS_TOGETHER, Batch, Cost
from foldwise.solvers.minibatch.layers import Inputs, Layers
from foldwise.solvers.minibatch.updates import Parameters, Rule

_WORK_TO_FETCH_A_ROW, _WORK_PER_PIECE, _WORK_PER_CALL = 2**11, 2**17, 2**32
_WORK_TO_WAKE_A_THREAD = 2**22
"""In rows x parameters. Ctrl-C is heard between calls."""


def inputs_of(X: Matrix, origin: Floats, factor: Floats) -> Inputs:
    forms: dict[type, Array] = {np.float32: np.empty((0, 0), np.float32), np.float64: np.empty((0, 0))}
    cells, columns, starts = np.empty(0), np.empty(0, np.int32), np.empty(0, np.intp)
    if sparse.issparse(X):
        cells = X.data
        columns = X.indices.astype(np.int32, copy=False)
        starts = X.indptr.astype(np.intp)
        cells = cells - origin[columns] if origin.any() else cells
    else:
        forms[X.dtype.type] = X
    return Inputs(*map(read_only, (*forms.values(), cells, columns, starts, origin, factor)))


def _zeros(dtype: type, *shape: int) -> Array:
    array = aligned(int(np.prod(shape)), dtype).reshape(shape)
    array.fill(0)
    return array


class Network:
    """`widths` runs from the inputs to the outputs. A layer's matrix has the biases as its last row."""

    def __init__(
        self,
        widths: Sequence[int],
        activation: str,
        inputs: Inputs,
        loss: Loss,
        cost: Cost,
        size: int,
        dtype: type,
    ) -> None:
        self.widths, self.inputs, self.loss, self.cost, self.dtype = widths, inputs, loss, cost, dtype
        self.lanes = lanes = BYTES // np.dtype(dtype).itemsize
        room = [padded(width, lanes) for width in widths]
        is_sparse = len(inputs.row_starts) > 0
        places = np.cumsum([0, 0 if is_sparse else room[0], *room[1:-1]])
        hidden = [(padded(a, TILE) + 1) * padded(b, lanes) for a, b in pairwise(widths[:-1])]
        starts = np.cumsum([0, *hidden, widths[-1] * room[-2]])
        self.parameters = Parameters(*(_zeros(dtype, starts[-1] + room[-1]) for _ in Parameters._fields))
        # An odd number of cache lines between rows spreads them over the cache's sets.
        rows = padded(size, ROWS_TOGETHER)
        stride = places[-1] + (0 if len(widths) == 2 else 64 // np.dtype(dtype).itemsize)
        lengths = np.diff(inputs.row_starts)
        density = 8 * lengths.mean() / widths[0] if is_sparse else 1
        self._work = int((size * density + 8) * len(self.parameters.weights)) + _WORK_TO_FETCH_A_ROW * size
        pieces = 1 if self._work < 2 * _WORK_PER_PIECE else 2 if self._work < 64 * _WORK_PER_PIECE else 4
        cells = pieces * int(np.sort(lengths)[-size:].sum())
        real = _zeros(dtype, places[-1])
        for place, width in zip(places[1:], widths[1:-1], strict=False):
            real[place : place + width] = 1
        self.layers = Layers(
            ACTIVATIONS.index(activation),
            np.array(widths[:-1], np.intp),
            places,
            starts,
            real,
            _zeros(dtype, rows, stride),
            _zeros(dtype, rows * (len(widths) > 2), stride),
            _zeros(dtype, sum(a * b for a, b in zip(room[1:-2], widths[2:-1], strict=True))),
            np.zeros((rows * is_sparse, 2), np.intp),
            np.zeros(cells, dtype),
            np.zeros(cells, np.int32),
        )
        scores = np.zeros((widths[-1], rows))
        y = np.zeros((len(cost.y), rows))
        slopes = _zeros(dtype, widths[-1], rows)
        self.batch = Batch(size, scores, y, np.zeros(rows), slopes, np.zeros((pieces, 16)))

    def packed(self, matrices: Sequence[Array]) -> Array:
        flat, starts = np.zeros_like(self.parameters.weights), self.layers.starts
        for layer, matrix in enumerate(matrices[:-1]):
            whole: Array = np.zeros(
                (padded(len(matrix) - 1, TILE) + 1, padded(matrix.shape[1], self.lanes)), self.dtype
            )
            whole[: len(matrix) - 1, : matrix.shape[1]] = matrix[:-1]
            whole[-1, : matrix.shape[1]] = matrix[-1]
            flat[starts[layer] : starts[layer + 1]] = (
                whole.reshape(len(whole), -1, self.lanes).swapaxes(0, 1).ravel()
            )
        flat[starts[-2] : starts[-1]].reshape(self.widths[-1], -1)[:, : self.widths[-2]] = matrices[-1][:-1].T
        flat[starts[-1] :][: self.widths[-1]] = matrices[-1][-1]
        return flat

    def unpacked(self, flat: Array) -> list[Floats]:
        matrices, starts = [], self.layers.starts
        for layer, (sources, units) in enumerate(pairwise(self.widths[:-1])):
            panels = flat[starts[layer] : starts[layer + 1]].reshape(
                -1, padded(sources, TILE) + 1, self.lanes
            )
            whole = panels.swapaxes(0, 1).reshape(panels.shape[1], -1)[:, :units]
            matrices.append(np.vstack([whole[:sources], whole[-1]], dtype=np.float64))
        head = flat[starts[-2] : starts[-1]].reshape(self.widths[-1], -1)[:, : self.widths[-2]]
        return [*matrices, np.vstack([head.T, flat[starts[-1] :][: self.widths[-1]]], dtype=np.float64)]

    def move_to(self, weights: Array) -> None:
        self.parameters.weights[:] = weights
        if len(self.widths) > 3:
            batches.transpose_all(self.layers, self.parameters.weights)

    def run(self, order: Rows, rule: Rule, factor: float, steps_before: int = 0) -> float:
        """One step for each batch of `order`, down `factor` x the weighted loss. Returns that loss's sum."""
        batch, pieces, total = self.batch, len(self.batch.totals), 0.0
        arguments = (
            self.layers,
            self.parameters,
            self.inputs,
            self.cost,
            batch,
            rule,
            order,
            factor,
            steps_before,
        )
        count, each_batch = -(-len(order) // batch.size), PHASES * pieces
        threads = pieces if count * self._work > _WORK_TO_WAKE_A_THREAD else 1
        share = partial(tickets.share, partial(batches.work, *arguments), threads=threads)
        batch.totals[:] = 0
        if self.cost.formula != IN_PYTHON:
            for part in slices(count, _WORK_PER_CALL // self._work):
                checkpoint()
                share(part.start * each_batch, part.stop * each_batch)
            return float(batch.totals.sum())
        share(0, pieces)
        for number in range(count):
            checkpoint()
            batch.weight[len(order) - number * batch.size :] = 0
            total += self.loss.value_and_gradient(batch.scores[None], batch.y, batch.weight)[0]
            share(number * each_batch + pieces, min((number + 1) * each_batch + pieces, count * each_batch))
        return total
