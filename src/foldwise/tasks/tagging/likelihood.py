"""The negative log likelihood of tagged sentences, as an objective for the Newton solver."""

import math

import numpy as np

from foldwise.core.arrays import Floats, Rows
from foldwise.core.threads import each, slices
from foldwise.tasks.tagging.lattice import Pairs, expected_counts
from foldwise.tasks.tagging.sentences import Sentences

STEPS_PER_ROUND = 10
_WORDS_PER_PART = 5000
_MOST_PARTS = 16
"""Each part has a gradient of its own."""


def parts_of(sentences: Sentences) -> list[slice]:
    """Runs of sentences for threads to share."""
    count, words = len(sentences.first_word) - 1, int(sentences.first_word[-1])
    if words <= _WORDS_PER_PART:
        return [slice(0, count)]
    return slices(count, math.ceil(count / min(math.ceil(words / _WORDS_PER_PART), _MOST_PARTS)))


class Likelihood:
    """sum(log Z) - weights . counts. A point holds the weights of `pairs`, then the transitions by row."""

    exact, shifts = False, 1

    def __init__(self, sentences: Sentences, tags: Rows, all_pairs: bool) -> None:
        self.sentences, self.n_tags = sentences, int(tags.max()) + 1
        n_features = int(sentences.features.max(initial=-1)) + 1
        keys = sentences.features * self.n_tags + np.repeat(tags, np.diff(sentences.first_feature))
        if all_pairs:
            keys, of_pairs = np.arange(size := n_features * self.n_tags), np.bincount(keys, minlength=size)
        else:
            keys, of_pairs = np.unique(keys, return_counts=True)
        self.pairs = Pairs(np.searchsorted(keys, np.arange(n_features + 1) * self.n_tags), keys % self.n_tags)
        links = np.delete(tags[:-1] * self.n_tags + tags[1:], sentences.first_word[1:-1] - 1)
        self.counts = np.concatenate([of_pairs, np.bincount(links, minlength=self.n_tags**2)], dtype=float)
        self._parts, self._n_links = parts_of(sentences), len(links)

    def split(self, point: Floats) -> tuple[Floats, Floats]:
        """The weights of the pairs, and the matrix of transitions."""
        return point[: len(self.pairs.tags)], point[len(self.pairs.tags) :].reshape(self.n_tags, self.n_tags)

    def evaluate(self, points: Floats, which: Rows) -> tuple[Floats, Floats]:
        weights, transitions = self.split(points[0])
        factors = np.exp(transitions - transitions.max())
        text, chain = tuple(self.sentences), (*self.pairs, weights, factors)
        found = each(lambda part: expected_counts(text, part.start, part.stop, chain), self._parts)
        value = self._n_links * transitions.max() - points[0] @ self.counts
        gradient = -self.counts
        for_pairs, for_links = self.split(gradient)
        for log_sum, of_pairs, of_links in found:
            if not np.isfinite(log_sum + of_links.sum()):
                # A trial step so long that every path underflows. The line search cuts it back.
                return np.array([1e300]), np.zeros_like(points)
            value += log_sum
            for_pairs += of_pairs
            for_links += of_links.reshape(self.n_tags, -1)[:, : self.n_tags] * factors
        return np.array([value]), gradient[None]

    def curvature(self, points: Floats, which: Rows) -> Floats:
        """Frequent features overlap so much that the Hessian's own diagonal is a worse guide than none."""
        return np.asarray(0.3 * np.cbrt(self.counts))[None, None]

    def steps_per_curvature(self, problems: int) -> int:
        return STEPS_PER_ROUND
