"""Lines with bands, and bars with whiskers. A user's text is never read as mathematics."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7"]
"""Okabe and Ito's, which colour-blind readers can tell apart."""
_MARKERS = "os^D"
_LONGEST_NAME = 40


class Series(NamedTuple):
    x: Any
    y: Any
    low: Any = None
    high: Any = None
    dashed: bool = False


def _axes(ax: Any, x_label: str, y_label: str) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def lines(
    ax: Any, series: Mapping[str, Series], x_label: str, y_label: str, names: Sequence[str] = ()
) -> Any:
    """`names` label the positions 0, 1, 2 ... where x is not a number."""
    ax = _axes(ax, x_label, y_label)
    for (label, one), colour, marker in zip(series.items(), _COLOURS, _MARKERS, strict=False):
        ax.plot(one.x, one.y, "--" if one.dashed else f"-{marker}", color=colour, label=label, markersize=4)
        if one.low is not None:
            ax.fill_between(one.x, one.low, one.high, color=colour, alpha=0.15, linewidth=0)
    every = np.concatenate([one.x for one in series.values()])
    if names:
        ax.set_xticks(range(len(names)), names, parse_math=False)
    elif every.min() > 0 and every.max() >= 50 * every.min():
        ax.set_xscale("log")
    ax.grid(axis="y", alpha=0.25)
    ax.legend(frameon=False)
    return ax


def bars(ax: Any, names: Sequence[str], values: Any, x_label: str, ends: Any = None) -> Any:
    """From the top down. `ends` holds the lows and the highs."""
    ax, places = _axes(ax, x_label, ""), -np.arange(len(names))
    ax.barh(
        places, values, xerr=None if ends is None else np.abs(np.subtract(ends, values)), color=_COLOURS[0]
    )
    shown = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]
    ax.set_yticks(places, shown, parse_math=False)
    return ax
