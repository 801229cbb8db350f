"""Measures of how much alike the targets of related rows are."""

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Rows


def sample(rows: Rows, most: int) -> Rows:
    """At most `most` of the rows, in order, and the same ones every time."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def codes_of(values: Floats) -> Rows:
    """0, 1, ... in order of value. All NaNs share the last code."""
    return np.unique(values, return_inverse=True)[1]


def scores_of(labels: Floats, are_classes: bool) -> Floats:
    """Rows x k, centred: the ranks of a quantity, which no outlier sways, or indicators of the classes."""
    if are_classes:
        codes = codes_of(labels)
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:20]
        scores = (codes[:, None] == commonest).astype(np.float64)
    else:
        scores = pl.Series(labels).rank().to_numpy()[:, None] / len(labels)
    return np.asarray(scores - scores.mean(axis=0))


def group_means(scores: Floats, codes: Rows) -> Floats:
    """Groups x k, for codes with no gaps."""
    sums = np.column_stack([np.bincount(codes, column) for column in scores.T])
    return np.asarray(sums / np.bincount(codes)[:, None])


def explained(scores: Floats, codes: Rows) -> tuple[float, float]:
    """The share of variance between groups, adjusted for their number, and its z-score if there is none.

    The z-score is Paulson's approximation for the F statistic of a one-way analysis of variance.
    """
    between, within = int(codes.max()), len(codes) - int(codes.max()) - 1
    total = float(scores.var(axis=0).sum()) * len(codes)
    if not between or not within or total < 1e-12:
        return 0.0, 0.0
    left = max(float(((scores - group_means(scores, codes)[codes]) ** 2).sum()), 1e-12 * total)
    root = (max(total - left, 0.0) / between / (left / within)) ** (1 / 3)
    a, b = 2 / (9 * between), 2 / (9 * within)
    z = ((1 - b) * root - (1 - a)) / (a + b * root**2) ** 0.5
    return 1 - left / within / (total / (len(codes) - 1)), z


def autocorrelation(scores: Floats) -> float:
    """Between each row and the next."""
    centred = scores - scores.mean(axis=0)
    total = float((centred**2).sum())
    return float((centred[1:] * centred[:-1]).sum()) / total if total > 1e-12 else 0.0


def detrended(scores: Floats, position: Floats, degree: int) -> Floats:
    """What a smooth curve in `position` leaves over."""
    scaled = 2 * (position - position.min()) / np.ptp(position) - 1
    basis = np.polynomial.legendre.legvander(scaled, degree)
    return np.asarray(scores - basis @ np.linalg.lstsq(basis, scores)[0])
