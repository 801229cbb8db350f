"""The family of support vector machines: one cache of kernel rows serves every C, and each warms the next."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foldwise.compiled.moments import column_moments
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Blocks, Candidate, Data, Family, Path, Response, widened
from foldwise.core.learner import class_weights, classes_to_learn, training_weights
from foldwise.core.threads import Once, each
from foldwise.learners.kernels.calibration import fit_sigmoids, held_out_parts
from foldwise.learners.kernels.decisions import Machines, called, classify
from foldwise.learners.kernels.grams import Cached, Stored
from foldwise.learners.kernels.machines import follow
from foldwise.learners.kernels.values import kernel_for, points_of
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
    def of(cls, places: Rows, duals: list[Dual], sigmoids: Floats) -> "_Solved":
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
    def __init__(self, data: Data, rows: Rows, candidates: Sequence[Candidate]) -> None:
        self.data, self.learners = data, [candidate.learner for candidate in candidates]
        self.learner = learner = self.learners[0]
        weights = training_weights(data, rows, getattr(learner, "class_weight", None))
        self.given, self.rows = rows, rows if weights is None else rows[weights[rows] > 0]
        self.weight = np.ones(len(self.rows)) if weights is None else weights[self.rows]
        self.gamma = gamma_for(learner.gamma, data, self.rows)
        self.form = kernel_for(learner, self.gamma, data.X, self.rows)
        if learner.kernel == "precomputed" and data.X.shape[0] != data.X.shape[1]:
            raise InputError(f"Precomputed matrix must be a square matrix. Input is {data.X.shape}.")
        self._points = None if self.form is None else points_of(self.form, data.X, self.rows)
        if data.classes is None:
            self.solved = [self._regress()]
        else:
            self.present = classes_to_learn(data, self.rows)
            members = [np.flatnonzero(data.y[self.rows] == label) for label in self.present]
            self.solved = each(lambda pair: self._separate(*pair), list(combinations(members, 2)))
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

    def _separate(self, first: Rows, second: Rows) -> _Solved:
        places = np.sort(np.append(first, second))
        positive, gram, learners = np.isin(places, first), self._gram(places), self.learners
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
        return self._predict(X, np.arange(len(X)), response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self._predict(self.data.X, rows, response)

    def _predict(self, X: Array, rows: Rows, response: Response) -> Array:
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

    def model(self, index: int) -> Any:
        data, machines, steps = self.data, self._machines([index]), [one.steps[index] for one in self.solved]
        # scikit-learn turns a machine for two classes round, to favour the second.
        sign = -1 if data.classes is not None and len(self.present) == 2 else 1
        attributes: dict[str, Any] = {"intercept_": sign * machines.intercepts}
        if self.form is not None and self.form.is_linear:
            attributes["coef_"] = sign * machines.slopes
            attributes["intercept_"] -= attributes["coef_"] @ self.form.centre
        if data.classes is None:
            support, dual = machines.rows, machines.coefficients.toarray().T
            attributes |= {"n_support_": np.array([len(support)], np.int32), "n_iter_": steps[0]}
        else:
            labels = np.searchsorted(self.present, data.y[machines.rows])
            order, cells = np.argsort(labels, kind="stable"), machines.coefficients.tocoo()
            first, second = (side[cells.col] for side in np.triu_indices(len(self.present), 1))
            dual = np.zeros((len(self.present) - 1, len(labels)))
            dual[np.where(labels[cells.row] == first, second - 1, first), cells.row] = sign * cells.data
            support, dual, count = (
                machines.rows[order],
                dual[:, order],
                len(self.solved) * (self.learner.probability is True),
            )
            attributes |= {
                "classes_": data.classes[self.present],
                "class_weight_": class_weights(data, self.given, self.learner.class_weight)[self.present],
                "n_support_": np.bincount(labels, minlength=len(self.present)).astype(np.int32),
                "n_iter_": np.array(steps, np.int32),
                "probA_": -self.sigmoids[index, :count, 0],
                "probB_": -self.sigmoids[index, :count, 1],
            }
        return self.learners[index].fitted(
            data,
            support_=np.searchsorted(self.given, support).astype(np.int32),
            support_vectors_=np.empty((0, 0))
            if self.learner.kernel == "precomputed"
            else data.X[support].astype(np.float64, copy=False),
            dual_coef_=np.ascontiguousarray(dual),
            gamma_=self.gamma,
            fit_status_=int(bool(self.trouble(index))),
            shape_fit_=(len(self.given), data.X.shape[1]),
            _machines=Once(),
            **attributes,
        )


class SupportVectorMachines(Family[tuple[Data, Blocks]]):
    shares = "the kernel's rows for every C and epsilon; each C starts from the last one's solution"
    path_parameters = frozenset({"C", "epsilon"})
    prepared_parameters = frozenset({"kernel"})

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> tuple[Data, Blocks]:
        return data, blocks

    def solve(
        self, shared: tuple[Data, Blocks], training: Sequence[int], candidates: Sequence[Candidate]
    ) -> MachinePath:
        return MachinePath(shared[0], shared[1].join(training), candidates)
