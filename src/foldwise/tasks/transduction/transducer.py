"""What the transcriber and the translator share: their training settings, their score and their weights."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from foldwise.core.arrays import Array, Rows
from foldwise.core.part import Configured
from foldwise.core.progress import Progress
from foldwise.core.required import require
from foldwise.core.rules import BELOW_ONE, BOOLEAN, JOBS, NONE, POSITIVE, SEED, Rule, one_of, whole
from foldwise.stats.sequences import score
from foldwise.tasks.transduction.schedule import Schedule
from foldwise.tasks.transduction.tokens import Token

if TYPE_CHECKING:
    from torch import Tensor

    from foldwise.tasks.transduction.networks.layers import Network, Noise

AUTO = one_of("auto")
TRAINING_RULES = {
    "width": AUTO | Rule(lambda value: whole(2).accepts(value) and value % 2 == 0, "an even int from 2 up"),
    "dropout": BELOW_ONE,
    "learning_rate": POSITIVE,
    "batch_size": AUTO | whole(1),
    "max_epochs": NONE | whole(1),
    "max_seconds": NONE | POSITIVE,
    "progress": NONE | BOOLEAN,
    "n_jobs": JOBS,
    "random_state": SEED,
}
_USUAL_EPOCHS, _FEWEST_STEPS = 10, 600
_BATCH_ROOM = 1280


def _usual_batch_size(lengths: Array) -> int:
    """Small enough for many steps, on small data and on long examples."""
    return int(min(np.clip(len(lengths) // 50, 16, 128), max(8, _BATCH_ROOM / lengths.mean())))


class Transducer(Configured):
    """A network from sequences to sequences. Between calls it is only its weights, as NumPy arrays."""

    sequence_metric: ClassVar[str]
    tokens_: list[Token]
    gives_strings_: bool
    width_: int
    weights_: dict[str, Array]
    loss_curve_: list[float]

    def predict(self, X: Any) -> list[Any]:
        raise NotImplementedError

    def score(self, X: Any, y: Any) -> float:
        """One less the edit rate, since scikit-learn takes a higher score for a better one."""
        return 1 - score("edit_rate", y, self.predict(X))

    def check_fitted_state(self) -> None:
        """Raise ValueError unless the fitted attributes, read from a file, are safe to predict with."""
        require(
            type(self.tokens_) is list and set(map(type, self.tokens_)) <= {str, int}, "a token is not one"
        )
        require(type(self.gives_strings_) is bool, "a flag is not one")
        require(len(set(self.tokens_)) == len(self.tokens_) > 0, "tokens are repeated or absent")
        require(
            type(self.width_) is int and self.width_ >= 2 and self.width_ % 2 == 0, "the width is not one"
        )
        require(type(self.weights_) is dict, "the weights have no names")
        self._network().check(self.weights_)

    def _network(self) -> Network:
        """The layers that the fitted attributes call for, with no weights yet."""
        raise NotImplementedError

    def _train(self, loss: Callable[[Any, Rows, Noise], Tensor], lengths: Array, started: float) -> None:
        from foldwise.tasks.transduction.networks.training import own_threads, train

        size = _usual_batch_size(lengths) if self.batch_size == "auto" else self.batch_size
        usual = max(_USUAL_EPOCHS, math.ceil(_FEWEST_STEPS / math.ceil(len(lengths) / size)))
        epochs = self.max_epochs or (math.inf if self.max_seconds else usual)
        schedule = Schedule(lengths, size, epochs, self.max_seconds or math.inf, started)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        with own_threads(self.n_jobs), Progress(self.progress, "Training") as progress:
            self.weights_, self.loss_curve_ = train(
                self._network(), loss, schedule, self.learning_rate, self.dropout, random, progress
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "weights_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags
