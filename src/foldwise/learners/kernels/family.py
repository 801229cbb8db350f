"""The family of support vector machines: one cache of kernel rows serves every C, and each warms the next."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.compiled.moments import column_moments
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Blocks, Candidate, Data, OnRows, Path, Response, widened
from foldwise.core.threads import Once, each, slices
from foldwise.core.training import (
    class_weights,
    classes_to_learn,
    training_weights,
    weights_of,
    with_weight,
)
from foldwise.learners.kernels.calibration import fit_sigmoids, held_out_parts
from foldwise.learners.kernels.decisions import Machines, called, classify
from foldwise.learners.kernels.forms import Kernel, kernel_for
from foldwise.learners.kernels.grams import Cached, Stored
from foldwise.learners.kernels.machines import follow
from foldwise.learners.kernels.values import points_of
from foldwise.learners.sparsity import dense, in_faster_form
from foldwise.solvers.smo import Dual, Gram


class _Solved(NamedTuple):
    """One machine for each candidate. `places` are those of its support vectors among the path's rows."""

    places: Rows
    coefficients: Floats
    intercepts: Floats
    steps: list[int]
    converged: list[bool]
    sigmoids: Floats

    @classmethod
    def of(cls, places: Rows, duals: list[Dual], sigmoids: Floats) -> _Solved:
        b, _, intercepts, steps, converged = zip(*duals, strict=True)
        used = np.any(b, axis=0)
        return cls(
            places[used], np.array(b)[:, used], np.array(intercepts), list(steps), list(converged), sigmoids
        )


def gamma_for(setting: Any, data: Data, rows: Rows) -> float:
    """The default is one over the sum of the columns' variances, which no offset changes."""
    if setting != "scale":
        return 1 / data.X.shape[1] if setting == "auto" else float(setting)
    mass, _, scatter = column_moments(data.X, data.weight, rows)
    if not np.isfinite(scatter.sum()):
        raise InputError("X holds values so large that their squares overflow. Rescale them.")
    return float(mass / scatter.sum()) if scatter.any() else 1.0


