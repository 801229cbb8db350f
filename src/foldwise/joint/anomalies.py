"""Odd rows, at a stated rate of false alarms."""

import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils import check_random_state

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.core.family import Data
from foldwise.core.learner import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import slices, working
from foldwise.core.unlabelled import EachAlone, Unlabelled
from foldwise.learners.components import spectrum
from foldwise.learners.neighbours.index import Index

_FOLDS, _MOST_REFERENCES, _MOST_AXES = 5, 4000, 100
_SLACK = 0.03
"""A direction's variance counts as at least this share of a column's."""


class _Normal(NamedTuple):
    """Normal rows, in a space where a step counts by its size and by how unusual its direction is.

    For standardized z, the squared distance is |z|^2 + z^T (C + slack)^-1 z, with C their covariance.
    """

    origin: Floats
    scale: Floats
    axes: Floats
    stretches: Floats
    references: Floats

    @classmethod
    def of(cls, X: Array) -> "_Normal":
        origin = np.nanmedian(np.where(np.isnan(X).all(axis=0), 0.0, X).astype(np.float64), axis=0)
        offsets = np.nan_to_num(np.abs(X - origin))
        # The wildest hundredth of a column does not set its scale.
        limits = np.quantile(offsets, 0.99, axis=0, method="higher")
        scale = np.sqrt(np.mean(np.minimum(offsets, np.where(limits > 0, limits, np.inf)) ** 2, axis=0))
        scale = np.where(scale > 0, scale, 0.01 * np.maximum(np.abs(origin), 1))
        Z = read_only(np.nan_to_num((X - origin) / scale).clip(-6, 6))
        found = spectrum.of_rows(Z, np.arange(len(Z)), min(*Z.shape, _MOST_AXES))
        variances = found.scatters / len(Z)
        rest = (
            variances[-1]
            if len(variances) == Z.shape[1]
            else (found.total / len(Z) - variances.sum()) / (Z.shape[1] - len(variances))
        )
        stretches = np.sqrt(1 + 1 / (np.append(variances, rest) + _SLACK + Z.shape[1] / len(Z)))
        normal = cls(origin, scale, found.axes, stretches, np.empty(0))
        return normal._replace(references=normal.placed(X))

    def stretched(self, Z: Floats) -> Floats:
        return np.asarray(
            Z * self.stretches[-1] + Z @ self.axes.T * (self.stretches[:-1] - self.stretches[-1]) @ self.axes
        )

    def placed(self, X: Array) -> Floats:
        return self.stretched(np.nan_to_num((X - self.origin) / self.scale).clip(-1e12, 1e12))

    def nearest(self, X: Array, count: int) -> Any:
        index = Index(read_only(self.references), np.arange(len(self.references)), "euclidean", "auto")
        return index.nearest(self.placed(X), min(count, len(self.references)))

    def oddness(self, X: Array, count: int) -> Floats:
        return np.concatenate(
            [self.nearest(X[part], count).distances.mean(axis=1) for part in slices(len(X), 2**15)]
        )


class _Detectors(EachAlone):
    takes_missing = True


class AnomalyDetector(OutlierMixin, Unlabelled):  # type: ignore[misc]
    """Flags rows that lie far from their nearest normal rows, allowing for how the columns go together.

    The threshold is a conformal quantile of held-out scores, so about `false_alarm_rate` of new normal rows
    are flagged, whatever their distribution. With under 1 / rate rows, none can be. A missing cell counts as
    its column's median. `n_neighbors` is by default a fortieth of the rows, from 3 to 100.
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
        X, order = data.X[rows], check_random_state(self.random_state).permutation(len(rows))
        count, scores = (
            self.n_neighbors or int(np.clip(min(len(X), _MOST_REFERENCES) // 40, 3, 100)),
            np.empty(len(X)),
        )
        for part in slices(len(X), -(-len(X) // _FOLDS)):
            scores[order[part]] = -_Normal.of(X[np.delete(order, part)[:_MOST_REFERENCES]]).oddness(
                X[order[part]], count
            )
        # With as many references as the folds' models had, a new row's score is exchangeable with theirs.
        normal, allowed = (
            _Normal.of(X[np.delete(order, part)[:_MOST_REFERENCES]]),
            math.floor(self.false_alarm_rate * (len(X) + 1)),
        )
        offset = float(np.sort(scores)[allowed - 1]) if allowed else -math.inf
        return self.fitted(
            data, normal_=tuple(normal), n_neighbors_=int(count), held_out_scores_=scores, offset_=offset
        )

    def score_samples(self, X: Any) -> Floats:
        """Minus the mean distance to the nearest normal rows: the lower, the odder."""
        rows = self._rows(X)
        with working():
            return -_Normal(*self.normal_).oddness(rows, self.n_neighbors_)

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
        """Each column's share in each row's oddness: how far changing it alone would close the gap to its
        neighbours.
        """
        rows = self._rows(X)
        normal = _Normal(*self.normal_)
        with working():
            near = normal.nearest(rows, self.n_neighbors_).rows
        gaps = normal.placed(rows) - sum(normal.references[one] for one in near.T) / near.shape[1]
        stiffness = (
            normal.stretches[-1] ** 2
            + (normal.stretches[:-1] ** 2 - normal.stretches[-1] ** 2) @ normal.axes**2
        )
        gains = normal.stretched(gaps) ** 2 / stiffness * ~np.isnan(rows)
        return np.asarray(gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300))

    def check_fitted_state(self) -> None:
        normal, width = _Normal(*self.normal_), self.n_features_in_
        shapes = (
            (width,),
            (width,),
            (len(normal.axes), width),
            (len(normal.axes) + 1,),
            (len(normal.references), width),
        )
        for array, shape in zip(normal, shapes, strict=True):
            require_array(array, np.float64, *shape)
        require(
            normal.references.flags.c_contiguous and np.isfinite(normal.references).all(),
            "the references are not rows",
        )
        rules.whole(1).check("AnomalyDetector", "n_neighbors_", self.n_neighbors_)
