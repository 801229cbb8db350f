"""Numbers as people write them: decimal commas, thousands separators, currencies, units and brackets."""

from dataclasses import dataclass

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.values.cells import NO_VALUE, TYPOGRAPHY, as_text, without

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_WRITTEN = (
    r"^(?<before>[(+-]?) ?(?<currency>[A-Z]{0,2}\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|Rs\.?))? ?"
    rf"(?<sign>[(+-]?)(?<digits>(?:[0-9.,][0-9.,' ]*)?[0-9]\.?{_EXPONENT}) ?"
    r"(?<unit>[\p{L}\p{Sc}%°][\p{L}\p{Sc}/.]{0,9}[23]?)?(?<after>[)-]?)$"
)
_WITH_POINT = rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[, '][0-9]{{2,3}})*[, '][0-9]{{3}})(?:\.[0-9]*)?{_EXPONENT}$"
_WITH_COMMA = rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[. '][0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}$"
EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""A plain number whose one mark could separate either thousands or decimals."""


@dataclass(frozen=True)
class NumberReadings:
    """A column's cells read both ways: with a decimal point, and with a decimal comma."""

    text: pl.Series
    """Null where the cell is missing."""
    point: pl.Series
    comma: pl.Series
    units: pl.Series

    def shown_mark(self) -> str | None:
        """The decimal mark that most cells show, if any cell can be read in only one way."""
        points, commas = self._only(".").sum(), self._only(",").sum()
        return None if points == commas == 0 else "." if points >= commas else ","

    def ambiguous(self) -> pl.Series:
        """The cells, like 1,234, whose value depends on the mark."""
        return self.text.filter(self.point != self.comma)

    def usual_unit(self) -> str:
        units = self.units.filter(self.units != "")
        return str(units.mode().min()) if len(units) else ""

    def values(self, decimal: str, unit: str) -> pl.Series:
        """The numbers. A cell in another unit is null: 500 g is not 500 kg."""
        first, second = (self.point, self.comma) if decimal == "." else (self.comma, self.point)
        fits = self.units.is_in(["", unit])
        if not unit:
            fits |= self.units.str.contains(r"\p{Sc}$")
        return first.fill_null(second).set(~fits, None)

    def check_mark(self, decimal: str, in_file: str, where: str) -> None:
        """Refuse to read 1,234 by one mark if the column, or else its file, is written with the other."""
        other = "," if decimal == "." else "."
        doubted = self._only(other).any() or (in_file == other and not self._only(decimal).any())
        if doubted and len(ambiguous := self.ambiguous()):
            own, seen = ("point", "comma") if decimal == "." else ("comma", "point")
            raise InputError(
                f"{where} is read with a decimal {own} but other cells have a decimal {seen}, so "
                f"{ambiguous[0]!r} could mean two numbers. Write all numbers with a decimal {own}."
            )

    def _only(self, mark: str) -> pl.Series:
        own, other = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return own.is_finite().fill_null(False) & other.is_null()


def with_comma[Text: (pl.Series, pl.Expr)](text: Text) -> Text:
    """Plain numbers with a decimal comma as floats. Any other cell, one with a point too, is null."""
    return text.str.replace_many([",", "."], [".", "?"]).cast(pl.Float64, strict=False)


def plain_numbers(text: pl.Series) -> pl.Series:
    """The cells as floats if each is a plain number or missing, which is far quicker to find; else `text`."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    words = text.filter(numbers.is_null()).drop_nulls().unique()
    return numbers if all(word.lower() in NO_VALUE for word in words) else text


def read_numbers(column: pl.Series) -> NumberReadings:
    text = without(as_text(column), NO_VALUE).alias("text")
    point = text.cast(pl.Float64, strict=False)
    # Plain numbers are most cells, and need no pattern with groups.
    comma = with_comma(text)
    units = pl.repeat("", len(text), dtype=pl.String, eager=True)
    rest = (point.is_null() & comma.is_null() & text.is_not_null()) | text.str.contains(EITHER_MARK)
    rest = rest.fill_null(False)
    if rest.any():
        parsed = _parse(text.filter(rest))
        rows = rest.arg_true()
        point = point.scatter(rows, parsed["point"])
        comma = comma.scatter(rows, parsed["comma"])
        units = units.scatter(rows, parsed["unit"])
    return NumberReadings(text, point, comma, units)


def _parse(text: pl.Series) -> pl.DataFrame:
    plain = text.str.normalize("NFKC").str.replace_many(TYPOGRAPHY)
    digits = pl.col("digits")
    signs = pl.concat_str("before", "sign", "after")
    factor = signs.replace_strict({"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}, default=None)
    point = digits.str.replace_all("[, ']", "").cast(pl.Float64, strict=False)
    comma = digits.str.replace_all("[. ']", "").str.replace(",", ".").cast(pl.Float64, strict=False)
    return (
        plain.str.extract_groups(_WRITTEN)
        .struct.unnest()
        .select(
            point=pl.when(digits.str.contains(_WITH_POINT)).then(point * factor),
            comma=pl.when(digits.str.contains(_WITH_COMMA)).then(comma * factor),
            unit=pl.concat_str("currency", "unit", ignore_nulls=True).str.to_lowercase(),
        )
    )
