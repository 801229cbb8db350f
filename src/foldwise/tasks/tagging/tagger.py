"""A linear-chain conditional random field as an estimator."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.part import Configured
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import each, working
from foldwise.solvers.newton import minimize
from foldwise.stats import sequences
from foldwise.tasks.tagging.lattice import fill_best_tags, fill_marginals
from foldwise.tasks.tagging.likelihood import STEPS_PER_ROUND, Likelihood, parts_of
from foldwise.tasks.tagging.sentences import Sentences, in_vocabulary, numbered_tags, with_vocabulary


class SequenceTagger(Configured):
    """Gives each word of a sentence a tag, by a linear-chain conditional random field.

    X is a list of sentences, a sentence a list of words, and a word a list of feature strings. y has a list
    of tags for each sentence. `fit` minimizes -sum(log P(tags | sentence)) + alpha |weights|^2, so `alpha` is
    CRFsuite's `c2`. Every two tags have a transition weight. A feature has a weight for each tag that it was
    seen with, or with `all_pairs` for every tag. Training stops when a step promises to gain under tol^2 of
    the objective, or after about `max_iter` steps.
    """

    sequence_metric: ClassVar[str] = "token_accuracy"
    rules: ClassVar[dict[str, Rule]] = {
        "alpha": rules.POSITIVE,
        "all_pairs": rules.BOOLEAN,
        "tol": rules.number(),
        "max_iter": rules.whole(1),
        "n_jobs": rules.JOBS,
    }

    classes_: Array
    vocabulary_: dict[str, int]
    transitions_: Floats
    """[i, j] is the weight of classes_[j] coming after classes_[i]."""
    first_pair_: Rows
    """Feature f has the run first_pair_[f]:first_pair_[f + 1] of `pair_tags_` and `pair_weights_`."""
    pair_tags_: Rows
    pair_weights_: Floats
    objective_: float

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        all_pairs: bool = False,
        tol: float = 3e-4,
        max_iter: int = 2000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        self.check_parameters()
        sentences, vocabulary = with_vocabulary(X)
        tags, classes = numbered_tags(y, sentences)
        likelihood = Likelihood(sentences, tags, self.all_pairs)
        start = np.zeros((1, len(likelihood.counts)))
        rounds = -(-self.max_iter // STEPS_PER_ROUND)
        with working(self.n_jobs):
            solution = minimize(likelihood, start, start + 2 * self.alpha, self.tol, rounds)
            [point] = solution.points
            [loss], _ = likelihood.evaluate(solution.points, np.arange(1))
            self.objective_ = float(loss + self.alpha * (point @ point))
        if not solution.converged[0]:
            message = "SequenceTagger did not converge. Raise max_iter or alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.classes_, self.vocabulary_ = classes, vocabulary
        self.first_pair_, self.pair_tags_ = likelihood.pairs
        self.pair_weights_, self.transitions_ = likelihood.split(point)
        return self

    def predict(self, X: Any) -> list[list[Any]]:
        """The likeliest tagging of each sentence as a whole. Features that `fit` did not see are ignored."""
        sentences = self._sentences(X)
        tags = np.empty(sentences.first_word[-1], np.intp)
        self._fill(fill_best_tags, sentences, self.transitions_, tags)
        return sentences.split(self.classes_.take(tags).tolist())

    def predict_marginals(self, X: Any) -> list[Floats]:
        """For each sentence, (words, classes_): each word's chance of each tag, given the whole sentence."""
        sentences = self._sentences(X)
        chances = np.empty((sentences.first_word[-1], len(self.classes_)))
        factors = np.exp(self.transitions_ - self.transitions_.max())
        self._fill(fill_marginals, sentences, factors, chances)
        return sentences.split(chances)

    def score(self, X: Any, y: Any) -> float:
        """The share of words that `predict` tags correctly."""
        return sequences.score(self.sequence_metric, y, self.predict(X))

    def weights(self, feature: str) -> dict[Any, float]:
        """What a feature adds to the score of each tag that it has a weight for."""
        check_is_fitted(self)
        if (number := self.vocabulary_.get(feature)) is None:
            return {}
        run = slice(*self.first_pair_[number : number + 2])
        tags = self.classes_[self.pair_tags_[run]]
        return dict(zip(tags.tolist(), self.pair_weights_[run].tolist(), strict=True))

    def _sentences(self, X: Any) -> Sentences:
        if "vocabulary_" not in vars(self):
            check_is_fitted(self)
        return in_vocabulary(X, self.vocabulary_)

    def _fill(self, kernel: Callable[..., None], sentences: Sentences, matrix: Floats, out: Array) -> None:
        text = tuple(sentences)
        chain = (self.first_pair_, self.pair_tags_, self.pair_weights_, matrix)
        if len(parts := parts_of(sentences)) == 1:
            # Entering `working` costs more than tagging a sentence does.
            kernel(text, 0, parts[0].stop, chain, out)
            return
        with working(self.n_jobs):
            each(lambda part: kernel(text, part.start, part.stop, chain, out), parts)

    def check_fitted_state(self) -> None:
        tags = len(self.classes_)
        features = len(self.vocabulary_)
        pairs = len(self.pair_tags_)
        require(
            isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1 and tags, "there are no tags"
        )
        require(
            type(self.vocabulary_) is dict and list(self.vocabulary_.values()) == list(range(features)),
            "the features are not numbered in order",
        )
        require_array(self.transitions_, np.float64, tags, tags)
        require_array(self.first_pair_, np.intp, features + 1)
        require_array(self.pair_tags_, np.intp, pairs)
        require_array(self.pair_weights_, np.float64, pairs)
        require(
            ((self.first_pair_ >= 0) & (self.first_pair_ <= pairs)).all()
            and ((self.pair_tags_ >= 0) & (self.pair_tags_ < tags)).all(),
            "a feature's weights are out of range",
        )
        require(
            np.isfinite(self.pair_weights_).all() and np.isfinite(self.transitions_).all(),
            "a weight is not finite",
        )
