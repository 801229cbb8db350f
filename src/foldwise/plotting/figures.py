"""Lines with bands, bars with whiskers, and maps. A user's text is never read as mathematics."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
"""Okabe and Ito's, which colour-blind readers can tell apart."""
_MARKERS = "os^D"
_LONGEST_NAME, _MOST_POINTS = 40, 20_000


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


def points(ax: Any, groups: Mapping[str, Any], marked: Mapping[str, Any], marked_label: str) -> Any:
    """A map with no scale. Each group is (points, 2), and each marked point is ringed and named."""
    ax, count = _axes(ax, "", ""), sum(map(len, groups.values()))
    for at, (label, places) in enumerate(groups.items()):
        style = {
            "color": _COLOURS[at % len(_COLOURS)],
            "marker": _MARKERS[at % len(_MARKERS)],
            "linewidths": 0,
        }
        shown = places[:: count // _MOST_POINTS + 1]
        ax.scatter(*shown.T, s=float(np.clip(8000 / count, 3, 30)), alpha=0.7, label=label, **style)
    if marked:
        ax.scatter(
            *np.transpose(list(marked.values())),
            s=70,
            facecolors="none",
            edgecolors="black",
            label=marked_label,
        )
    for name, place in marked.items():
        ax.annotate(name, place, xytext=(6, 4), textcoords="offset points", fontsize=8, parse_math=False)
    ax.set_axis_off()
    ax.set_aspect("equal", "datalim")
    for handle in ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1)).legend_handles:
        handle.set_sizes([40])
    return ax


def save_figure(plot: Callable[[Any], Any], path: Any) -> None:
    """As PNG, without opening a window."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 6), layout="constrained")
    plot(figure.subplots())
    figure.savefig(path, format="png", dpi=120)
