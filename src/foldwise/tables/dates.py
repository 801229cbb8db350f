"""Dates and times in their usual spellings, and the numbers that a model gets from them."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.cells import NO_VALUE, as_text, without

DAY = 86_400.0

PARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "days": lambda moments: moments.dt.epoch("us") / (DAY * 1e6),
    "month": lambda moments: moments.dt.month(),
    "weekday": lambda moments: moments.dt.weekday(),
    "hour": lambda moments: moments.dt.hour() + moments.dt.minute() / 60,
}

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
LOOKS_LIKE_DATE = (
    r"(?i)^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b|\d{4}-\d\d-\d\dT|\d{4}[-/]\d\d$|\d{1,2}/\d{4}$|\d{1,2}:\d\d"
    rf"|(?:[a-z]+,? )?(?:\d{{1,4}}[a-z.]{{0,2}}[- /]?)?{_MONTH}[a-z]*[-.,/ ]*\d|\d{{4}}[- ]?q[1-4]$)"
)
_ISO = ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"]
_CLOCKS = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z", " %H:%M%#z"]
_CALENDARS = ["%Y-%m-%d", "%d-%B-%y", "%d-%B-%Y", "%B-%d-%y", "%B-%d-%Y", "%Y-%B-%d"]
_REWRITES = [
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"(\d)(?:st|nd|rd|th)\b", "$1"),
    (r"\bsept\b", "sep"),
    (r"^(\d{1,2}:\d\d)", "1970-01-01 $1"),
    (r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3"),
    (rf"^(\d\d)({_MONTH})(\d{{4}})$", "$1-$2-$3"),
    (r"^(\d{4})[-/](\d\d)$", "$1-$2-01"),
    (r"^(\d{1,2})/(\d{4})$", "$2-$1-01"),
    (rf"^({_MONTH}[a-z]*)[- ](\d{{4}}|\d\d)$", "1-$1-$2"),
    (rf"^(\d{{4}})[- ]({_MONTH}[a-z]*)$", "1-$2-$1"),
    *[(rf"^(\d{{4}})[- ]?q{quarter + 1}$", f"$1-{3 * quarter + 1}-01") for quarter in range(4)],
    (r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)(?:t|,? |$)", "$1-$2-$3 "),
    (r" ?([ap]m)$", " $1"),
    (r" ?(?:z|utc|gmt)$", "+00:00"),
    (r" ([+-]\d\d:?\d\d)$", "$1"),
]


@dataclass(frozen=True)
class DateReadings:
    """A column's cells read both ways: day first, and month first. Times with a zone are in UTC."""

    text: pl.Series
    """Null where the cell is missing."""
    dmy: pl.Series
    mdy: pl.Series

    def shown_order(self) -> str:
        """The order that most cells show, or '' if none does."""
        day_first, month_first = self._only("dmy").sum(), self._only("mdy").sum()
        return "" if day_first == month_first == 0 else "dmy" if day_first >= month_first else "mdy"

    def ambiguous(self) -> pl.Series:
        return self.text.filter(self.dmy != self.mdy)

    def likely_order(self) -> str:
        """Where no cell settles it: the reading with one day of the month, or in order, or as is usual."""
        merits = {
            order: (dates.dt.day().n_unique() == 1, dates.is_sorted() or dates.is_sorted(descending=True))
            for order, dates in (("dmy", self.dmy.drop_nulls()), ("mdy", self.mdy.drop_nulls()))
        }
        if merits["dmy"] != merits["mdy"]:
            return max(merits, key=merits.__getitem__)
        return "mdy" if self.ambiguous().str.contains("/").any() else "dmy"

    def values(self, order: str, where: str) -> pl.Series:
        """The moments, reading 01/02/2024 in `order` unless other cells cast doubt on it."""
        order = order or self.shown_order()
        against = self.text.filter(self._only("mdy" if order == "dmy" else "dmy"))
        if len(ambiguous := self.ambiguous()) and (not order or len(against)):
            reason = f", as {against[0]!r} is in the other order than expected" if len(against) else ""
            raise InputError(
                f"{where} has the date {ambiguous[0]!r}, which could be day first or month first{reason}. "
                "Write its dates like 2024-01-31."
            )
        return self.dmy.fill_null(self.mdy) if order == "dmy" else self.mdy.fill_null(self.dmy)

    def _only(self, order: str) -> pl.Series:
        own, other = (self.dmy, self.mdy) if order == "dmy" else (self.mdy, self.dmy)
        return own.is_not_null() & other.is_null()


def read_dates(column: pl.Series) -> DateReadings:
    if column.dtype in (pl.Date, pl.Datetime):
        moments = column.cast(pl.Datetime("us"))
        return DateReadings(moments, moments, moments)
    text = without(as_text(column), NO_VALUE)
    moments = _parse(text, _ISO)
    rest = text.filter(moments.is_null()).drop_nulls().unique()
    if rest.is_empty():
        return DateReadings(text, moments, moments)
    plain = rest.str.to_lowercase()
    for pattern, replacement in _REWRITES:
        plain = plain.str.replace(pattern, replacement)
    plain = plain.str.strip_chars()
    certain = _parse(plain, [day + clock for clock in _CLOCKS for day in _CALENDARS])

    def reading(start: str) -> pl.Series:
        parsed = _parse(plain, [start + year + clock for clock in _CLOCKS for year in ("%y", "%Y")])
        return moments.fill_null(text.replace_strict(rest, certain.fill_null(parsed), default=None))

    return DateReadings(text, reading("%d-%m-"), reading("%m-%d-"))


def _parse(text: pl.Series, formats: list[str]) -> pl.Series:
    """Each cell by the first format that fits it."""
    moments = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    for form in formats:
        rows = (moments.is_null() & text.is_not_null()).arg_true()
        if rows.is_empty():
            break
        parsed = text[rows].str.to_datetime(form, strict=False, time_unit="us").dt.replace_time_zone(None)
        fits = parsed.dt.year() >= 1000  # %Y takes the 01 of 01-02-24 for a year
        moments = moments.scatter(rows.filter(fits), parsed.filter(fits))
    return moments
