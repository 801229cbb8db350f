"""The metrics of predictions that are sequences: strings, or lists of tokens."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import InputError
from foldwise.core.extras import extra
from foldwise.core.validation import as_sequences
from foldwise.stats.metric import Metric
from foldwise.stats.ratios import ratio_terms

_ORDERS, _BETA = 6, 2.0


def _pairwise(count: Callable[[Any, Any], Any], y: Array, predicted: Array) -> Floats:
    return np.array([list(map(count, y, row, strict=True)) for row in predicted], float)


def _lengths(y: Array) -> Floats:
    return np.fromiter(map(len, y), float)


def _wrong_tokens(y: Array, predicted: Array) -> Floats:
    def count(true: Sequence[Any], guess: Sequence[Any]) -> int:
        return max(len(true), len(guess)) - sum(a == b for a, b in zip(true, guess, strict=False))

    return _pairwise(count, y, predicted)


def _edits(y: Array, predicted: Array) -> Floats:
    with extra("sequences"):
        from rapidfuzz.distance import Levenshtein
    return _pairwise(Levenshtein.distance, y, predicted)


def _not_exact(y: Array, predicted: Array) -> Floats:
    return _pairwise(lambda true, guess: list(true) != list(guess), y, predicted)


def _token_error(y: Array, predicted: Array, share: Floats, classes: int) -> Floats:
    return ratio_terms(_wrong_tokens(y, predicted), _lengths(y), share)


def _edit_rate(y: Array, predicted: Array, share: Floats, classes: int) -> Floats:
    return ratio_terms(_edits(y, predicted), _lengths(y), share)


def _gram_counts(y: Array, predicted: Array) -> Floats:
    """Matched, predicted and true character n-grams, as (3, orders, candidates, examples)."""
    with extra("sequences"):
        from sacrebleu.metrics.helpers import extract_all_char_ngrams

    def grams(text: Any) -> list[Counter[str]]:
        return extract_all_char_ngrams(text if isinstance(text, str) else " ".join(map(str, text)), _ORDERS)

    def count(true: Any, guess: Any) -> list[tuple[int, int, int]]:
        pairs = zip(grams(true), grams(guess), strict=True)
        return [((a & b).total(), b.total() * bool(a), a.total()) for a, b in pairs]

    return _pairwise(count, y, predicted).transpose(3, 2, 0, 1)


def _mean_over_orders(ratios: Floats, known: Array) -> Floats:
    return np.asarray(np.where(known, ratios, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1))


def _harmonic_weights(precision: Floats, recall: Floats) -> tuple[Floats, Floats]:
    """The F score's derivatives. It is homogeneous, so it equals their sum weighted by the arguments."""
    scale = (1 + _BETA**2) / np.maximum(_BETA**2 * precision + recall, 1e-100) ** 2
    return scale * recall**2, scale * _BETA**2 * precision**2


def _own_chrf_shortfall(y: Array, predicted: Array) -> Floats:
    matched, *sizes = _gram_counts(y, predicted)
    precision, recall = (
        _mean_over_orders(matched / np.maximum(size, 1), np.all(sizes, axis=0)) for size in sizes
    )
    weights = _harmonic_weights(precision, recall)
    return 1 - weights[0] * precision - weights[1] * recall


def _chrf_shortfall(y: Array, predicted: Array, share: Floats, classes: int) -> Floats:
    """Popović's chrF (2015) over all examples, from 0 to 1."""
    matched, *sizes = _gram_counts(y, predicted)
    known = np.all(np.array(sizes) @ share, axis=0)[..., None]
    precision, recall = (_mean_over_orders(ratio_terms(matched, size, share), known) for size in sizes)
    weights = _harmonic_weights((precision @ share)[:, None], (recall @ share)[:, None])
    return 1 - weights[0] * precision - weights[1] * recall


_RATE: Any = {"task": "sequence", "response": "predict", "limits": (0, 1)}
SEQUENCE_METRICS = [
    Metric("sequence_error", loss=_not_exact, loss_name="error", **_RATE),
    Metric("edit_rate", "sequence", "predict", _edits, "edits", influence=_edit_rate),
    Metric(
        "token_accuracy",
        loss=_wrong_tokens,
        loss_name="wrong tokens",
        form="one_minus",
        influence=_token_error,
        **_RATE,
    ),
    Metric(
        "chrf",
        loss=_own_chrf_shortfall,
        loss_name="1 - chrF",
        form="one_minus",
        influence=_chrf_shortfall,
        **_RATE,
    ),
]


def score(name: str, y_true: Any, y_pred: Any) -> float:
    """One of these metrics, in its natural direction."""
    [metric] = (one for one in SEQUENCE_METRICS if one.name == name)
    y, predicted = as_sequences(y_true), as_sequences(y_pred)
    if len(y) != len(predicted) or not len(y):
        raise InputError(f"There are {len(y)} true sequences and {len(predicted)} predicted ones.")
    return float(metric.value(metric.terms(y, predicted[None], np.ones(len(y)), 0).mean()))
