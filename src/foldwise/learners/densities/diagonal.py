"""The two passes over the rows that normal laws with diagonal covariances need."""

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.compiled.vector import DOUBLES, cell, load, load_some, multiply_add, splat, store_some, total
from foldwise.core.arrays import Floats


def squares(X: Floats, roots: Floats, means: Floats) -> Floats:
    """|root (x - mean)|^2, as (laws, rows)."""
    found, shifts = np.empty((len(means), len(X))), np.multiply(-roots, means, order="C")
    _squares(np.ascontiguousarray(X), np.ascontiguousarray(roots), shifts, found)
    return found


def sums(X: Floats, shares: Floats) -> Floats:
    """`shares` times X, and times its squares."""
    found = np.empty((2, len(shares), X.shape[1]))
    _sums(np.ascontiguousarray(X), np.ascontiguousarray(shares), *found)
    return found


@kernel
def _squares(X: Floats, roots: Floats, shifts: Floats, found: Floats) -> None:
    width = X.shape[1]
    whole, rest = width - width % DOUBLES, width % DOUBLES
    for row in range(len(X)):
        end = load_some(X, row * width + whole, rest)
        for law in range(len(roots)):
            own = law * width
            z = multiply_add(end, load_some(roots, own + whole, rest), load_some(shifts, own + whole, rest))
            lanes = z * z
            for at in range(0, whole, DOUBLES):
                z = multiply_add(load(X, row * width + at), load(roots, own + at), load(shifts, own + at))
                lanes = multiply_add(z, z, lanes)
            found[law, row] = total(lanes)


@kernel
def _sums(X: Floats, shares: Floats, firsts: Floats, seconds: Floats) -> None:
    count, width = X.shape
    for at in range(0, width, DOUBLES):
        for law in range(len(shares)):
            first = second = splat(0.0)
            for row in range(count):
                x = load_some(X, row * width + at, width - at)
                weighted = x * cell(shares, law * count + row)
                first, second = first + weighted, multiply_add(weighted, x, second)
            store_some(firsts, law * width + at, width - at, first)
            store_some(seconds, law * width + at, width - at, second)
