"""The linear regressors as scikit-learn estimators."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin

from foldwise.compiled.affine import affine
from foldwise.compiled.sparse_rows import SparseRows, times
from foldwise.core import rules
from foldwise.core.arrays import Floats
from foldwise.core.learner import Learner
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.validation import check_finite
from foldwise.learners.linear.evidence import Evidence
from foldwise.learners.linear.lasso import Lassos
from foldwise.learners.linear.least_squares import LeastSquares


class LinearModel(Learner):
    coef_: Floats
    intercept_: Any

    def _scores(self, X: Any) -> Floats:
        """X coef_^T + intercept_."""
        X = self._rows_as_they_lie(X)
        scores: Floats
        if X.dtype == np.float64 and isinstance(X, np.ndarray):
            with np.errstate(invalid="ignore"):
                scores = X @ self.coef_.T + self.intercept_
        elif isinstance(X, np.ndarray):
            slopes = np.atleast_2d(self.coef_)
            scores = affine(X, None, np.zeros(X.shape[1]), slopes, np.full(len(slopes), self.intercept_)).T
        else:
            scores = (
                times(SparseRows.of(X), np.arange(X.shape[0]), np.atleast_2d(self.coef_).T) + self.intercept_
            )
        scores = scores.reshape(-1, *self.coef_.shape[:-1])
        # A cell that is not finite spoils its row's score, so X is searched only when one is spoilt.
        if not np.isfinite(scores).all():
            check_finite(X)
        return scores

    def check_fitted_state(self) -> None:
        require_array(self.coef_, np.float64, *np.shape(self.coef_)[:-1][:1], self.n_features_in_)
        outputs = len(np.atleast_2d(self.coef_))
        require(
            np.asarray(self.intercept_, float).shape in ((), (outputs,)), "intercept_ does not match coef_"
        )


class LinearRegressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._scores(X)


class LinearRegression(LinearRegressor):
    """Ordinary least squares, with the parameters and attributes of scikit-learn's.

    The rank is judged on equilibrated columns to the precision of the data, so a column of timestamps does
    not hide the others; `tol` bounds only the iterative solver for large sparse input. Where the solution is
    not unique, the one of least norm is returned.

    `coef_stderr_` and `intercept_stderr_` hold the standard errors, or NaN for a coefficient that the data
    does not determine, for wide or large sparse input, and with `positive`.
    """

    family = LeastSquares()
    rules: ClassVar[dict[str, Rule]] = {
        "fit_intercept": rules.BOOLEAN,
        "copy_X": rules.BOOLEAN,
        "tol": rules.number(),
        "n_jobs": rules.JOBS,
        "positive": rules.BOOLEAN,
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self._keep(locals())


_PENALTIES = Rule(
    lambda value: (
        rules.SEQUENCE.accepts(value) and np.ndim(value) == 1 and all(map(rules.number().accepts, value))
    ),
    "an array of those, one for each target",
)


class Ridge(LinearRegressor):
    """Least squares with the penalty alpha |b|^2, with the parameters and attributes of scikit-learn's.

    `coef_stderr_` and `intercept_stderr_` hold each estimate's spread over repeated samples. They leave out
    the bias that the penalty brings, and are NaN for wide or large sparse input, and with `positive`.

    Every `solver` has the same optimum. Those but "cholesky", "svd" and "sparse_cg" are "auto".
    """

    family = LeastSquares()
    rules: ClassVar[dict[str, Rule]] = {
        "alpha": rules.number() | _PENALTIES,
        "fit_intercept": rules.BOOLEAN,
        "copy_X": rules.BOOLEAN,
        "max_iter": rules.NONE | rules.whole(1),
        "tol": rules.number(),
        "solver": rules.one_of("auto", "cholesky", "svd", "sparse_cg", "lsqr", "sag", "saga", "lbfgs"),
        "positive": rules.BOOLEAN,
        "random_state": rules.SEED,
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())


class ElasticNet(LinearRegressor):
    """Least squares with L1 and L2 penalties, with the parameters and attributes of scikit-learn's.

    It stops when the duality gap is at most `tol` times the objective. `max_iter` counts sweeps. Either
    `selection` has the same optimum, and we reach it in cyclic order.
    """

    family = Lassos()
    rules: ClassVar[dict[str, Rule]] = {
        "alpha": rules.number(),
        "l1_ratio": rules.number(0, 1),
        "fit_intercept": rules.BOOLEAN,
        "precompute": rules.only(False, True),
        "max_iter": rules.whole(1),
        "copy_X": rules.BOOLEAN,
        "tol": rules.number(),
        "warm_start": rules.BOOLEAN,
        "positive": rules.BOOLEAN,
        "random_state": rules.SEED,
        "selection": rules.one_of("cyclic", "random"),
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._keep(locals())

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """`ElasticNet` with the L1 penalty alone."""

    family = Lassos()
    rules: ClassVar[dict[str, Rule]] = {
        name: rule for name, rule in ElasticNet.rules.items() if name != "l1_ratio"
    }
    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._keep(locals())


class BayesianRidge(LinearRegressor):
    """Ridge that sets its own penalty, with the parameters and attributes of scikit-learn's.

    The weights' posterior is Gaussian, with the mean `coef_` and the covariance `sigma_`. `alpha_` is the
    noise's precision and `lambda_` the prior's. `log_evidence_` is the log marginal likelihood at those two.
    """

    family = Evidence()
    rules: ClassVar[dict[str, Rule]] = {
        "max_iter": rules.whole(1),
        "tol": rules.POSITIVE,
        **dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], rules.number()),
        **dict.fromkeys(["alpha_init", "lambda_init"], rules.NONE | rules.POSITIVE),
        **dict.fromkeys(["compute_score", "fit_intercept", "copy_X"], rules.BOOLEAN),
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        *,
        max_iter: int = 300,
        tol: float = 1e-3,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        copy_X: bool = True,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean and, if asked, its standard deviation, which includes the noise."""
        means = self._scores(X)
        if not return_std:
            return means
        offsets = self._rows(X, check=False) - self.X_offset_
        return means, np.sqrt(np.maximum(np.vecdot(offsets @ self.sigma_, offsets), 0) + 1 / self.alpha_)

    def check_fitted_state(self) -> None:
        super().check_fitted_state()
        require_array(self.sigma_, np.float64, self.n_features_in_, self.n_features_in_)
        require_array(self.X_offset_, np.float64, self.n_features_in_)
