"""Random forests as scikit-learn estimators."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.family import Response
from foldwise.core.learner import Learner, LogProbabilities
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import each, working
from foldwise.learners.ensembles.ensemble import Ensemble
from foldwise.learners.forests.family import Forests, outcomes
from foldwise.learners.forests.members import tree_of
from foldwise.learners.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor

_OF_A_TREE = (
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "min_impurity_decrease",
    "max_leaf_nodes",
    "ccp_alpha",
    "criterion",
)
_RULES = {
    "n_estimators": rules.whole(1),
    "bootstrap": rules.BOOLEAN,
    "oob_score": rules.BOOLEAN | Rule(callable, "a function of (y_true, y_pred)"),
    "n_jobs": rules.JOBS,
    "random_state": rules.SEED,
    "verbose": rules.VERBOSE,
    "warm_start": rules.BOOLEAN,
    "max_samples": rules.NONE | rules.POSITIVE,
    **dict.fromkeys(["monotonic_cst", "categorical_features"], rules.only(None)),
    "splitter": rules.one_of("best", "random"),
}


class _Forest(Learner):
    tree_kind: ClassVar[Any]
    trees_: Ensemble
    node_facts_: Floats
    """Each node's rows, weight and impurity."""

    def _respond(self, X: Any, response: Response) -> Array:
        rows = self._rows(X)
        with working(self.n_jobs):
            [sums] = self.trees_.sums(rows, None, [0, len(self.trees_)])
        return outcomes(self.with_values(n_estimators=len(self.trees_)), self.trees_, sums, response)

    def apply(self, X: Any) -> Rows:
        """The leaf that each row reaches in each tree."""
        rows = self._rows(X)
        return np.transpose(
            each(
                lambda tree: self.trees_.leaves(tree, rows, np.arange(rows.shape[0])), range(len(self.trees_))
            )
        )

    def decision_path(self, X: Any) -> tuple[Any, Rows]:
        """The trees' decision paths side by side, and the column at which each starts."""
        rows = self._rows(X)
        paths = [tree.decision_path(rows) for tree in self.estimators_]
        return sparse.hstack(paths, format="csr"), self.trees_.starts.copy()

    @property
    def estimators_(self) -> list[Any]:
        """The trees, made afresh as estimators."""
        check_is_fitted(self)
        found = {
            name: value
            for name, value in vars(self).items()
            if name in ("n_features_in_", "n_outputs_", "n_classes_", "classes_")
        }
        blank = self.tree_kind(**{name: getattr(self, name) for name in _OF_A_TREE})
        classifies = "classes_" in found
        trees = [
            tree_of(self.trees_, self.node_facts_, at, self.n_features_in_, classifies)
            for at in range(len(self.trees_))
        ]
        for tree in trees:
            tree.check()
        return [blank.with_values(tree_=tree, **found) for tree in trees]

    @property
    def feature_importances_(self) -> Floats:
        """The mean of the trees' shares of the fall in impurity."""
        totals: Floats = np.sum([tree.feature_importances_ for tree in self.estimators_], axis=0)
        return totals / (totals.sum() or 1.0)

    def check_fitted_state(self) -> None:
        self.trees_.check_for(self.n_features_in_)
        require_array(self.node_facts_, np.float64, len(self.trees_.value), 3)
        outputs = len(self.classes_) if isinstance(self, ClassifierMixin) else self.n_outputs_
        require(self.trees_.value.shape[1] == outputs, "the trees are for other outputs")


class RandomForestRegressor(RegressorMixin, _Forest):  # type: ignore[misc]
    """A random forest, with the parameters and attributes of scikit-learn's.

    A node of over 20 rows tries up to 256 cuts of a column, spread over the ranks that it spans. With
    `splitter="random"` it tries one at random, as extremely randomized trees do.
    """

    family, tree_kind = Forests(), DecisionTreeRegressor
    rules: ClassVar[dict[str, Rule]] = {
        **_RULES,
        **{name: DecisionTreeRegressor.rules[name] for name in _OF_A_TREE},
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: None = None,
        splitter: str = "best",
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Floats:
        return self._respond(X, "predict")


class RandomForestClassifier(LogProbabilities, ClassifierMixin, _Forest):  # type: ignore[misc]
    """As `RandomForestRegressor`, for classes.

    `smoothing` adds that many imaginary trees that predict the classes' shares, so that no probability is
    zero.
    """

    family, tree_kind = Forests(), DecisionTreeClassifier
    rules: ClassVar[dict[str, Rule]] = {
        **_RULES,
        **{name: DecisionTreeClassifier.rules[name] for name in (*_OF_A_TREE, "smoothing")},
        "class_weight": rules.CLASS_WEIGHT | rules.one_of("balanced_subsample"),
    }
    classes_: Array

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
        categorical_features: None = None,
        splitter: str = "best",
        class_weight: Any = None,
        smoothing: float = 0.0,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Array:
        positions = self._respond(X, "predict")
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> Floats:
        return self._respond(X, "predict_proba")
