"""Strings and token lists: checking them, and numbering their tokens."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foldwise.core.arrays import Rows
from foldwise.core.errors import InputError
from foldwise.tasks.examples import is_list, listed

Token = str | int
END, UNKNOWN, RESERVED = 0, 1, 2
"""The numbers that no token has. `END` also starts a sequence, pads it, and is CTC's blank."""


def checked_sequences(values: Any, name: str) -> list[Any]:
    """All plain strings, or all lists of plain strings and ints."""
    given = listed(values, name, "strings or of token lists")
    checked = [_sequence(value, f"{name}[{row}]") for row, value in enumerate(given)]
    for row, value in enumerate(checked):
        if type(value) is not type(checked[0]):
            raise InputError(
                f"{name} mixes strings and token lists: see {name}[0] and {name}[{row}]. Use one form."
            )
    return checked


def _sequence(value: Any, name: str) -> str | list[Token]:
    if isinstance(value, str):
        return str(value)
    if not is_list(value):
        raise InputError(
            f"{name} is {value!r:.40}, not a string or a list of tokens. Convert it, or drop the example."
        )
    tokens = list(value)
    for token in tokens:
        if not isinstance(token, (str, int, np.integer)):
            raise InputError(f"{name} holds {token!r:.40}, but a token must be a string or an int.")
    return [str(token) if isinstance(token, str) else int(token) for token in tokens]


def targets_for(inputs: Sequence[Any], y: Any) -> list[Any]:
    targets = checked_sequences(y, "y")
    if len(inputs) != len(targets):
        raise InputError(f"X has {len(inputs)} examples and y has {len(targets)}. Give one target for each.")
    if not any(targets):
        raise InputError("There is nothing to learn: give at least one example whose target is not empty.")
    return targets


def distinct(tokenized: Iterable[Iterable[Token]]) -> list[Token]:
    """In order of first appearance."""
    return list(dict.fromkeys(token for tokens in tokenized for token in tokens))


class Vocabulary:
    """Numbers for tokens. A token that it has not met gets the next free number, so that it can be copied."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self.numbers = {token: number for number, token in enumerate(tokens, RESERVED)}

    def encode(self, tokenized: Iterable[Iterable[Token]]) -> list[Rows]:
        numbers = self.numbers
        return [
            np.array([numbers.setdefault(token, len(numbers) + RESERVED) for token in tokens], np.intp)
            for tokens in tokenized
        ]

    def decode(self, encoded: Iterable[Iterable[int]]) -> list[list[Any]]:
        tokens = list(self.numbers)
        return [[tokens[number - RESERVED] for number in numbers] for numbers in encoded]
