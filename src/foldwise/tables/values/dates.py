"""Dates and times in their usual spellings, and the numbers that a model gets from them."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from foldwise.core.errors import InputError
from foldwise.tables.values.cells import NO_VALUE, as_text, without

DAY = 86_400.0

PARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "days": lambda moments: moments.dt.epoch("us") / (DAY * 1e6),
    "month": lambda moments: moments.dt.month(),
    "weekday": lambda moments: moments.dt.weekday(),
    "hour": lambda moments: moments.dt.hour() + moments.dt.minute() / 60,
}

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
LOOKS_LIKE_DATE = (
    r"(?i)^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:\b|T)|\d{4}[-/]\d\d$|\d{1,2}/\d{4}$|\d{1,2}:\d\d"
    rf"|(?:[a-z]+,? )?(?:\d{{1,4}}[a-z.]{{0,2}}[- /]?)?{_MONTH}[a-z]*[-.,/ ]*\d|\d{{4}}[- ]?q[1-4]$)"
)
_ISO = ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"]
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z"]
_CLOCK_REWRITES = [
    (r"^$", "0:00"),
    (r" ?([ap]m)$", " $1"),
    (r" ?(?:z|utc|gmt)$", "+00:00"),
    (r" ([+-]\d\d:?\d\d)$", "$1"),
    (r"^", "1970-01-01 "),
]
_CALENDARS = ["%Y-%m-%d", "%d-%B-%y", "%d-%B-%Y", "%B-%d-%y", "%B-%d-%Y", "%Y-%B-%d"]
_DAY_REWRITES = [
    (r"(\d)(?:t|,? |, at )$", "$1"),
    (r"^$", "1970-01-01"),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"(\d)(?:st|nd|rd|th)\b", "$1"),
    (r"\bsept\b", "sep"),
    (r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3"),
    (rf"^(\d\d)({_MONTH})(\d{{4}})$", "$1-$2-$3"),
    (r"^(\d{4})[-/](\d\d)$", "$1-$2-01"),
    (r"^(\d{1,2})/(\d{4})$", "$2-$1-01"),
    (rf"^({_MONTH}[a-z]*)[- ](\d{{4}}|\d\d)$", "1-$1-$2"),
    (rf"^(\d{{4}})[- ]({_MONTH}[a-z]*)$", "1-$2-$1"),
    *[(rf"^(\d{{4}})[- ]?q{quarter + 1}$", f"$1-{3 * quarter + 1}-01") for quarter in range(4)],
    (r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)$", "$1-$2-$3"),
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
    return DateReadings(text, moments, moments) if moments.count() == text.count() else _read_spellings(text)


def _read_spellings(text: pl.Series) -> DateReadings:
    """Days and times of day are parsed apart, because each has few distinct values."""
    days = text.str.replace(r"\d{1,2}:\d\d.*", "")
    clocks = text.str.slice(days.str.len_chars())

    def parsed(parts: pl.Series, rewrites: list[tuple[str, str]], formats: list[str]) -> pl.Series:
        seen = parts.drop_nulls().unique()
        plain = seen.str.to_lowercase()
        for pattern, replacement in rewrites:
            plain = plain.str.replace(pattern, replacement)
        return parts.replace_strict(
            seen, _parse(plain, formats).dt.epoch("us"), default=None, return_dtype=pl.Int64
        )

    time = parsed(clocks, _CLOCK_REWRITES, [f"%F {clock}" for clock in _CLOCKS])
    dmy, mdy = (
        (parsed(days, _DAY_REWRITES, [*_CALENDARS, f"{start}-%y", f"{start}-%Y"]) + time).cast(
            pl.Datetime("us")
        )
        for start in ("%d-%m", "%m-%d")
    )
    # A spreadsheet that loses a date's format shows its number of days since the end of 1899.
    serials = text.str.extract(r"^(\d{5}(?:\.\d+)?)$").cast(pl.Float64, strict=False)
    counted = pl.from_epoch(((serials - 25_569) * DAY).round().cast(pl.Int64), "s").cast(pl.Datetime("us"))
    return DateReadings(text, dmy.fill_null(counted), mdy.fill_null(counted))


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
