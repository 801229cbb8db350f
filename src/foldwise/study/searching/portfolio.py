"""The candidates that `fit` tries on a table: as many of the most promising as its effort allows."""

from collections.abc import Iterator
from itertools import chain

from foldwise.study.searching.entries import CURVED, Entries, Entry

BASELINE = 0
"""The constant's number among the candidates. Being first, it wins a tie."""


def portfolio(entries: Entries, allowance: float) -> tuple[list[Entry], list[Entry]]:
    """Those that fit the allowance for one fit of each, most promising first, and those that do not."""
    taken, left_out, spent = list[Entry](), list[Entry](), 0.0
    for entry in _by_promise(entries, allowance):
        if entries.source:
            entry = entry._replace(grid={"source": [entries.source.step]} | entry.grid)
        fits = (
            spent + entry.cost <= allowance * (1.5 if len(taken) < 3 else 1) or entry.cost < allowance / 100
        )
        (taken if fits else left_out).append(entry)
        spent += entry.cost * fits
    return taken, left_out


def _by_promise(of: Entries, allowance: float) -> Iterator[Entry]:
    is_small = of.size.rows < 8000
    usual = 10 if is_small else 31 if of.size.rows < 100_000 else 63
    yield of.constant()
    yield from chain(of.of_words(), of.of_bags(), of.semi_supervised())

    linear, curved = of.linear(of.plain), of.linear(of.bent, CURVED)
    share, leaf = (0.3, 5) if is_small else (0.4, 20)
    boosting = of.boosting(allowance * 0.6, leaves=usual, share=share, leaf=leaf)
    yield from [linear, *boosting] if linear.cost < allowance * 0.9 else [*boosting, linear]
    yield of.tree()
    yield from of.sparse(of.plain)
    yield curved
    if of.is_skewed:
        yield from map(of.logged, [linear, curved])
    yield of.forest(allowance * 0.3, "random", share=0.7, leaf=1)

    few, distance = (4, 60) if is_small else (8, 35)
    loss = "absolute_error" if of.metric == "mae" else ""
    yield from of.boosting(allowance * 0.3, leaves=few, share=0.5, leaf=10, loss=loss, distance=distance)
    yield from of.boosting(allowance * 0.3, leaves=31 if is_small else 3 * usual, share=0.7, leaf=20)
    yield of.network(allowance * 0.3, (64, 64), alpha=3e-4)
    yield of.kernel(of.plain)
    yield of.neighbours()
    yield from of.generative()
    yield from of.polynomial(linear)

    if not of.classes:  # On a target with little noise, the usual boosters stop while they still gain.
        yield from of.boosting(allowance * 0.2, leaves=10, share=0.5, leaf=2, distance=140)
    if of.is_skewed:
        yield from map(of.logged, of.sparse(of.bent))
    yield of.forest(allowance * 0.2, "best", share=0.4, leaf=5)
    if of.is_skewed:
        yield from of.boosting(allowance * 0.2, leaves=usual, share=0.3, leaf=5, loss="poisson")
    yield from of.boosting(allowance * 0.2, leaves=64, share=0.25, leaf=3)
    if allowance > max(24_000 * of.size.boosting_round(10), 4) and of.y.ndim == 1:
        yield from _with_time_to_spare(of, allowance)


def _with_time_to_spare(of: Entries, allowance: float) -> Iterator[Entry]:
    yield from of.boosting(allowance * 0.1, leaves=2, share=1.0, leaf=10, distance=120)
    yield from of.boosting(allowance * 0.1, leaves=18, share=0.15, leaf=2)
    yield of.kernel(of.evened)
    yield of.forest(allowance * 0.1, "best", share=0.33, leaf=1)
    yield of.network(allowance * 0.1, (64,), alpha=3e-3)
    yield of.network(allowance * 0.2, (256, 128), alpha=1e-4)
