"""The words of free text."""

import polars as pl

from foldwise.core.arrays import Floats
from foldwise.tables.values.cells import as_text

TEXT_PARTS = ("words", "letters")
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
"""In scripts that are written without spaces, each character counts as a word."""
_WORD = rf"{UNSPACED}|[\w--{UNSPACED}]+(?:'\w+)?|" + r"[!?]|\p{Extended_Pictographic}"
_MOST_WORDS_TO_SPELL = 300_000


def words_of(cells: pl.Series) -> pl.Series:
    text = as_text(cells).fill_null("").str.normalize("NFKC").str.to_lowercase()
    return text.str.replace_all("\u2019", "'").str.extract_all(_WORD)


def word_counts(cells: pl.Series) -> Floats:
    return words_of(cells).list.len().cast(pl.Float64).to_numpy()


def parts_for(cells: pl.Series) -> tuple[str, ...]:
    """Runs of letters tie misspelt and inflected words together, which a large corpus does by itself."""
    return TEXT_PARTS if word_counts(cells).sum() <= _MOST_WORDS_TO_SPELL else TEXT_PARTS[:1]
