"""Odd rows, at a stated rate of false alarms."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OutlierMixin
from sklearn.utils import check_random_state

from foldwise.core import rules
from foldwise.core.arrays import Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Data
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import slices, working
from foldwise.core.unlabelled import EachAlone, Unlabelled
from foldwise.core.validation import check_finite
from foldwise.joint.normal_rows import NormalRows
from foldwise.learners.sparsity import dense, is_faster_dense

_FOLDS, _MOST_ROWS = 5, 4000
_ROWS_FOR_A_NEIGHBOUR, _USUAL_REFERENCES = 40, 1000
"""More references, with as many more neighbours, would only average the same distances more finely."""


class _Detectors(EachAlone):
    takes_missing = takes_sparse = True

    def training_matrix(self, X: Any) -> Matrix:
        matrix = self.matrix(X)
        return dense(matrix) if sparse.issparse(matrix) and is_faster_dense(matrix) else matrix


class AnomalyDetector(OutlierMixin, Unlabelled):  # type: ignore[misc]
    """Flags rows that lie far from their nearest normal rows, allowing for how the columns go together.

    The threshold is a conformal quantile of held-out scores, so about `false_alarm_rate` of new normal rows
    are flagged, whatever their distribution. With under 1 / rate rows, none can be. A missing cell counts as
    its column's median. `n_neighbors` is by default a fortieth of the rows, from 3 to 25.

    Large, sparse input stays sparse, and its columns are only scaled.
    """

    family = _Detectors()
    rules: ClassVar[dict[str, Rule]] = {
        "false_alarm_rate": rules.SHARE,
        "n_neighbors": rules.NONE | rules.whole(1),
        "random_state": rules.SEED,
    }

    def __init__(
        self, false_alarm_rate: float = 0.01, *, n_neighbors: int | None = None, random_state: Any = 0
    ) -> None:
        self._keep(locals())

    def learned(self, data: Data, rows: Rows) -> Self:
        if len(rows) < 3:
            raise InputError(f"To tell what is normal takes at least 3 rows. Got n_samples = {len(rows)}.")
        order = check_random_state(self.random_state).permutation(len(rows))
        references = _MOST_ROWS if self.n_neighbors else _USUAL_REFERENCES
        count = self.n_neighbors or max(min(len(rows), references) // _ROWS_FOR_A_NEIGHBOUR, 3)
        scores = np.empty(len(rows))
        for fold in slices(len(rows), math.ceil(len(rows) / _FOLDS)):
            normal = NormalRows.of(data.X[rows[np.delete(order, fold)[:_MOST_ROWS]]], references)
            scores[order[fold]] = -normal.oddness(data.X[rows[order[fold]]], count)
        # The last fold's model is kept, so that a new row's score is exchangeable with the held-out ones.
        allowed = math.floor(self.false_alarm_rate * (len(rows) + 1))
        offset = float(np.sort(scores)[allowed - 1]) if allowed else -math.inf
        return self.fitted(
            data, normal_=tuple(normal), n_neighbors_=int(count), held_out_scores_=scores, offset_=offset
        )

    def score_samples(self, X: Any) -> Floats:
        """Minus the mean distance to the nearest normal rows: the lower, the odder."""
        rows = self._rows(X)
        with working():
            return -NormalRows(*self.normal_).oddness(rows, self.n_neighbors_)

    def decision_function(self, X: Any) -> Floats:
        """Below zero for a flagged row."""
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: Any) -> Rows:
        """-1 for an odd row, and 1 for a normal one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def p_values(self, X: Any) -> Floats:
        """The share of normal rows that are at least as odd."""
        scores = self.score_samples(X)
        return np.asarray(
            (1 + np.searchsorted(np.sort(self.held_out_scores_), scores, "right"))
            / (1 + len(self.held_out_scores_))
        )

    def explain(self, X: Any) -> Floats:
        """Each column's share in each row's oddness.

        That is how far changing it alone would close the gap to the row's neighbours.
        """
        rows = self._rows(X)
        with working():
            gains = NormalRows(*self.normal_).gains(rows, self.n_neighbors_)
        return np.asarray(gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300))

    def check_fitted_state(self) -> None:
        (origin, scale, axes, stretches, references), width = self.normal_, self.n_features_in_
        for array, *shape in (
            (origin, width),
            (scale, width),
            (axes, len(axes), width),
            (stretches, len(axes) + 1),
        ):
            require_array(array, np.float64, *shape)
        if not sparse.issparse(references):
            require_array(references, np.float64, len(references), width)
            require(references.flags.c_contiguous, "the references are not rows")
        require(references.shape[0] and references.shape[1] == width, "the references have another shape")
        check_finite(references)
        rules.whole(1).check("AnomalyDetector", "n_neighbors_", self.n_neighbors_)
