"""Each label is fitted by the family of the inner classifier, so a sweep shares whatever that does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Array, Matrix, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.core.family import Blocks, Candidate, Data, Family, Path, Response
from foldwise.core.fitting import takes
from foldwise.core.threads import each
from foldwise.core.validation import as_label_sets, as_weights, column_names
from foldwise.learners.constant import ConstantClassifier


def _beside(X: Matrix, labels: Array) -> Matrix:
    if not labels.shape[1]:
        return X
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(labels, dtype=float)], format="csr")
    return np.hstack([X, labels], dtype=X.dtype)


def respond_with(models: Sequence[Any], chained: bool, X: Matrix, response: Response) -> Array:
    """Rows x labels. In a chain, each model sees the labels that those before it predicted."""
    labels = np.zeros((X.shape[0], len(models)), np.intp)
    chances = np.zeros((X.shape[0], len(models)))
    for at, model in enumerate(models):
        given = _beside(X, labels[:, :at]) if chained else X
        if chained or response == "predict":
            labels[:, at] = model.predict(given)
        if response == "predict_proba":
            chances[:, at] = model.predict_proba(given) @ model.classes_
    return labels if response == "predict" else chances


class _Shared(NamedTuple):
    data: Data
    blocks: Blocks
    inner: list[Any]
    """What the inner family prepared for each label."""


def _inner(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [Candidate(candidate.learner.classifier) for candidate in candidates]


class _LabelsPath(Path):
    def __init__(self, shared: _Shared, training: Sequence[int], candidates: Sequence[Candidate]) -> None:
        self.data, self.learners = shared.data, [one.learner for one in candidates]
        self.family = self.learners[0].classifier.family
        self.rows = shared.blocks.join(training)
        labels = self.data.y[self.rows]
        varies = labels.min(axis=0) < labels.max(axis=0)
        self.paths: list[Path | None] = each(
            lambda at: (
                self.family.solve(shared.inner[at], training, _inner(candidates)) if varies[at] else None
            ),
            range(len(varies)),
        )

    def _stacked(self, respond: Any, rows: int, response: Response) -> Array:
        def column(at: int, path: Path | None) -> Array:
            if path is None:
                return np.full((len(self.learners), rows), self.data.y[self.rows[0], at])
            return np.asarray(respond(path) if response == "predict" else respond(path)[..., 1])

        return np.stack([column(at, path) for at, path in enumerate(self.paths)], axis=2)

    def predict(self, X: Matrix, response: Response) -> Array:
        if self.learners[0].chained:
            return np.array(
                [respond_with(self._models(at), True, X, response) for at in range(len(self.learners))]
            )
        given = self.family.matrix(X)
        return self._stacked(lambda path: path.predict(given, response), X.shape[0], response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        if self.learners[0].chained:
            return super().predict_rows(rows, response)
        return self._stacked(lambda path: path.predict_rows(rows, response), len(rows), response)

    def _models(self, index: int) -> list[Any]:
        def constant(at: int) -> Any:
            first, seen = self.rows[:1], at * self.learners[0].chained
            return ConstantClassifier().fit(
                _beside(self.data.X[first], self.data.y[first, :seen]), self.data.y[first, at]
            )

        return [path.model(index) if path else constant(at) for at, path in enumerate(self.paths)]

    def model(self, index: int) -> Any:
        classes = [np.arange(2) for _ in self.paths]
        return self.learners[index].fitted(self.data, estimators_=self._models(index), classes_=classes)

    def trouble(self, index: int) -> str:
        return next(filter(None, (path.trouble(index) for path in self.paths if path)), "")


class Labels(Family[_Shared]):
    shares = "for each label, whatever its classifier does"
    prepared_parameters = frozenset({"estimator", "chained"})
    takes_missing = takes_sparse = True

    def load(self, learner: Any, X: Any, y: Any, fit_params: Any) -> Data:
        matrix = self.matrix(X)
        if np.ndim(y) != 2 or np.shape(y)[1] < 2 or np.shape(y)[0] != matrix.shape[0]:
            raise InputError(
                f"y needs a row for each of the {matrix.shape[0]:,} rows of X, and a column of 0 and 1 for "
                "each of two or more labels. scikit-learn's MultiLabelBinarizer makes that of lists "
                "of labels."
            )
        weight = as_weights(fit_params.get("sample_weight"), matrix.shape[0])
        if weight is not None and not takes(kind := learner.classifier.__class__, "sample_weight"):
            raise InputError(
                f"{kind.__name__} takes no sample weights. Leave them out, or use another classifier."
            )
        return Data(matrix, as_label_sets(y).astype(np.intp), weight, None, column_names(X))

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> _Shared:
        learner, family = candidates[0].learner, candidates[0].learner.classifier.family
        X = family.matrix(data.X)

        def prepared(at: int) -> Any:
            given = family.matrix(_beside(X, data.y[:, : at * learner.chained]), check=False)
            own = replace(data, X=given, y=read_only(data.y[:, at].copy()), classes=np.arange(2), names=None)
            return family.prepare(own, blocks, _inner(candidates))

        return _Shared(data, blocks, [prepared(at) for at in range(data.y.shape[1])])

    def solve(self, shared: _Shared, training: Sequence[int], candidates: Sequence[Candidate]) -> Path:
        return _LabelsPath(shared, training, candidates)
