"""Dot products and updates on runs of cells in contiguous float64 arrays, by offset and length."""

from foldwise.compiled.jit import step
from foldwise.compiled.vector import DOUBLES, cell, load, load_doubles, multiply_add, put, splat, store, total
from foldwise.core.arrays import Array, Floats


@step
def dot(a: Floats, at: int, b: Floats, to: int, count: int) -> float:
    whole, lanes = count // DOUBLES * DOUBLES, splat(0.0)
    for offset in range(0, whole, DOUBLES):
        lanes = multiply_add(load(a, at + offset), load(b, to + offset), lanes)
    result = total(lanes)
    for offset in range(whole, count):
        result += cell(a, at + offset) * cell(b, to + offset)
    return float(result)


@step
def add_multiple(factor: float, source: Array, at: int, target: Floats, to: int, count: int) -> None:
    """target[to:] += factor * source[at:], where the source may be float32."""
    whole = count // DOUBLES * DOUBLES
    for offset in range(0, whole, DOUBLES):
        lanes = multiply_add(factor, load_doubles(source, at + offset), load(target, to + offset))
        store(target, to + offset, lanes)
    for offset in range(whole, count):
        put(target, to + offset, cell(target, to + offset) + factor * cell(source, at + offset))
