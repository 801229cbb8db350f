"""What a study has to say about a table, beyond its numbers."""

from dataclasses import dataclass

from foldwise.stats.intervals import Estimate


@dataclass(frozen=True)
class Finding:
    kind: str
    columns: tuple[str, ...]
    message: str
    """A plain sentence or two, with the evidence and the next step."""


@dataclass(frozen=True)
class WithoutLeaks:
    """The estimate for the whole procedure, had it not seen the columns that may give the target away."""

    columns: tuple[str, ...]
    estimate: Estimate
