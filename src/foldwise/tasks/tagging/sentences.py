"""Check sentences of feature strings and their tags, and turn them into arrays of numbers."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate, count, repeat
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Rows
from foldwise.core.errors import InputError
from foldwise.tasks.examples import listed

_LISTS = (list, tuple, np.ndarray)
_FORM = "A sentence is a list of words, and a word a list of feature strings, as in ['word=cats', 'end=s']."


class Sentences(NamedTuple):
    """Sentence s has words first_word[s]:first_word[s + 1], and word w has its run of `features` likewise."""

    first_word: Rows
    first_feature: Rows
    features: Rows
    """Numbers in the vocabulary, or -1 for a feature outside it."""

    def split(self, of_words: Any) -> list[Any]:
        """Something with an item for each word, cut into one piece for each sentence."""
        cuts = self.first_word.tolist()
        return list(map(of_words.__getitem__, map(slice, cuts[:-1], cuts[1:], strict=True)))


def with_vocabulary(X: Any) -> tuple[Sentences, dict[str, int]]:
    """Training sentences, and their features numbered in the order met."""
    first_word, first_feature, strings = _flattened(X)
    numbers: dict[str, int] = defaultdict(count().__next__)
    features = np.fromiter(map(numbers.__getitem__, strings), np.intp, len(strings))
    return Sentences(first_word, first_feature, features), dict(numbers)


def in_vocabulary(X: Any, vocabulary: Mapping[str, int]) -> Sentences:
    first_word, first_feature, strings = _flattened(X)
    features = np.fromiter(map(vocabulary.get, strings, repeat(-1)), np.intp, len(strings))
    return Sentences(first_word, first_feature, features)


def numbered_tags(y: Any, sentences: Sentences) -> tuple[Rows, Array]:
    """Each word's position among the sorted tags, and those tags."""
    rows, lengths = _some(y, "y", "tag lists"), np.diff(sentences.first_word)
    if len(rows) != len(lengths):
        raise InputError(f"X has {len(lengths)} sentences and y has {len(rows)}. Give a tag list for each.")
    if (at := _first_stranger(rows, _LISTS)) is not None:
        raise InputError(f"y[{at}] is {rows[at]!r:.60}, not a list. Give a list with a tag for each word.")
    for at in np.flatnonzero(np.diff(_starts(rows)) != lengths)[:1]:
        raise InputError(
            f"X[{at}] has {lengths[at]} words and y[{at}] has {len(rows[at])} tags. Give a tag for each word."
        )
    tags = _joined(rows)
    if (at := _first_stranger(tags, str if isinstance(tags[0], str) else (int, np.integer))) is not None:
        raise InputError(
            f"y{_place(sentences.first_word, at)} is {tags[at]!r:.60}. "
            "Give every word a tag, and make them all strings or all ints."
        )
    numbers = {tag: number for number, tag in enumerate(sorted(set(tags)))}
    return np.fromiter(map(numbers.__getitem__, tags), np.intp, len(tags)), np.array(list(numbers))


def _flattened(X: Any) -> tuple[Rows, Rows, list[str]]:
    rows = _some(X, "X", "sentences")
    if (at := _first_stranger(rows, _LISTS)) is not None:
        raise InputError(f"X[{at}] is {rows[at]!r:.60}, not a list. {_FORM}")
    if 0 in (lengths := list(map(len, rows))):
        raise InputError(f"X[{lengths.index(0)}] is an empty sentence. Leave it out.")
    first_word, words = _starts(rows), _joined(rows)
    if (at := _first_stranger(words, _LISTS)) is not None:
        raise InputError(
            f"X{_place(first_word, at)} is {words[at]!r:.60}, not a list. X is a list of sentences. {_FORM}"
        )
    first_feature, strings = _starts(words), _joined(words)
    try:
        "".join(strings)  # The quickest test that all are strings.
    except TypeError:
        at = _first_stranger(strings, str) or 0
        place = _place(first_word, int(np.searchsorted(first_feature, at, "right")) - 1)
        raise InputError(f"X{place} holds {strings[at]!r:.60}, not a string. {_FORM}") from None
    return first_word, first_feature, strings


def _some(values: Any, name: str, items: str) -> list[Any]:
    if not (rows := listed(values, name, items)):
        raise InputError(f"{name} is empty. Give a list of one or more {items}.")
    return rows


def _first_stranger(values: list[Any], kinds: type | tuple[type, ...]) -> int | None:
    """Where the first value of another type is. When there is none, no loop runs in Python."""
    if all(map(issubclass, set(map(type, values)), repeat(kinds))):
        return None
    return next(at for at, value in enumerate(values) if not isinstance(value, kinds))


def _starts(runs: list[Any]) -> Rows:
    return np.fromiter(accumulate(map(len, runs), initial=0), np.intp, len(runs) + 1)


def _joined(runs: list[Any]) -> list[Any]:
    items: list[Any] = []
    for run in runs:
        items.extend(run)
    return items


def _place(first_word: Rows, word: int) -> str:
    sentence = np.searchsorted(first_word, word, "right") - 1
    return f"[{sentence}][{word - first_word[sentence]}]"
