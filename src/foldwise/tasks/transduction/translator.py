"""From one sequence of tokens to another, by an attention network and beam search."""

import math
import time
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from foldwise.core.arrays import Rows
from foldwise.core.errors import InputError
from foldwise.core.required import require
from foldwise.core.rules import Rule, whole
from foldwise.tasks.transduction import subwords
from foldwise.tasks.transduction.schedule import batches
from foldwise.tasks.transduction.tokens import RESERVED, Vocabulary, checked_sequences, distinct, targets_for
from foldwise.tasks.transduction.transducer import AUTO, TRAINING_RULES, Transducer

if TYPE_CHECKING:
    from torch import Tensor

    from foldwise.tasks.transduction.networks.attention import Attender
    from foldwise.tasks.transduction.networks.layers import Noise

_USUAL_MERGES = 2000
_LONGEST = 5000
_SEARCH_ROOM = 10_000


class Translator(Transducer):
    """Learns to rewrite strings or token lists from pairs. It can copy from its input.

    Strings of several words are cut into subwords by up to `n_merges` merges, and others into characters.
    Training ends after `max_epochs` or `max_seconds`, and the learning rate falls to zero as it does.
    """

    sequence_metric = "edit_rate"
    rules: ClassVar[dict[str, Rule]] = {"beam_size": whole(1), "n_merges": AUTO | whole(0), **TRAINING_RULES}
    merges_: list[subwords.Pair]

    def __init__(
        self,
        *,
        beam_size: int = 4,
        n_merges: int | str = "auto",
        width: int | str = "auto",
        dropout: float = 0.1,
        learning_rate: float = 0.01,
        batch_size: int | str = "auto",
        max_epochs: int | None = None,
        max_seconds: float | None = None,
        progress: bool | None = None,
        n_jobs: int | None = 1,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """X and y are each a list of strings, or a list of token lists."""
        started = time.monotonic()
        self.check_parameters()
        X = checked_sequences(X, "X")
        y = targets_for(X, y)
        self._forget()
        self.takes_strings_ = isinstance(X[0], str)
        self.gives_strings_ = isinstance(y[0], str)
        self.merges_ = self._merges([side for side in (X, y) if isinstance(side[0], str)])
        X, y = self._tokenized(X, "X"), self._tokenized(y, "y")
        self.tokens_, self.n_written_ = distinct(y + X), len(distinct(y))
        self.copies_ = self.takes_strings_ == self.gives_strings_ and any(
            not set(source).isdisjoint(target) for source, target in zip(X, y, strict=True)
        )
        vocabulary = Vocabulary(self.tokens_)
        sources, targets = vocabulary.encode(X), vocabulary.encode(y)
        read, written = (np.array([len(one) + 1 for one in side]) for side in (sources, targets))
        self.growth_ = float(1.5 * written.sum() / read.sum())
        self.slack_ = max(2, math.ceil((written - self.growth_ * read).max()))
        self.width_ = (128 if written.sum() > 50_000 else 64) if self.width == "auto" else int(self.width)

        def loss(network: Attender, rows: Rows, noise: Noise) -> Tensor:
            return network.loss([sources[row] for row in rows], [targets[row] for row in rows], noise)

        self._train(loss, np.maximum(read, written), started)
        return self

    def predict(self, X: Any) -> list[Any]:
        """One string or token list for each example, in the form that y had."""
        from foldwise.tasks.transduction.networks.training import own_threads

        check_is_fitted(self)
        self.check_parameters()
        X = checked_sequences(X, "X")
        if X and isinstance(X[0], str) != self.takes_strings_:
            form = "strings" if self.takes_strings_ else "token lists"
            raise InputError(f"This Translator was fitted on {form}. Give X as a list of {form}.")
        vocabulary = Vocabulary(self.tokens_)
        sources = vocabulary.encode(self._tokenized(X, "X"))
        lengths = np.array([len(source) + 1 for source in sources])
        limits = np.minimum(self.growth_ * lengths + self.slack_, _LONGEST).astype(int)
        found: dict[int, list[int]] = {}
        with own_threads(self.n_jobs):
            network = self._network().holding(self.weights_)
            for rows in batches(np.maximum(lengths, 10), _SEARCH_ROOM / self.beam_size):
                best = network.translate(
                    [sources[row] for row in rows], limits[rows].tolist(), self.beam_size
                )
                found.update(zip(rows.tolist(), best, strict=True))
        written = vocabulary.decode(found[row] for row in range(len(X)))
        if not self.gives_strings_:
            return written
        return list(map(subwords.join if self.merges_ else "".join, written))

    def check_fitted_state(self) -> None:
        require(all(type(one) is bool for one in (self.takes_strings_, self.copies_)), "a flag is not one")
        require(
            type(self.n_written_) is int and 0 < self.n_written_ <= len(self.tokens_), "tokens are missing"
        )
        require(type(self.growth_) is float and 0 < self.growth_ < math.inf, "the growth is not one")
        require(type(self.slack_) is int and 0 <= self.slack_ <= _LONGEST + 1, "the slack is not one")
        require(
            type(self.merges_) is list
            and all(type(pair) is tuple and list(map(type, pair)) == [str, str] for pair in self.merges_),
            "a merge is not one",
        )
        super().check_fitted_state()

    def _merges(self, sides: list[list[str]]) -> list[subwords.Pair]:
        texts, most = [text for side in sides for text in side], self.n_merges
        if most == "auto":
            most = _USUAL_MERGES if sum(len(text.split()) for text in texts) > 3 * len(texts) else 0
        return subwords.learn_merges(texts, most) if most else []

    def _tokenized(self, side: list[Any], name: str) -> list[Any]:
        if self.merges_ and side and isinstance(side[0], str):
            side = subwords.cut(side, self.merges_)
        for row, tokens in enumerate(side):
            if len(tokens) > _LONGEST:
                raise InputError(
                    f"{name}[{row}] has {len(tokens):,} tokens, and a Translator takes at most {_LONGEST:,}. "
                    "Cut long texts into sentences."
                )
        return side

    def _network(self) -> Attender:
        from foldwise.tasks.transduction.networks.attention import Attender

        return Attender(len(self.tokens_) + RESERVED, self.n_written_ + RESERVED, self.width_, self.copies_)
