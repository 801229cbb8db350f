"""Extend a learning curve: risk(n) = a + b n^-c, with the uncertainty of a, b and c."""

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Floats

_EXPONENTS = np.geomspace(0.2, 1.6, 24)
_DRAWS = 2000


class PowerLaws(NamedTuple):
    """Draws of the curve risk(n) = level + excess ((rows / n)^exponent - 1)."""

    rows: float
    level: Floats
    excess: Floats
    exponent: Floats

    def at(self, rows: float) -> Floats:
        return self.level + self.excess * ((self.rows / rows) ** self.exponent - 1)


def fit_power_laws(sizes: Floats, risks: Floats, covariance: Floats, rows: float, floor: float) -> PowerLaws:
    """Generalized least squares for each exponent, weighted by its likelihood.

    No curve falls below `floor`.
    """
    unit = float(np.abs(risks).max()) or 1.0
    risks, random = risks / unit, np.random.default_rng(0)
    # No real curve is quite a power law, least of all far from its end.
    covariance = covariance / unit**2 + np.diag((0.1 * (risks - risks[-1])) ** 2 + 1e-12)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    shapes = (rows / sizes) ** _EXPONENTS[:, None] - 1
    designs = whiten @ np.stack([np.ones_like(shapes), shapes], axis=2)
    targets = whiten @ risks
    solvers = np.linalg.pinv(designs)
    misfits = np.square(targets - (designs @ solvers) @ targets).sum(axis=1)
    inflation = max(misfits.min() / max(len(sizes) - 3, 1), 1.0)
    chances = np.exp((misfits.min() - misfits) / (2 * inflation))
    drawn = random.choice(len(_EXPONENTS), _DRAWS, p=chances / chances.sum())
    noise = np.sqrt(inflation) * random.standard_normal((_DRAWS, len(sizes)))
    level, excess = unit * np.einsum("dps,ds->pd", solvers[drawn], targets + noise)
    # Real curves bend: a tree, say, speeds up once it has the rows for a finer pattern.
    level, excess = np.maximum(level, floor), excess * random.lognormal(0, 0.35, _DRAWS)
    possible = excess <= level - floor
    kept = possible if possible.mean() > 0.1 else slice(None)
    return PowerLaws(rows, level[kept], np.minimum(excess, level - floor)[kept], _EXPONENTS[drawn][kept])
