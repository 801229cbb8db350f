"""What there is to say about a model and its table, in plain sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.diagnostics.slices import Slice
from foldwise.stats.intervals import Estimate, figures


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
    accuracy: Estimate | None
    """For classes, whatever the metric."""


def shown(value: float) -> str:
    """To three figures, with no exponent for an everyday number."""
    return f"{float(f'{value:.3g}'):,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """As in a sentence."""
    shown = [*names[:most], *([f"{len(names) - most:,} more"] if len(names) > most else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _named(metric: str) -> str:
    return metric.replace("_", " ")


def few_rows(draws: int, unit: str) -> Finding:
    message = (
        f"With only {draws} {unit}, the scores are too uncertain to say which model is best or how well it "
        "will do. Collect more before relying on it."
    )
    return Finding("few_rows", (), message)


def unlabelled(count: int, helped: bool, metric: str, with_them: Estimate, without: Estimate) -> Finding:
    message = (
        f"The {count:,} rows with no target {'helped' if helped else 'did not clearly help'}: "
        f"{_named(metric)} is {shown(with_them.value)} where models may learn from them, and "
        f"{shown(without.value)} from the labelled rows alone."
    )
    return Finding("unlabelled", (), message)


def no_signal(metric: str, most: float, hope: str) -> Finding:
    limit = f"at best by {shown(most)} in {_named(metric)}" if most > 0 else "not at all"
    message = (
        f"No model clearly beats predicting a constant: the columns help {limit}. Look for more telling "
        f"columns{hope}."
    )
    return Finding("no_signal", (), message)


def overfit(metric: str, training: float, held_out: float, remedy: str) -> Finding:
    message = (
        f"The model does much better on its training rows ({_named(metric)} {shown(training)}) than on "
        f"new ones ({shown(held_out)}). {remedy}"
    )
    return Finding("overfit", (), message)


def underfit(metric: str, training: float, remedy: str) -> Finding:
    message = (
        f"The model is too simple: even on its training rows its {_named(metric)} is {shown(training)}. "
        f"{remedy}"
    )
    return Finding("underfit", (), message)


def missed_pattern(share: float, columns: tuple[str, ...]) -> Finding:
    where = f", above all from {' and '.join(map(repr, columns))}" if columns else ""
    message = (
        f"The model misses a pattern: {share:.0%} of its errors' variance can still be "
        f"predicted{where}. Add capacity, or columns that express the pattern, such as "
        "products, ratios or logarithms."
    )
    return Finding("underfit", columns, message)


def more_data(metric: str, gain: Estimate) -> Finding:
    message = (
        "The learning curve is still falling: twice the rows should improve {} by about {} ({} to {}). "
        "Collect more."
    )
    return Finding("more_data", (), message.format(_named(metric), *figures(gain)))


def near_peak(rows: int) -> Finding:
    message = (
        f"The error peaks at about {rows:,} training rows, where the model can only just fit them all, and "
        "the table is not far past that. Collect more."
    )
    return Finding("more_data", (), message)


def weak_slice(found: Slice, loss: str) -> Finding:
    ratio = (
        f"{found.loss / found.reference:.1f} times that"
        if found.reference > 0.01 * found.loss
        else "far above that"
    )
    message = (
        f"Where {found.condition} ({found.share:.0%} of the rows), the mean {loss} is {ratio} "
        "elsewhere. Trust those predictions less, and look for a column that explains them."
    )
    return Finding("slice", found.columns, message)


def dominated(count: int, share: float, rows: list[int], loss: str) -> Finding:
    message = (
        f"Just {count} {'row carries' if count == 1 else 'rows carry'} {share:.0%} of the {loss}, so "
        f"the interval may be too narrow. Check for mistakes, first in {'row' if count == 1 else 'rows'} "
        f"{', '.join(map(str, rows))} of the data."
    )
    return Finding("outliers", (), message)
