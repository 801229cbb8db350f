"""The family of nearest neighbours: one search serves every k and weighting."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.core.arrays import Array, Matrix, Rows
from foldwise.core.family import Blocks, Candidate, Data, Family, Path, Response
from foldwise.core.threads import Once, slices
from foldwise.core.training import classes_in
from foldwise.learners.neighbours.distances import check_given_distances
from foldwise.learners.neighbours.index import Index, Neighbours, embed
from foldwise.learners.neighbours.products import METRICS
from foldwise.learners.neighbours.votes import vote
from foldwise.learners.sparsity import dense, in_faster_form

_MOST_KEPT_NEIGHBOURS = 2**24


def predict(
    nearest: Callable[[slice, int], Neighbours],
    rows: int,
    learners: Sequence[Any],
    y: Array,
    prior: Array | None,
    response: Response,
) -> Array:
    """Each learner's predictions, from searches of as many rows at a time as keeps the lists small."""
    k = max(learner.n_neighbors for learner in learners)
    parts: list[Array] = []
    for part in slices(rows, 2**19 // max(k, len(learners) * (1 if prior is None else len(prior)))):
        means = vote(nearest(part, k), learners, y, prior)
        if prior is None:
            parts.append(means[..., 0] if y.ndim == 1 else means)
        else:
            parts.append(means.argmax(axis=2) if response == "predict" else means)
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


class Space:
    """The rows, and for a block that several splits test, one longer list of neighbours for them all."""

    def __init__(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> None:
        self.data, self.blocks, self.learner = data, blocks, candidates[0].learner
        self.k = max(candidate.learner.n_neighbors for candidate in candidates)
        self._embedded: Once[Matrix] = Once()
        self._lists: dict[int, tuple[set[int], int, Once[Neighbours]]] = {}
        self._block_of = np.full(len(data.y) if blocks.splits else 0, -1)
        for block, rows in enumerate(blocks.rows):
            trainings = [
                training for training, tests in blocks.splits if block in tests and block not in training
            ]
            if len(trainings) < 3:
                continue
            pool = set().union(*trainings)
            sizes = [sum(len(blocks.rows[member]) for member in members) for members in (pool, *trainings)]
            expected = self.k * sizes[0] / min(sizes)
            length = min(sizes[0], int(expected + 2 * np.sqrt(expected - self.k + 1)))
            if length <= 3 * self.k + 8 and length * len(data.y) <= _MOST_KEPT_NEIGHBOURS:
                self._lists[block] = pool, length, Once()
                self._block_of[rows] = block

    def index(self, rows: Rows) -> Index:
        metric, options = self.learner.distance
        return Index(
            self._embedded.get(lambda: embed(self.data.X, metric)),
            rows,
            metric,
            self.learner.algorithm,
            options,
        )

    def nearest(self, rows: Rows, k: int, training: Sequence[int], index: Index) -> Neighbours:
        block = int(self._block_of[rows[0]]) if self._lists else -1
        if (
            block < 0
            or not self._lists[block][0].issuperset(training)
            or (self._block_of[rows] != block).any()
        ):
            return index.nearest(self.data.X[rows], k)
        pool, length, kept = self._lists[block]
        members = self.blocks.rows[block]
        listed = kept.get(
            lambda: self.index(self.blocks.join(list(pool))).nearest(self.data.X[members], length)
        )
        trains = np.zeros(len(self.data.y), bool)
        trains[index.rows] = True
        found = Neighbours(np.empty((len(rows), k)), np.empty((len(rows), k), np.intp))
        short = _keep_first(*listed, np.searchsorted(members, rows), trains, *found)
        if short.any():
            found.distances[short], found.rows[short] = index.nearest(self.data.X[rows[short]], k)
        return found


@kernel
def _keep_first(
    distances: Array, rows: Rows, queries: Rows, allowed: Array, kept_distances: Array, kept: Rows
) -> Array:
    """Filter lists down to allowed rows. Returns which of them came up short."""
    short = np.empty(len(queries), np.bool_)
    for position, query in enumerate(queries):
        count = 0
        for rank in range(rows.shape[1]):
            kept_distances[position, count], kept[position, count] = distances[query, rank], rows[query, rank]
            count += allowed[rows[query, rank]]
            if count == kept.shape[1]:
                break
        short[position] = count < kept.shape[1]
    return short


class NeighboursPath(Path):
    def __init__(self, space: Space, training: Sequence[int], candidates: Sequence[Candidate]) -> None:
        self.space, self.training, self.data = space, training, space.data
        self.learners = [candidate.learner for candidate in candidates]
        self.rows = space.blocks.join(training)

    @cached_property
    def index(self) -> Index:
        return self.space.index(self.rows)

    def predict_from(
        self, nearest: Callable[[slice, int], Neighbours], rows: int, response: Response
    ) -> Array:
        y, classes = self.data.y, self.data.n_classes
        prior = np.bincount(y[self.rows], minlength=classes) / len(self.rows) if classes else None
        return predict(nearest, rows, self.learners, y, prior, response)

    def predict(self, X: Matrix, response: Response) -> Array:
        return self.predict_from(lambda part, k: self.index.nearest(X[part], k), X.shape[0], response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self.predict_from(
            lambda part, k: self.space.nearest(rows[part], k, self.training, self.index), len(rows), response
        )

    def model(self, index: int) -> Any:
        data, learner = self.data, self.learners[index]
        y, labels = data.y[self.rows], {}
        if data.classes is not None:
            present = classes_in(data, self.rows)
            y = np.searchsorted(present, y)
            labels = {"classes_": data.classes[present], "outputs_2d_": False}
        if isinstance(X := data.X, np.ndarray):
            kept = X.take(self.rows, axis=0)
        else:
            kept = X.copy() if len(y) == X.shape[0] else X[self.rows]
        return learner.fitted(
            data,
            training_X_=kept,
            training_y_=y,
            n_samples_fit_=len(y),
            effective_metric_=learner.distance.metric,
            effective_metric_params_=learner.distance.options,
            _index=Once(),
            **labels,
        )


class NearestNeighbours(Family[Space]):
    shares = "one search for every k and weighting, and for every nested split of a fold"
    path_parameters = frozenset({"n_neighbors", "weights", "smoothing"})
    prepared_parameters = frozenset({"metric", "metric_params", "p", "algorithm"})
    takes_sparse = takes_several_targets = True

    def training_matrix(self, X: Any) -> Matrix:
        return in_faster_form(self.matrix(X))

    def load(self, learner: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> Data:
        check_given_distances(X, learner.distance.metric, square=True)
        data = super().load(learner, X, y, fit_params)
        return data if learner.distance.metric in METRICS else replace(data, X=dense(data.X))

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> Space:
        return Space(data, blocks, candidates)

    def solve(
        self, shared: Space, training: Sequence[int], candidates: Sequence[Candidate]
    ) -> NeighboursPath:
        return NeighboursPath(shared, training, candidates)

    def leave_one_out(self, data: Data, candidates: Sequence[Candidate], response: Response) -> Array | None:
        if any(getattr(candidate.learner, "smoothing", 0) for candidate in candidates):
            return None  # The prior depends on which row is left out.
        path = self.solve(self.prepare_whole(data, candidates), [0], candidates)
        return path.predict_from(
            lambda part, k: path.index.nearest_others(data.X, part, k), len(data.y), response
        )
