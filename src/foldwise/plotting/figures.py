"""The kinds of figure, in one style. A user's text is never read as mathematics."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.text import shortened

_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
"""Okabe and Ito's, which colour-blind readers can tell apart. Markers and dashes differ too, for print."""
_MARKERS, _DASHES, _GREY = "os^D", ["-", "-.", ":", (0, (5, 1))], "#6b6b6b"
_LONGEST_NAME, _LONGEST_LABEL, _MOST_POINTS, _MOST_MARKERS = 30, 56, 20_000, 25


class Series(NamedTuple):
    x: Any
    y: Any
    low: Any = None
    high: Any = None
    dashed: bool = False


def _number(value: float, _: Any = None) -> str:
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e10 and value == round(value) else f"{value:.6g}"


def _axes(ax: Any, x_label: str, y_label: str) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.set_xlabel(shortened(x_label, _LONGEST_LABEL), parse_math=False)
    ax.set_ylabel(shortened(y_label, 40), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.locator_params(nbins=5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_number)
    return ax


def _name_ticks(
    axis: Any, places: Any, names: Sequence[str], most: int = _LONGEST_NAME, **style: Any
) -> None:
    axis.set_ticks(
        places,
        ["\n".join(shortened(line, most) for line in name.split("\n")[:3]) for name in names],
        parse_math=False,
        **style,
    )


def _legend(ax: Any, handles: Mapping[str, Any], **options: Any) -> Any:
    legend = ax.legend(list(handles.values()), ["x"] * len(handles), frameon=False, **options)
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set(text=shortened(label, _LONGEST_NAME + 6), parse_math=False)
    return legend


def lines(
    ax: Any, series: Mapping[str, Series], x_label: str, y_label: str, names: Sequence[str] = ()
) -> Any:
    """`names` label the positions 0, 1, 2 ... where x is not a number."""
    ax, handles = _axes(ax, x_label, y_label), {}
    for at, (label, one) in enumerate(series.items()):
        colour, marker = _COLOURS[at % len(_COLOURS)], _MARKERS[at % len(_MARKERS)]
        style = (
            {"marker": marker} if len(one.x) <= _MOST_MARKERS else {"linestyle": _DASHES[at % len(_DASHES)]}
        )
        style = {"linestyle": "--", "color": _GREY} if one.dashed else style | {"color": colour}
        [handles[label]] = ax.plot(one.x, one.y, label=label, markersize=4 if at else 6, **style)
        if one.low is not None:
            ax.fill_between(one.x, one.low, one.high, color=style["color"], alpha=0.15, linewidth=0)
    every = np.concatenate([one.x for one in series.values()], dtype=float)
    if names:
        is_crowded = len(names) * max(len(line) for name in names for line in name.split("\n")) > 45
        _name_ticks(
            ax.xaxis, range(len(names)), names, 16, **{"rotation": 35, "ha": "right"} if is_crowded else {}
        )
    elif len(every) and every.min() > 0 and every.max() >= 50 * every.min() and every.max() > 1:
        ax.set_xscale("log")
        ax.xaxis.get_major_locator().set_params(subs=(1, 3) if every.max() < 1000 * every.min() else (1,))
        ax.xaxis.set_major_formatter(_number)
        ax.minorticks_off()
    elif (every == every.round()).all():
        ax.locator_params(axis="x", integer=True)
    ax.grid(axis="y", alpha=0.25)
    _legend(ax, handles)
    return ax


def bars(ax: Any, names: Sequence[str], values: Any, x_label: str, ends: Any = None) -> Any:
    """From the top down. `ends` holds the lows and the highs."""
    ax, places = _axes(ax, x_label, ""), -np.arange(len(names))
    ax.barh(
        places, values, xerr=None if ends is None else np.abs(np.subtract(ends, values)), color=_COLOURS[0]
    )
    ax.locator_params(axis="x", nbins=3)
    _name_ticks(ax.yaxis, places, [name.replace("\n", " ") for name in names])
    return ax


def intervals(
    ax: Any, names: Sequence[str], figures: Any, marked: Any, labels: tuple[str, str], x_label: str
) -> Any:
    """From the top down.

    `figures` is (value, low, high) by name, and `labels` are for the `marked` and the rest.
    """
    ax, places, handles = _axes(ax, x_label, ""), -np.arange(len(names)), {}
    values, lows, highs = np.transpose(figures)
    styles = [(np.array(marked), _COLOURS[0], _COLOURS[0]), (~np.array(marked), _GREY, "white")]
    for label, (chosen, colour, fill) in zip(labels, styles, strict=True):
        if chosen.any():
            ax.hlines(places[chosen], lows[chosen], highs[chosen], color=colour)
            [handles[label]] = ax.plot(
                values[chosen], places[chosen], "o", color=colour, markerfacecolor=fill
            )
    ax.locator_params(axis="x", nbins=3)
    ax.grid(axis="x", alpha=0.25)
    _name_ticks(ax.yaxis, places, names, 32)
    _legend(ax, handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, columnspacing=1, handletextpad=0)
    return ax


def cloud(ax: Any, x: Any, y: Any, x_label: str, y_label: str, slope: float) -> Any:
    """Points, and the line through zero on which they would ideally lie."""
    ax, stride = _axes(ax, x_label, y_label), len(x) // (_MOST_POINTS // 4) + 1
    size, alpha = np.clip(5000 / len(x), 4, 24), np.clip(20 / np.sqrt(len(x)), 0.25, 0.8)
    ax.scatter(x[::stride], y[::stride], size, _COLOURS[0], alpha=alpha, linewidths=0, rasterized=True)
    ends = np.array([np.min(x), np.max(x)])
    ax.plot(ends, slope * ends, "--", color=_COLOURS[1])
    return ax


def grid(ax: Any, counts: Any, names: Sequence[str], x_label: str, y_label: str) -> Any:
    """A square table of counts, shaded by each row's shares."""
    ax = _axes(ax, x_label, y_label)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.pcolormesh(*[np.arange(len(names) + 1) - 0.5] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        if count:
            style = {
                "color": "white" if shares[row, column] > 0.55 else "black",
                "fontsize": 10 if len(names) < 6 else 7,
            }
            ax.text(column, row, f"{count:,}", ha="center", va="center", **style)
    names, places = [name.replace("\n", " ") for name in names], range(len(names))
    is_crowded = len(names) * max(map(len, names)) > 36
    _name_ticks(ax.xaxis, places, names, 14, **{"rotation": 35, "ha": "right"} if is_crowded else {})
    _name_ticks(ax.yaxis, places, names, 14)
    ax.invert_yaxis()
    return ax


def points(ax: Any, groups: Mapping[str, Any], marked: Mapping[str, Any], marked_label: str) -> Any:
    """A map with no scale. Each group is (points, 2), and each marked point is ringed and named."""
    ax, count, handles = _axes(ax, "", ""), sum(map(len, groups.values())), {}
    for at, (label, places) in enumerate(groups.items()):
        style = {
            "color": _COLOURS[at % len(_COLOURS)],
            "marker": _MARKERS[at % len(_MARKERS)],
            "linewidths": 0,
        }
        shown, size = places[:: count // _MOST_POINTS + 1], np.clip(6000 / count, 3, 30)
        handles[label] = ax.scatter(*shown.T, size, alpha=0.7, rasterized=True, **style)
    if marked:
        handles[marked_label] = ax.scatter(
            *np.transpose(list(marked.values())), 70, facecolors="none", edgecolors="black"
        )
    for name, place in marked.items():
        ax.annotate(name, place, xytext=(6, 4), textcoords="offset points", fontsize=8, parse_math=False)
    ax.set_axis_off()
    ax.set_aspect("equal", "datalim")
    for handle in _legend(
        ax, handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, columnspacing=0.8, handletextpad=0
    ).legend_handles:
        handle.set_sizes([40])
    return ax
