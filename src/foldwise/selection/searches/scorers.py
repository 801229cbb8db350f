"""scikit-learn's `scoring`, applied to a whole path at once wherever the result is the same."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, make_scorer
from sklearn.utils import get_tags

from foldwise.core.arrays import Floats
from foldwise.core.errors import ParameterError
from foldwise.core.fitting import parameters_of
from foldwise.core.learner import Learner
from foldwise.selection.running.tasks import Trial
from foldwise.selection.sample import Sample, take
from foldwise.selection.truth import Truth
from foldwise.stats.metric import Metric
from foldwise.stats.metrics import AUC_OF_DECISIONS, find_metric

SOLE = "score"
"""The name of a score when there is only one."""
_OUR_NAMES = {
    "regression": {
        "r2": "r2",
        "neg_mean_squared_error": "mse",
        "neg_root_mean_squared_error": "rmse",
        "neg_mean_absolute_error": "mae",
    },
    "classification": {
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced_accuracy",
        "neg_log_loss": "log_loss",
        "neg_brier_score": "brier",
        "roc_auc": "auc",
        "f1": "f1",
    },
}
_MADE_BY_SKLEARN = type(make_scorer(max))


def named_scorings(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, Mapping) and scoring:
        return dict(scoring)
    if isinstance(scoring, (list, tuple, set, Mapping)):
        if (
            not scoring
            or not all(isinstance(name, str) for name in scoring)
            or len(set(scoring)) < len(scoring)
        ):
            raise ParameterError(
                f"A list of scorings must hold distinct names; use a dict for functions. Got {scoring!r}."
            )
        return {name: name for name in scoring}
    return {SOLE: scoring}


def our_metric(scoring: Any, learner: Any, truth: Truth | None) -> Metric | None:
    """The metric of ours that gives a scoring's numbers for this learner, if there is one."""
    if truth is None or truth.y.ndim > 1:
        return None
    if scoring is None:
        defaults = {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}
        scoring = defaults.get(getattr(type(learner), "score", None))
    name = _OUR_NAMES.get(truth.task, {}).get(scoring) if isinstance(scoring, str) else None
    classes = [] if truth.classes is None else truth.classes.tolist()
    if (
        name is None
        or (name == "auc" and len(classes) != 2)
        or (name in ("f1", "brier") and classes != [0, 1])
    ):
        return None
    if name == "auc" and hasattr(learner, "decision_function"):
        return AUC_OF_DECISIONS
    return find_metric(name, truth.task)


def as_score(metric: Metric, risks: Floats) -> Floats:
    return np.asarray(metric.value(risks) * (1 if metric.greater_is_better else -1))


class _Replay:
    """Stands in for one fitted candidate before a scorer that only asks for its predictions."""

    def __init__(self, trial: Trial, index: int) -> None:
        self.learner, self.classes_ = trial.blueprints[index].learner, trial.path.data.classes
        for response in ("predict", "predict_proba", "decision_function"):
            if hasattr(self.learner, response):
                method = partial(self._respond, trial, index, response)
                vars(method)["__name__"] = response
                setattr(self, response, method)

    def _respond(self, trial: Trial, index: int, response: Any, X: Any) -> Any:
        predicted = trial.responses(response)[index]
        return self.classes_[predicted] if response == "predict" and self.classes_ is not None else predicted

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.learner)


def _can_replay(trial: Trial) -> bool:
    learner = trial.blueprints[0].learner
    has_classes = trial.path.data.classes is not None
    return isinstance(learner, Learner) and (has_classes or not isinstance(learner, ClassifierMixin))


@dataclass(frozen=True)
class Scorers:
    """A judge that returns {name: a score for each candidate}."""

    scorings: Mapping[str, Any]
    scorers: Mapping[str, Callable[..., Any]]
    weighted: frozenset[str]
    sample: Sample
    truth: Truth | None
    error_score: Any

    @classmethod
    def of(
        cls, scoring: Any, estimator: Any, sample: Sample, truth: Truth | None, error_score: Any
    ) -> Scorers:
        scorings = named_scorings(scoring)
        scorers = {name: check_scoring(estimator, one) for name, one in scorings.items()}
        weighted = frozenset(
            name for name in scorers if sample.weight is not None and _takes_weights(scorers[name])
        )
        if sample.weight is not None and (plain := scorers.keys() - weighted):
            warnings.warn(
                f"The scoring {', '.join(sorted(plain))} takes no sample_weight, so it is not weighted.",
                stacklevel=4,
            )
        return cls(scorings, scorers, weighted, sample, truth, error_score)

    def __call__(self, trial: Trial) -> dict[str, Floats]:
        scores: dict[str, Floats] = {}
        for name, scoring in self.scorings.items():
            metric = our_metric(scoring, trial.blueprints[0].learner, self.truth)
            if metric and self.truth and hasattr(trial.blueprints[0].learner, metric.response):
                predicted = self.truth.predictions(metric, trial)
                scores[name] = as_score(metric, self.truth.risks(metric, trial.rows, predicted))
                # Rows that leave a metric undefined get whatever scikit-learn's convention is.
                if np.isfinite(scores[name]).all():
                    continue
            scores |= self._one_by_one(name, trial)
        return scores

    def _one_by_one(self, name: str, trial: Trial) -> dict[str, Floats]:
        scorer, y = self.scorers[name], take(self.sample.y, trial.rows)
        replays = type(scorer) is _MADE_BY_SKLEARN and _can_replay(trial)
        arguments = (trial.raw_rows(),) if y is None else (trial.raw_rows(), y)
        weight = {"sample_weight": take(self.sample.weight, trial.rows)} if name in self.weighted else {}
        found = []
        for index in range(len(trial.blueprints)):
            try:
                score = scorer(_Replay(trial, index) if replays else trial.model(index), *arguments, **weight)
            except Exception as error:
                if self.error_score == "raise":
                    raise
                warnings.warn(
                    f"Scoring failed, so the score is {self.error_score}. {type(error).__name__}: {error}",
                    stacklevel=1,
                )
                score = {}
            found.append(score if isinstance(score, dict) else {name: score})
        names = dict.fromkeys(key for scores in found for key in scores)
        return {key: _numbers([scores.get(key, self.error_score) for scores in found]) for key in names}


def _numbers(scores: Sequence[Any]) -> Floats:
    if not all(isinstance(score, Real) or getattr(score, "size", 0) == 1 for score in scores):
        raise ParameterError(f"scoring must return a number, got {scores[0]!r} instead.")
    return np.array(scores, float).reshape(-1)


def _takes_weights(scorer: Any) -> bool:
    asked = getattr(scorer, "_accept_sample_weight", None)
    return bool(asked()) if asked else "sample_weight" in parameters_of(scorer)
