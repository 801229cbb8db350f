"""A classifier of several labels as an estimator."""

from typing import Any, ClassVar

from sklearn.base import ClassifierMixin, is_classifier
from sklearn.utils.metaestimators import available_if

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats
from foldwise.core.learner import Learner
from foldwise.core.required import require
from foldwise.core.rules import Rule
from foldwise.learners.logistic.estimator import LogisticRegression
from foldwise.tasks.labels.family import Labels, respond_with


class MultiLabelClassifier(ClassifierMixin, Learner):  # type: ignore[misc]
    """A copy of one of foldwise's classifiers for each column of y, which holds 0 and 1.

    The default is logistic regression. If `chained`, each also sees the labels before its own: the true ones
    in training and the predicted ones after, so that whole sets of labels come out right more often.
    `estimators_` holds the fitted copies.
    """

    family = Labels()
    rules: ClassVar[dict[str, Rule]] = {
        "estimator": rules.NONE
        | Rule(lambda one: isinstance(one, Learner) and is_classifier(one), "a foldwise classifier"),
        "chained": rules.BOOLEAN,
    }

    def __init__(self, estimator: Any = None, *, chained: bool = False) -> None:
        self._keep(locals())

    @property
    def classifier(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def check_parameters(self) -> None:
        super().check_parameters()
        self.classifier.check_parameters()

    def predict(self, X: Any) -> Array:
        X = self._rows(X)
        return respond_with(self.estimators_, self.chained, X, "predict")

    @available_if(lambda self: hasattr(self.classifier, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Rows x labels. In a chain, each is given the labels predicted before it."""
        X = self._rows(X)
        return respond_with(self.estimators_, self.chained, X, "predict_proba")

    def check_fitted_state(self) -> None:
        require(
            all(set(one.classes_.tolist()) <= {0, 1} for one in self.estimators_), "a label is not 0 or 1"
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label, tags.classifier_tags.multi_class = True, False
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        return tags
