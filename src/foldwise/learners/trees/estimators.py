"""Decision trees as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import tree as twins
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.categories import number_for
from foldwise.core.family import Response
from foldwise.core.learner import Learner, LogProbabilities
from foldwise.core.required import require
from foldwise.core.rules import Rule
from foldwise.learners.trees.dependence import partial_dependence
from foldwise.learners.trees.family import Trees, node_outcomes
from foldwise.learners.trees.pruning import weakest_links
from foldwise.learners.trees.text import Levels, as_text
from foldwise.learners.trees.tree import Tree

_RULES = {
    "splitter": rules.only("best"),
    "max_depth": rules.NONE | rules.whole(1),
    "min_samples_split": rules.whole(2) | rules.FRACTION,
    "min_samples_leaf": rules.whole(1) | rules.FRACTION,
    "min_weight_fraction_leaf": rules.number(0, 0.5),
    "max_features": rules.one_of(None, "sqrt", "log2") | rules.whole(1) | rules.FRACTION,
    "random_state": rules.SEED,
    "max_leaf_nodes": rules.NONE | rules.whole(2),
    "min_impurity_decrease": rules.number(),
    "ccp_alpha": rules.number(),
    "monotonic_cst": rules.only(None),
    "categorical_features": rules.one_of(None, "from_dtype") | rules.SEQUENCE,
}


class _DecisionTree(Learner):
    tree_: Tree

    def apply(self, X: Any) -> Rows:
        """The leaf that each row reaches."""
        rows = self._rows(X)
        return self.tree_.apply(rows)

    def _predict(self, X: Any, response: Response) -> Array:
        leaves, smoothing = self.apply(X), getattr(self, "smoothing", None)
        if len(leaves) < self.tree_.node_count:
            return node_outcomes(self.tree_, smoothing, response, leaves)
        return node_outcomes(self.tree_, smoothing, response).take(leaves, axis=0)

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix that marks the nodes that each row passes."""
        nodes = self.apply(X)
        shape, rows, steps = (len(nodes), self.tree_.node_count), np.arange(len(nodes)), []
        while len(nodes):
            steps.append((rows, nodes))
            rows, nodes = rows[nodes > 0], self.tree_.parents[nodes[nodes > 0]]
        cells = np.concatenate(steps, axis=1)
        return sparse.csr_matrix((np.ones(cells.shape[1], np.intp), tuple(cells)), shape=shape)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total fall in impurity."""
        check_is_fitted(self)
        tree = self.tree_
        totals = np.bincount(np.maximum(tree.feature, 0), tree.falls, tree.n_features)
        return totals / (totals.sum() or 1.0)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """`ccp_alphas` at which the pruned tree changes, and its leaves' total `impurities` at each."""
        alphas, impurities = weakest_links(self.with_values(ccp_alpha=0.0).fit(X, y, sample_weight).tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def export_text(
        self,
        feature_names: Sequence[str] | None = None,
        *,
        categories: Mapping[str, Sequence[str]] | None = None,
        max_depth: int | None = None,
    ) -> str:
        """The tree as nested rules, with each node's rows in brackets.

        `categories` maps a column's name to the names of its codes. Missing values follow the larger side,
        except where a line says "or missing".
        """
        check_is_fitted(self)
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        levels: dict[str, Levels] = {
            feature_names[at]: {number_for(label): label for label in labels}
            for at, labels in vars(self).get("labels_", {}).items()
        }
        return as_text(
            self.tree_, feature_names, {**levels, **(categories or {})}, self._outcome_text, max_depth
        )

    def _outcome_text(self, node: int) -> str:
        return ", ".join(f"{value:.6g}" for value in self.tree_.value[node, :, 0])

    def check_fitted_state(self) -> None:
        self.tree_.check()
        require(self.tree_.n_features == self.n_features_in_ > 0, "the tree is for other columns")
        require(
            self.tree_.value.shape[2] == len(getattr(self, "classes_", [0])), "the tree is for other classes"
        )


class DecisionTreeRegressor(RegressorMixin, _DecisionTree):  # type: ignore[misc]
    """A regression tree with exact splits in float64, with the parameters of scikit-learn's.

    Equal splits go to the first column and the lowest threshold, so `random_state` matters only with
    `max_features`. `categorical_features` (numbers, names or a mask) marks columns of category codes, which
    are split into two subsets. So are a frame's columns of words, and with "from_dtype" all its categories.
    """

    family = Trees()
    rules: ClassVar[dict[str, Rule]] = {**_RULES, "criterion": rules.only("squared_error", "friedman_mse")}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Floats:
        return self._predict(X, "predict")

    def _compute_partial_dependence_recursion(self, grid: Any, features: Any) -> Floats:
        """What scikit-learn's `partial_dependence` calls on a regression tree."""
        return partial_dependence(self.tree_, np.asarray(grid, float), list(features))


class DecisionTreeClassifier(LogProbabilities, ClassifierMixin, _DecisionTree):  # type: ignore[misc]
    """A classification tree. See `DecisionTreeRegressor` for ties and `categorical_features`.

    `smoothing` adds that much imaginary weight to each leaf, shared among the classes as the training rows
    are, so that no probability is zero.
    """

    family = Trees()
    rules: ClassVar[dict[str, Rule]] = {
        **_RULES,
        "criterion": rules.one_of("gini", "entropy", "log_loss"),
        "class_weight": rules.CLASS_WEIGHT,
        "smoothing": rules.number(),
    }
    classes_: Array

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        categorical_features: Any = None,
        smoothing: float = 0.0,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Array:
        positions = self._predict(X, "predict")
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X, "predict_proba")

    def _outcome_text(self, node: int) -> str:
        shares = node_outcomes(self.tree_, self.smoothing, "predict_proba", np.array([node]))[0]
        return f"{self.classes_[shares.argmax()]} ({shares.max():.0%})"


# scikit-learn's `plot_tree` and `export_text` ask for its own classes, and then read only `tree_`.
twins.DecisionTreeClassifier.register(DecisionTreeClassifier)
twins.DecisionTreeRegressor.register(DecisionTreeRegressor)
