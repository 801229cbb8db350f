"""Finding a few columns whose sum or product is the target."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats

_MOST_TERMS = 6
_MOST_STEPS = 12
_MOST_PAIRED = 500


@dataclass(frozen=True)
class Sum:
    columns: list[int]
    weights: Floats
    of_logarithms: bool = False

    def formula(self, names: list[str]) -> str:
        unit = np.abs(self.weights) / np.abs(self.weights).max()
        if unit.min() < 0.98:
            kind = "product of powers" if self.of_logarithms else "weighted sum"
            return f"a {kind} of {', '.join(map(repr, names))}"
        plus, minus = (" * ", " / ") if self.of_logarithms else (" + ", " - ")
        terms = sorted(zip(self.weights < 0, names, strict=True), key=lambda term: term[0])
        text = "".join((minus if negative else plus) + repr(name) for negative, name in terms)
        return text.removeprefix(plus).strip()


def find_sum(X: Floats, y: Floats) -> Sum | None:
    """Two to six columns that give y: within rounding with equal weights, or exactly with any."""
    if found := _search(X, y):
        return found
    positive = np.flatnonzero(np.fmin.reduce(X, axis=0) >= 0)
    rows = y > 0
    if y.min() < 0 or rows.mean() < 0.5:
        return None
    factors = X[rows][:, positive]
    found = _search(np.log(np.where(factors > 0, factors, np.nan)), np.log(y[rows]))
    return found and Sum(positive[found.columns].tolist(), found.weights, of_logarithms=True)


def _search(X: Floats, y: Floats) -> Sum | None:
    if X.shape[1] < 2 or y.min() == y.max():
        return None
    y = y / np.abs(y).max()
    chosen = _forward(_standardized(X), _standardized(y[:, None])[:, 0])
    # Columns chosen on the way may have stood in for the right ones: shed all that are not needed.
    while len(chosen) >= 2:
        weights, left, losses = _fit(X[:, chosen], y)
        if left > 1e-3 and not np.isnan(X[:, chosen]).any():
            return None
        weakest = int(losses.argmin())
        if left > 1e-3 or losses[weakest] < max(left, 1e-10):
            del chosen[weakest if left < 1 else -1]
            continue
        equal = np.abs(weights).min() >= 0.98 * np.abs(weights).max()
        order = np.argsort(chosen)
        found = len(chosen) <= _MOST_TERMS and (equal or left < 1e-10)
        return Sum(sorted(chosen), weights[order]) if found else None
    return None


def _standardized(X: Floats) -> Floats:
    """Centred columns of length one or zero, with zeros for what is missing."""
    filled = ~np.isnan(X)
    centred = np.where(filled, X - np.nansum(X, axis=0) / filled.sum(axis=0).clip(1), 0.0)
    return np.asarray(centred / np.linalg.norm(centred, axis=0).clip(1e-300))


def _forward(Z: Floats, y: Floats) -> list[int]:
    """Orthogonal least squares from the best pair, as neither end of a difference need help alone."""
    fit = Z.T @ y
    paired = np.argsort(-np.abs(fit), kind="stable")[:_MOST_PAIRED]
    r, gram = fit[paired], Z[:, paired].T @ Z[:, paired]
    gains = (r[:, None] ** 2 + r**2 - 2 * gram * np.outer(r, r)) / np.where(
        gram**2 < 1 - 1e-12, 1 - gram**2, np.inf
    )
    start = paired[list(np.unravel_index(gains.argmax(), gains.shape))].tolist()

    chosen: list[int] = []
    basis, room = np.empty((len(y), 0)), (Z**2).sum(axis=0)
    while len(chosen) < min(_MOST_STEPS, len(y) // 5) and y @ y > 1e-12 and room.max() > 1e-12:
        gains = np.where(room > 1e-12, (Z.T @ y) ** 2 / room.clip(1e-12), -1)
        column = start.pop() if start and room[start[-1]] > 1e-12 else int(gains.argmax())
        direction = Z[:, column] - basis @ (basis.T @ Z[:, column])
        direction /= np.linalg.norm(direction)
        basis, y = np.column_stack([basis, direction]), y - direction * (direction @ y)
        room -= (Z.T @ direction) ** 2
        chosen.append(column)
    return chosen


def _fit(X: Floats, y: Floats) -> tuple[Floats, float, Floats]:
    """The weights, the share of variance left, and how much more each column's removal would leave.

    Incomplete rows are left out, and then the 2% that fit worst: real totals have typing errors.
    """
    rows = np.flatnonzero(~np.isnan(X).any(axis=1))
    for _ in range(2):
        if len(rows) < max(5 * X.shape[1], len(y) / 4) or np.ptp(y[rows]) == 0:
            return np.zeros(X.shape[1]), 1.0, np.zeros(X.shape[1])
        Z, target = _standardized(X[rows]), _standardized(y[rows, None])[:, 0]
        inverse = np.linalg.pinv(Z.T @ Z, rcond=1e-14, hermitian=True)
        slopes = inverse @ (Z.T @ target)
        errors = (target - Z @ slopes) ** 2
        weights = slopes / X[rows].std(axis=0).clip(1e-150)
        rows = rows[np.argsort(errors)[: len(rows) - len(rows) // 50]]
    return weights, float(errors.sum()), slopes**2 / np.diag(inverse).clip(1e-150)
