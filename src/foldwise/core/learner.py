"""The base of every foldwise estimator: `fit` is a path of length one on all rows."""

import time
import warnings
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise.core.arrays import Floats, Matrix
from foldwise.core.errors import InputError
from foldwise.core.family import Candidate, Data, Family, Path
from foldwise.core.part import Configured
from foldwise.core.progress import Progress
from foldwise.core.threads import working
from foldwise.core.validation import as_floats, column_names

_REPORTED = ("n_iter_", "loss_", "inertia_", "lower_bound_", "kl_divergence_", "oob_score_", "n_support_")


class Learner(Configured):
    """A thin scikit-learn shell round a family."""

    family: ClassVar[Family[Any]]
    n_features_in_: int
    earlier: Any = None
    """During a `fit` with `warm_start`, the model to go on from. A sweep never has one, so no fold leaks."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on all rows. A weight of zero equals a removed row, and a weight of two a repeated one."""
        return self._fit(X, y, {"sample_weight": sample_weight})

    def _fit(self, X: Any, y: Any, fit_params: dict[str, Any]) -> Self:
        self.check_parameters()
        verbose, started = getattr(self, "verbose", False), time.perf_counter()
        progress = Progress(True, f"Fitting {type(self).__name__}") if verbose else nullcontext()
        with working(getattr(self, "n_jobs", None)), progress:
            data = self.family.load(self, X, y, fit_params)
            candidates = [Candidate(self._to_fit(data))]
            path = self.family.solve(self.family.prepare_whole(data, candidates), [0], candidates)
            fitted = path.model(0)
        warn_of_trouble(path, self)
        self._forget()
        vars(fitted).pop("earlier", None)
        self.__dict__.update(vars(fitted))
        if verbose:
            facts = "".join(f", {name}={getattr(self, name)}" for name in _REPORTED if name in vars(self))
            print(
                f"{type(self).__name__}: {len(data.y):,} rows in {time.perf_counter() - started:.2f} s{facts}"
            )
        return self

    def _to_fit(self, data: Data) -> Self:
        if not (getattr(self, "warm_start", False) and "n_features_in_" in vars(self)):
            return self
        if data.X.shape[1] != self.n_features_in_ or (
            data.classes is not None and not np.array_equal(data.classes, self.classes_)
        ):
            raise InputError(
                "warm_start needs the columns and classes of the last fit. Clone the model first."
            )
        return self.with_values(earlier=self)

    def with_values(self, **values: Any) -> Self:
        """An unfitted shallow copy with some attributes set: `clone` costs more than a small fit."""
        copy = object.__new__(type(self))
        copy.__dict__ = {name: value for name, value in vars(self).items() if name[-1] != "_"} | values
        return copy

    def fitted(self, data: Data, **attributes: Any) -> Self:
        """A copy that holds the result of fitting on `data`."""
        names = {} if data.names is None else {"feature_names_in_": data.names}
        return self.with_values(**{"n_features_in_": data.X.shape[1], **names, **attributes})

    def check_fitted_state(self) -> None:
        """Raise ValueError unless the fitted attributes, read from a file, are safe to predict with."""
        raise NotImplementedError

    def _rows(self, X: Any, check: bool = True) -> Matrix:
        """Check rows to predict against what `fit` saw."""
        return self._of_this_width(self.family.matrix(self._with_these_names(X), check))

    def _rows_as_they_lie(self, X: Any) -> Matrix:
        """The same with no copy and no look at the cells, for a product that will show any bad one."""
        return self._of_this_width(as_floats(self._with_these_names(X)))

    def _with_these_names(self, X: Any) -> Any:
        if "n_features_in_" not in vars(self):
            check_is_fitted(self)
        if (names := vars(self).get("feature_names_in_")) is None:
            agree = type(X) is np.ndarray or sparse.issparse(X)
        else:
            agree = (given := column_names(X)) is not None and given.tolist() == names.tolist()
        if not agree and getattr(X, "ndim", 2) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def _of_this_width(self, matrix: Matrix) -> Matrix:
        if matrix.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return matrix

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.family.takes_missing
        tags.target_tags.multi_output = self.family.takes_several_targets and not isinstance(
            self, ClassifierMixin
        )
        return tags


class LogProbabilities:
    """Gives a classifier `predict_log_proba` wherever it has `predict_proba`."""

    @available_if(lambda model: model.predict_proba)  # type: ignore[untyped-decorator]
    def predict_log_proba(self: Any, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))


def warn_of_trouble(path: Path, learner: Any) -> None:
    if trouble := path.trouble(0):
        warnings.warn(f"{type(learner).__name__} {trouble}.", ConvergenceWarning, stacklevel=4)
