"""From a signal to a string, by connectionist temporal classification (CTC), which needs no alignments."""

import time
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule, whole
from foldwise.tasks.examples import listed
from foldwise.tasks.transduction.schedule import batches
from foldwise.tasks.transduction.tokens import RESERVED, Vocabulary, distinct, targets_for
from foldwise.tasks.transduction.transducer import AUTO, TRAINING_RULES, Transducer

if TYPE_CHECKING:
    from torch import Tensor

    from foldwise.tasks.transduction.networks.layers import Noise
    from foldwise.tasks.transduction.networks.reader import Reader

_AXES = "A signal is steps x features, so pass an image that reads from left to right as image.T."
_FRAMES_FOR_A_TOKEN = 4
_FARTHEST = 20
_READING_ROOM = 20_000


class Transcriber(Transducer):
    """Learns to read signals from their transcripts alone. The tokens must come in the signal's order.

    The network gives one token or a blank for each frame of `stride` steps.
    Training ends after `max_epochs` or `max_seconds`, and the learning rate falls to zero as it does.
    """

    sequence_metric = "edit_rate"
    rules: ClassVar[dict[str, Rule]] = {"stride": AUTO | whole(1), **TRAINING_RULES}
    mean_: Floats
    scale_: Floats

    def __init__(
        self,
        *,
        stride: int | str = "auto",
        width: int | str = "auto",
        dropout: float = 0.2,
        learning_rate: float = 0.005,
        batch_size: int | str = "auto",
        max_epochs: int | None = None,
        max_seconds: float | None = None,
        progress: bool | None = None,
        n_jobs: int | None = 1,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """X lists arrays, each steps x features or just steps. y lists strings, or token lists."""
        started = time.monotonic()
        self.check_parameters()
        X = _signals(X)
        y = targets_for(X, y)
        lengths = np.array([len(signal) for signal in X])
        stride = self._stride(lengths, y)
        self._forget()
        scaler = StandardScaler().fit(np.concatenate(X, dtype=np.float64))
        self.mean_, self.scale_, self.stride_ = scaler.mean_, scaler.scale_, stride
        self.tokens_, self.gives_strings_ = distinct(y), isinstance(y[0], str)
        self.width_ = (128 if sum(map(len, y)) > 5000 else 64) if self.width == "auto" else int(self.width)
        signals = list(map(self._standardized, X))
        targets = Vocabulary(self.tokens_).encode(y)

        def loss(network: Reader, rows: Rows, noise: Noise) -> Tensor:
            return network.loss([signals[row] for row in rows], [targets[row] for row in rows], noise)

        self._train(loss, -(-lengths // stride), started)
        return self

    def predict(self, X: Any) -> list[Any]:
        """One transcript for each signal, in the form that y had. An empty signal's is empty."""
        from foldwise.tasks.transduction.networks.training import own_threads

        check_is_fitted(self)
        X = _signals(X, len(self.mean_))
        lengths = np.array([len(signal) for signal in X])
        found: dict[int, list[int]] = {}
        with own_threads(self.n_jobs):
            network = self._network().holding(self.weights_)
            for batch in batches(lengths, _READING_ROOM * self.stride_):
                if rows := [row for row in batch.tolist() if lengths[row]]:
                    read = network.read([self._standardized(X[row]) for row in rows])
                    found.update(zip(rows, read, strict=True))
        written = Vocabulary(self.tokens_).decode(found.get(row, []) for row in range(len(X)))
        return list(map("".join, written)) if self.gives_strings_ else written

    def check_fitted_state(self) -> None:
        for values in (self.mean_, self.scale_):
            require_array(values, np.float64, np.size(self.mean_))
            require(np.isfinite(values).all(), "a mean or a scale is not finite")
        require(len(self.scale_) and self.scale_.min() > 0, "a scale is not positive")
        require(type(self.stride_) is int and self.stride_ > 0, "the stride is not one")
        super().check_fitted_state()

    def _stride(self, lengths: Array, y: list[Any]) -> int:
        if not lengths.all():
            raise InputError(f"X[{lengths.argmin()}] is an empty signal. Drop the example.")
        # CTC needs a frame for each token, and a blank between two that are the same.
        needed = np.array([len(one) + sum(a == b for a, b in pairwise(one)) for one in y])
        stride = self.stride
        if stride == "auto":
            room = lengths[needed > 0] / needed[needed > 0]
            stride = max(1, int(min(np.median(room) / _FRAMES_FOR_A_TOKEN, room.min())))
        frames = -(-lengths // stride)
        for row in np.flatnonzero(frames < needed):
            raise InputError(
                f"y[{row}] is too long for its signal: it needs {needed[row]} frames, one for each token "
                f"and one between repeats, and X[{row}] gives {frames[row]}. "
                + ("Lower stride." if lengths[row] >= needed[row] else f"Stretch or drop the signal. {_AXES}")
            )
        return int(stride)

    def _standardized(self, signal: Array) -> Array:
        # A feature that hardly varied in training must not swamp the others when it does.
        return np.clip((signal - self.mean_) / self.scale_, -_FARTHEST, _FARTHEST).astype(np.float32)

    def _network(self) -> Reader:
        from foldwise.tasks.transduction.networks.reader import Reader

        return Reader(len(self.mean_), len(self.tokens_) + RESERVED, self.width_, self.stride_)


def _signals(X: Any, n_features: int | None = None) -> list[Array]:
    """Each as steps x features. Without `n_features`, the first that is not empty sets it."""
    signals = [_signal(value, f"X[{row}]") for row, value in enumerate(listed(X, "X", "arrays"))]
    for row, signal in enumerate(signals):
        if len(signal) and signal.shape[1] != (n_features := n_features or signal.shape[1]):
            raise InputError(
                f"X[{row}] has {signal.shape[1]} features, where others have {n_features}. {_AXES}"
            )
    return signals


def _signal(value: Any, name: str) -> Array:
    try:
        signal = np.asarray(value)
        signal = signal.astype(np.float64) if signal.dtype == object else signal
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers. {_AXES}") from error
    if signal.dtype.kind not in "biuf":
        raise InputError(f"{name} is not an array of real numbers. For text, use a Translator.")
    if signal.ndim not in (1, 2) or 0 in signal.shape[1:]:
        raise InputError(f"{name} has shape {signal.shape}, but X must be a list of signals. {_AXES}")
    signal = signal[:, None] if signal.ndim == 1 else signal
    if not (finite := np.isfinite(signal).all(axis=1)).all():
        raise InputError(
            f"{name} holds NaN or infinity at step {finite.argmin()}. Fill it, or drop the example."
        )
    return signal
