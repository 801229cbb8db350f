"""Cells as text: which are missing, and which spellings mean the same category."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats

_SHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "\\n", "?"} | _SHEET_ERRORS)
"""Missing in any column, in lower case."""
NO_VALUE = MISSING | {"none", "nil", "missing", "unknown", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", ".."}
"""Missing among numbers or dates. Among words, 'None' and 'unknown' are categories like any other."""
_NO_NUMBER = r"^(?:0[0-9]+|[0-9]{16,})$"
TYPOGRAPHY = {"\u2212": "-", "\u2013": "-", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
"""The minus, dash and curly quotes that word processors put in place of the plain ones."""


def as_text(column: pl.Series) -> pl.Series:
    """The cells as strings without stray spaces. A whole number reads the same from any type of column."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String)
    if text.str.contains(r"[^!-~ ]|  ").any():
        text = text.str.normalize("NFC").str.replace_all(r"[\s\x00\u200b\ufeff]+", " ")
    return text.str.strip_chars()


def without(text: pl.Series, words: frozenset[str]) -> pl.Series:
    """The cells with nulls in place of `words`."""
    return text.set(text.str.to_lowercase().is_in(list(words)).fill_null(False), None)


def loose_keys(text: pl.Series) -> pl.Series:
    """One key for the spellings that programs and typists swap: 'Yes' and 'YES.', '07' and '7.0'."""
    key = text.str.normalize("NFKC").str.replace_many(TYPOGRAPHY).str.to_lowercase()
    key = key.str.replace(r"([^.])\.$", "$1")
    key = key.replace({"true": "1", "false": "0"}).str.replace(r"^(-?\d+),(\d+)$", "$1.$2")
    return key.str.replace(r"^(-?)0*(\d+)(?:\.0*|(\.\d*[1-9])0*)?$", "${1}${2}${3}")


def are_digit_codes(text: pl.Series) -> bool:
    """Digits of one length that a number would not keep: with leading zeros, or too many for a float."""
    if not text.str.contains(_NO_NUMBER).any():
        return False
    digits = text.filter(text.str.contains(r"^[0-9]+$"))
    lengths = digits.str.len_bytes()
    usual = digits.filter(lengths == lengths.mode().max())
    return len(usual) >= 0.8 * text.count() and usual.str.contains(_NO_NUMBER).any()


def count_levels(column: pl.Series) -> pl.DataFrame:
    """The categories in a column, in order: each one's commonest spelling (`level`), `rows`, `spellings`."""
    counts = column.alias("level").drop_nulls().value_counts(name="rows")
    counts = counts.with_columns(as_text(counts["level"])).group_by("level").agg(pl.col("rows").sum())
    text = counts["level"]
    present = without(text, MISSING).is_not_null()
    others = text.filter(present)
    if len(others) > 1 and others.str.contains("^[A-Z]{2}$").all():
        present |= text == "NA"  # among such codes it is North America or Namibia
    counts = counts.filter(present)
    keys = loose_keys(counts["level"])
    if _case_matters(counts["level"], keys):
        keys = counts["level"]
    return (
        counts.with_columns(key=keys)
        .sort("rows", "level", descending=[True, False])
        .group_by("key")
        .agg(pl.col("level").first(), pl.col("rows").sum(), spellings=pl.len())
        .sort(pl.col("key").cast(pl.Float64, strict=False), "key", nulls_last=True)
        .drop("key")
    )


def _case_matters(levels: pl.Series, keys: pl.Series) -> bool:
    """Genotypes (AA, Aa, aa) and alphabets differ by case on purpose; 'M' and 'm' do not."""
    merged = len(levels) - keys.n_unique()
    short = levels.str.contains(r"^\p{L}{1,2}$").all()
    return short and merged >= 2 and (keys.n_unique() == 1 or merged > 10)


def level_codes(column: pl.Series, levels: Sequence[str]) -> Floats:
    """Each cell's position in `levels`, by its spelling or else its loose key; NaN if missing, -1 if new."""
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
    seen = column.drop_nulls().unique()
    if seen.is_empty():
        return np.full(len(column), np.nan)
    text = as_text(seen)
    known = pl.Series(levels, dtype=pl.String)
    exact = {level: code for code, level in enumerate(levels)}
    loose = {key: code for code, key in enumerate(loose_keys(known))}
    codes = [
        exact.get(spelling, np.nan if key is None else loose.get(key, -1))
        for spelling, key in zip(text, loose_keys(without(text, MISSING)), strict=True)
    ]
    coded = column.replace_strict(seen, pl.Series(codes, dtype=pl.Float64), default=None)
    return coded.cast(pl.Float64).to_numpy(writable=True)
