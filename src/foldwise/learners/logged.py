"""A regressor that learns the log of its target. It shares whatever work the regressor inside it does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Blocks, Candidate, Data, Family, Path, Response
from foldwise.core.learner import Learner
from foldwise.core.required import require_array
from foldwise.core.rules import Rule
from foldwise.core.training import weights_of

_MOST_ROWS = 2000


class _Shared(NamedTuple):
    data: Data
    blocks: Blocks
    logs: Floats
    inner: Any


def _inner(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [Candidate(candidate.learner.regressor) for candidate in candidates]


class _LoggedPath(Path):
    def __init__(self, shared: _Shared, training: Sequence[int], candidates: Sequence[Candidate]) -> None:
        self.data = shared.data
        self.learners = [one.learner for one in candidates]
        rows = shared.blocks.join(training)
        self.path: Path = self.learners[0].regressor.family.solve(shared.inner, training, _inner(candidates))
        # Far outside the training range, a small error in the log would be a huge one in the target.
        reach = self.learners[0].reach
        self.limits = np.array([shared.logs[rows].min() - 0.3 - reach, shared.logs[rows].max() + reach])
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        weight = weights_of(rows, self.data.weight)
        fitted = np.exp(self.path.predict_rows(rows, "predict").clip(*self.limits))
        self.factors = np.exp(shared.logs[rows]) @ weight / (fitted @ weight)

    def _restored(self, logs: Floats) -> Floats:
        return np.asarray(np.exp(logs.clip(*self.limits)) * self.factors[:, None] - self.learners[0].shift)

    def predict(self, X: Matrix, response: Response) -> Array:
        return self._restored(self.path.predict(self.learners[0].regressor.family.matrix(X), response))

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self._restored(self.path.predict_rows(rows, response))

    def trouble(self, index: int) -> str:
        return self.path.trouble(index)

    def model(self, index: int) -> Any:
        model = self.path.model(index)
        return self.learners[index].fitted(
            self.data, regressor_=model, limits_=self.limits, factor_=float(self.factors[index])
        )


class _Logs(Family[_Shared]):
    shares = "whatever its regressor does"
    prepared_parameters = frozenset({"regressor", "shift"})
    takes_missing = True

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> _Shared:
        learner = candidates[0].learner
        if data.y.min() + learner.shift <= 0:
            raise InputError("The log of the target needs y + shift above zero.")
        family, logs = learner.regressor.family, np.log(data.y + learner.shift)
        inner = family.prepare(replace(data, X=family.matrix(data.X), y=logs), blocks, _inner(candidates))
        return _Shared(data, blocks, logs, inner)

    def solve(self, shared: _Shared, training: Sequence[int], candidates: Sequence[Candidate]) -> Path:
        return _LoggedPath(shared, training, candidates)


class LogTarget(RegressorMixin, Learner):  # type: ignore[misc]
    """Fits log(y + shift). Predictions are scaled so that their mean on the training rows is the target's.

    A predicted log goes at most `reach` above the training rows' greatest.
    """

    family = _Logs()
    rules: ClassVar[dict[str, Rule]] = {
        "regressor": rules.instance(Learner, "a foldwise regressor"),
        "shift": rules.number(),
        "reach": rules.number(),
    }

    def __init__(self, regressor: Any = None, shift: float = 0.0, reach: float = 0.2) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Floats:
        return np.asarray(np.exp(self.regressor_.predict(X).clip(*self.limits_)) * self.factor_ - self.shift)

    def check_fitted_state(self) -> None:
        require_array(np.append(self.limits_, self.factor_), np.float64, 3)
