"""64-bit hashes of numbers and of rows, which are the same on every machine."""

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.core.arrays import Array

_GOLDEN, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def mixed(bits: Array, salt: int) -> Array:
    """Of each of some uint64, after splitmix64."""
    bits = bits + np.uint64(int(salt) * int(_GOLDEN) % 2**64)
    for multiplier in (_FIRST, _SECOND):
        bits ^= bits >> np.uint64(31)
        bits *= multiplier
    return np.asarray(bits ^ bits >> np.uint64(31))


@kernel
def row_hashes(X: Array) -> Array:
    """Equal for rows of equal values, in either precision. They want mixing before their bits are used."""
    hashes, values = np.zeros(len(X), np.uint64), np.empty(X.shape[1])
    bits = values.view(np.uint64)
    for row in range(len(X)):
        for column in range(len(values)):
            values[column] = X[row, column] + 0.0 if X[row, column] == X[row, column] else np.inf
        total = np.uint64(0)
        for column in range(len(values)):
            cell = (bits[column] ^ bits[column] >> np.uint64(32)) + np.uint64(column + 1) * _GOLDEN
            cell *= _FIRST
            total += (cell ^ cell >> np.uint64(29)) * _SECOND
        hashes[row] = total
    return hashes


@step
def mix(seed: int) -> int:
    """The finalizer of SplitMix64, as a non-negative number."""
    bits = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(2))  # type: ignore[return-value]
