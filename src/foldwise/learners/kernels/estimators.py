"""Support vector machines as scikit-learn estimators."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, read_only
from foldwise.core.family import Response
from foldwise.core.learner import Learner, LogProbabilities
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import Once, working
from foldwise.learners.kernels.decisions import Machines, classify
from foldwise.learners.kernels.family import SupportVectorMachines
from foldwise.learners.kernels.forms import kernel_for

_RULES = {
    "C": rules.POSITIVE | rules.one_of(np.inf),
    "kernel": rules.one_of("linear", "poly", "rbf", "sigmoid", "precomputed") | rules.FUNCTION,
    "degree": rules.whole(0),
    "gamma": rules.one_of("scale", "auto") | rules.number(),
    "coef0": rules.number(-np.inf),
    "tol": rules.POSITIVE,
    "shrinking": rules.BOOLEAN,
    "cache_size": rules.POSITIVE,
    "verbose": rules.VERBOSE,
    "max_iter": rules.whole(-1),
}


class _Machine(Learner):
    _machines: Once[Machines]

    def _assembled(self) -> Machines:
        """The machines that the public attributes describe."""
        count, classes = len(self.support_), len(self.n_support_)
        sign, columns = -1 if classes == 2 else 1, np.zeros((1, count), np.intp)
        if classes > 1:
            pairs = np.zeros((classes, classes), np.intp)
            own = np.repeat(np.arange(classes), self.n_support_)
            pairs[np.triu_indices(classes, 1)] = np.arange(len(self.intercept_))
            others = np.arange(classes - 1)[:, None]
            columns = (pairs + pairs.T)[own, others + (others >= own)]
        cells = sign * self.dual_coef_.T.ravel(), columns.T.ravel(), np.arange(count + 1) * len(columns)
        coefficients = sparse.csr_array(cells, (count, len(self.intercept_)))
        coefficients.eliminate_zeros()
        X = (
            self.support_vectors_
            if sparse.issparse(self.support_vectors_)
            else read_only(self.support_vectors_)
        )
        rows = np.arange(count)
        form = kernel_for(self, self.gamma_, X, rows)
        rows = self.support_ if self.kernel == "precomputed" else rows
        machines = Machines(form, X, rows, coefficients, sign * self.intercept_, self.kernel)
        if form is not None and form.is_linear:
            vars(machines)["slopes"] = sign * self.coef_
            machines.intercepts[:] += machines.slopes @ form.centre
        return machines

    def _respond(self, X: Any, respond: Callable[[Floats], Array]) -> Array:
        X = self._rows(X)
        with working():
            return np.asarray(
                self._machines.get(self._assembled).responses(X, np.arange(X.shape[0]), 1, respond)[0]
            )

    def check_fitted_state(self) -> None:
        count = len(self.support_)
        classes = len(getattr(self, "classes_", [0]))
        width = self.n_features_in_
        machines = max(classes * (classes - 1) // 2, 1)
        require_array(self.support_, np.int32, count)
        require_array(self.n_support_, np.int32, classes)
        require(
            self.n_support_.min() >= 0 and self.n_support_.sum() == count, "the support vectors do not add up"
        )
        require_array(self.dual_coef_, np.float64, max(classes - 1, 1), count)
        require_array(self.intercept_, np.float64, machines)
        require(
            isinstance(self.gamma_, float) and self.gamma_ >= 0 and self.degree <= 1000,
            "the kernel is not one",
        )
        if self.kernel == "precomputed":
            require(((self.support_ >= 0) & (self.support_ < width)).all(), "a support vector is no row")
        elif sparse.issparse(self.support_vectors_):
            is_named = isinstance(self.kernel, str)
            require(is_named and self.support_vectors_.shape == (count, width), "the rows have another shape")
        else:
            require_array(self.support_vectors_, np.float64, count, width)
        if self.kernel == "linear":
            require_array(self.coef_, np.float64, machines, width)
        for part in (self.probA_, self.probB_) if classes > 1 else ():
            require_array(part, np.float64, machines * (self.probability is True))
        self._machines = Once()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


class SVR(RegressorMixin, _Machine):  # type: ignore[misc]
    """Support vector regression, with the parameters and attributes of scikit-learn's.

    See `SVC` for `gamma`.
    """

    family = SupportVectorMachines()
    rules: ClassVar[dict[str, Rule]] = {**_RULES, "epsilon": rules.number()}

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Floats:
        return self._respond(X, lambda scores: scores[..., 0])


def _has_probabilities(model: SVC) -> bool:
    if model.probability is not True:
        raise AttributeError("predict_proba is not available unless probability=True")
    return True


class SVC(LogProbabilities, ClassifierMixin, _Machine):  # type: ignore[misc]
    """A support vector classifier, with the parameters and attributes of scikit-learn's.

    `gamma="scale"` is one over the sum of the columns' variances, and `gamma_` holds the value used.
    `probability=True` calibrates the scores on rows held out from extra fits, with no random draw.
    `cache_size` is the most megabytes of kernel rows that one thread keeps.
    """

    family = SupportVectorMachines()
    rules: ClassVar[dict[str, Rule]] = {
        **_RULES,
        "probability": rules.one_of("deprecated") | rules.instance(bool, "True or False"),
        "class_weight": rules.CLASS_WEIGHT,
        "decision_function_shape": rules.one_of("ovr", "ovo"),
        "break_ties": rules.BOOLEAN,
        "random_state": rules.SEED,
    }
    classes_: Array

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _classify(self, X: Any, response: Response) -> Array:
        def respond(scores: Floats) -> Array:
            if response == "predict_proba" and not len(self.probA_):
                raise NotFittedError("This model was fitted without probability=True. Fit it again.")
            sigmoids = -np.array([self.probA_, self.probB_]).T[None]
            return classify(scores, len(self.classes_), sigmoids, self, response)

        return self._respond(X, respond)

    def predict(self, X: Any) -> Array:
        positions = self._classify(X, "predict")
        return self.classes_[positions]

    def decision_function(self, X: Any) -> Floats:
        return self._classify(X, "decision_function")

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self._classify(X, "predict_proba")