class MachinePath(Path):
    def __init__(self, data: Data, rows: Rows, learners: Sequence[Any]) -> None:
        self.data, self.learners = data, learners
        self.learner = learner = self.learners[0]
        weights = training_weights(data, rows, getattr(learner, "class_weight", None))
        self.given, self.rows = rows, with_weight(rows, weights)
        self.weight = weights_of(self.rows, weights)
        self.gamma = gamma_for(learner.gamma, data, self.rows)
        self.form = kernel_for(learner, self.gamma, data.X, self.rows)
        if learner.kernel == "precomputed" and data.X.shape[0] != data.X.shape[1]:
            raise InputError(f"Precomputed matrix must be a square matrix. Input is {data.X.shape}.")
        self._points = None if self.form is None else points_of(self.form, data.X, self.rows)
        if data.classes is None:
            self.solved = [self._regress()]
        else:
            self.present = classes_to_learn(data, self.rows)
            self.solved = self._separate_pairs()
        self._points = None
        self.sigmoids = np.stack([one.sigmoids for one in self.solved], axis=1)

    def _gram(self, places: Rows) -> Gram:
        if callable(self.learner.kernel):
            own = self.data.X[self.rows[places]]
            return Stored(called(self.learner.kernel, own, own), np.arange(len(places)))
        if self._points is None:
            return Stored(self.data.X, self.rows[places])
        return Cached(self._points, places, self.learner.cache_size)

    def _regress(self) -> _Solved:
        y, places = self.data.y[self.rows], np.arange(len(self.rows))
        level = np.average(y, weights=self.weight)
        tol = self.learner.tol * min(1.0, float(np.ptp(y)) or 1.0)
        duals = follow(self._gram(places), y - level, -self.weight, self.weight, self.learners, tol)
        duals = [dual._replace(intercept=dual.intercept + level) for dual in duals]
        return _Solved.of(places, duals, np.zeros((len(duals), 2)))

    def _separate_pairs(self) -> list[_Solved]:
        labels, pairs = self.data.y[self.rows], list(combinations(self.present, 2))
        work = (2 * len(labels) // len(self.present) + 1) ** 2 * (self.data.X.shape[1] + 100)

        def of_part(part: slice) -> list[_Solved]:
            return [self._separate(labels == first, labels == second) for first, second in pairs[part]]

        return [one for some in each(of_part, slices(len(pairs), 2**25 // work)) for one in some]

    def _separate(self, first: Array, second: Array) -> _Solved:
        places = np.flatnonzero(first | second)
        positive, gram, learners = first[places], self._gram(places), self.learners
        p, sigmoids = np.where(positive, 1.0, -1.0), np.zeros((len(learners), 2))

        def fitted(weight: Floats, tol: float) -> list[Dual]:
            return follow(gram, p, -weight * ~positive, weight * positive, learners, tol)

        if self.learner.probability is True:
            # A row of weight zero takes no part, but its gradient is kept, and that holds its score.
            scores, held = np.zeros((len(learners), len(p))), np.zeros(len(p), bool)
            for part in held_out_parts(positive):
                duals = fitted(self.weight[places] * ~part, 20 * self.learner.tol)
                scores[:, part] = [(p - dual.gradient)[part] + dual.intercept for dual in duals]
                held |= part
            weight = np.ones(len(p)) if self.data.weight is None else self.data.weight[self.rows[places]]
            sigmoids = fit_sigmoids(scores[:, held], positive[held], weight[held])
        return _Solved.of(places, fitted(self.weight[places], self.learner.tol), sigmoids)

    def _machines(self, indices: Sequence[int]) -> Machines:
        """Those of some candidates, one candidate's after another's, on their support vectors alone."""
        cells = [(one.coefficients[index], one.places) for index in indices for one in self.solved]
        values, places = (np.concatenate(part) for part in zip(*cells, strict=True))
        starts = np.cumsum([0, *(len(own) for own, _ in cells)])
        coefficients = sparse.csc_array((values, places, starts), (len(self.rows), len(cells))).tocsr()
        coefficients.eliminate_zeros()
        used = np.flatnonzero(np.diff(coefficients.indptr))
        intercepts = np.array([one.intercepts[index] for index in indices for one in self.solved])
        return Machines(
            self.form, self.data.X, self.rows[used], coefficients[used], intercepts, self.learner.kernel
        )

    def predict(self, X: Matrix, response: Response) -> Array:
        return self._predict(X, np.arange(X.shape[0]), response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self._predict(self.data.X, rows, response)

    def _predict(self, X: Matrix, rows: Rows, response: Response) -> Array:
        def respond(scores: Floats) -> Array:
            if self.data.classes is None:
                return scores[..., 0]
            found = classify(scores, len(self.present), self.sigmoids, self.learner, response)
            if response == "predict":
                return np.asarray(self.present[found])
            return widened(found, self.present, self.data.n_classes, response)

        return self._machines(range(len(self.learners))).responses(X, rows, len(self.learners), respond)

    def trouble(self, index: int) -> str:
        solved = all(one.converged[index] for one in self.solved)
        return "" if solved else "did not converge; scale the columns, lower C or raise max_iter"

    def _support(self, index: int) -> tuple[Rows, Floats]:
        """The support vectors in order of class, and their coefficients as scikit-learn lays them out."""
        if self.data.classes is None:
            [one] = self.solved
            used = one.coefficients[index] != 0
            return self.rows[one.places[used]], one.coefficients[[index]][:, used]
        labels = np.searchsorted(self.present, self.data.y[self.rows])
        dual = np.zeros((len(self.present) - 1, len(labels)))
        for (first, second), one in zip(combinations(range(len(self.present)), 2), self.solved, strict=True):
            dual[np.where(labels[one.places] == first, second - 1, first), one.places] = one.coefficients[
                index
            ]
        used = np.flatnonzero(dual.any(axis=0))
        used = used[np.argsort(labels[used], kind="stable")]
        return self.rows[used], dual[:, used]

    def _slopes(self, form: Kernel, machine: _Solved, index: int) -> Floats:
        """Of a linear kernel's machine, about its centre."""
        return np.asarray(
            machine.coefficients[index] @ points_of(form, self.data.X, self.rows[machine.places]).z
        )

    def _of_classes(self, index: int, support: Rows) -> dict[str, Any]:
        data, learner = self.data, self.learner
        assert data.classes is not None
        sigmoids = self.sigmoids[index, : None if learner.probability is True else 0]
        return {
            "classes_": data.classes[self.present],
            "class_weight_": class_weights(data, self.given, learner.class_weight)[self.present],
            "n_support_": np.bincount(data.y[support], minlength=data.n_classes)[self.present].astype(
                np.int32
            ),
            "n_iter_": np.array([one.steps[index] for one in self.solved], np.int32),
            "probA_": -sigmoids[:, 0],
            "probB_": -sigmoids[:, 1],
        }

    def model(self, index: int) -> Any:
        data, (support, dual) = self.data, self._support(index)
        # scikit-learn turns a machine for two classes round, to favour the second.
        sign = -1 if data.classes is not None and len(self.present) == 2 else 1
        found: dict[str, Any] = {
            "intercept_": sign * np.array([one.intercepts[index] for one in self.solved])
        }
        if self.form is not None and self.form.is_linear:
            found["coef_"] = sign * np.array([self._slopes(self.form, one, index) for one in self.solved])
            found["intercept_"] -= found["coef_"] @ self.form.centre
        if data.classes is None:
            found |= {
                "n_support_": np.array([len(support)], np.int32),
                "n_iter_": self.solved[0].steps[index],
            }
        else:
            found |= self._of_classes(index, support)
        vectors = np.empty((0, 0)) if self.learner.kernel == "precomputed" else data.X[support]
        return self.learners[index].fitted(
            data,
            support_=np.searchsorted(self.given, support).astype(np.int32),
            support_vectors_=vectors.astype(np.float64, copy=False),
            dual_coef_=np.ascontiguousarray(sign * dual),
            gamma_=self.gamma,
            fit_status_=int(bool(self.trouble(index))),
            shape_fit_=(len(self.given), data.X.shape[1]),
            _machines=Once(),
            **found,
        )


class SupportVectorMachines(OnRows):
    shares = "the kernel's rows for every C and epsilon; each C starts from the last one's solution"
    path_parameters = frozenset({"C", "epsilon"})
    prepared_parameters = frozenset({"kernel"})
    takes_sparse = True

    def training_matrix(self, X: Any) -> Matrix:
        return in_faster_form(self.matrix(X))

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> tuple[Data, Blocks]:
        kernel = candidates[0].learner.kernel
        is_the_users = kernel == "precomputed" or callable(kernel)
        return replace(data, X=dense(data.X)) if is_the_users else data, blocks

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> MachinePath:
        return MachinePath(data, rows, learners)
