"""Compare each query with every reference: a float32 scan finds a short list, and float64 decides.

The scan's distance d' (squared, for Euclid) differs from the true d by at most e (3 |q| + 2 d), where |q|
is the centred query's own distance from zero and e a few roundings for each column. A reference is passed
over only when that bound rules it out, so the result is that of float64 throughout.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.jit import kernel, step
from foldwise.compiled.tiles import (
    LARGEST,
    SQUARED,
    SUMMED,
    TILE,
    norm_tile,
    product_tile,
    with_gap,
    with_one_gap,
)
from foldwise.compiled.vector import (
    DOUBLES,
    SINGLES,
    aligned,
    at_most,
    count_bits,
    least,
    load,
    load_doubles,
    lowest_bit,
    padded,
    splat,
    store,
    total,
)
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.threads import each, slices

SEQUENTIAL_WIDTH = 16
"""Up to this many columns, distances are summed in the tree's order, so that both searches tie alike."""
_CLIP = 1e15
_NO_LIMIT = 3e38
_QUERIES_AT_ONCE = 128


class Panels(NamedTuple):
    """References as (x - centre) * scale in float32: cells[panel, column, lane], and each one's start."""

    rows: Rows
    centre: Floats
    scale: float
    norm: float
    cells: Array
    starts: Array


class _Lists(NamedTuple):
    """Each query's short list, the score that a newcomer must not exceed, and room to rank one list."""

    scores: Array
    members: Rows
    counts: Rows
    limits: Array
    sizes: Floats
    exact: Floats
    ranked: Floats
    ranked_members: Rows
    ties: Rows


def build(X: Array, rows: Rows, norm: float) -> Panels:
    sample = np.sort(X[rows[:: len(rows) // 64 + 1]].astype(np.float64), axis=0)
    spread = float((sample[len(sample) * 7 // 8] - sample[len(sample) // 8]).max())
    count, width = padded(len(rows), SINGLES), X.shape[1]
    panels = Panels(
        rows,
        sample[len(sample) // 2].copy(),
        1 / spread if 1e-300 < spread < 1e300 else 1.0,
        norm,
        aligned(count * width, np.float32).reshape(-1, width, SINGLES),
        aligned(count, np.float32),
    )
    each(lambda part: _pack(X, panels, part.start, part.stop), slices(len(panels.cells), 2**14 // width + 1))
    return panels


def search(X: Array, panels: Panels, queries: Floats, distances: Floats, neighbours: Rows) -> None:
    """Fill in each query's nearest rows of X and their distances, squared for Euclid."""
    count = padded(min(len(queries), _QUERIES_AT_ONCE), TILE)
    room = padded(2 * distances.shape[1] + 2 * SINGLES, SINGLES)
    lists = _Lists(
        aligned(count * room, np.float32).reshape(count, room),
        np.empty((count, room), np.intp),
        np.empty(count, np.intp),
        np.empty(count, np.float32),
        np.empty(count),
        np.empty(room + DOUBLES),
        np.empty(room),
        np.empty(room, np.intp),
        np.empty(room, np.intp),
    )
    packed = np.zeros((count // TILE, X.shape[1], TILE), np.float32)
    _search(X, panels, queries, packed, aligned(TILE * SINGLES, np.float32), lists, distances, neighbours)


@step
def _narrowed(value: float, centre: float, scale: float) -> float:
    return np.float32(min(max((value - centre) * scale, -_CLIP), _CLIP))  # type: ignore[return-value]


@kernel
def _pack(X: Array, panels: Panels, first: int, last: int) -> None:
    for position in range(first * SINGLES, last * SINGLES):
        cells, lane = panels.cells[position // SINGLES], position % SINGLES
        source, size = X[panels.rows[min(position, len(panels.rows) - 1)]], 0.0
        for column in range(len(source)):
            value = _narrowed(source[column], panels.centre[column], panels.scale)
            cells[column, lane] = value
            size += np.float64(value) * value
        panels.starts[position] = (
            np.inf if position >= len(panels.rows) else 0.0 if panels.norm != SQUARED else size
        )


@kernel
def _search(
    X: Array,
    panels: Panels,
    queries: Floats,
    packed: Array,
    tile: Array,
    lists: _Lists,
    distances: Floats,
    neighbours: Rows,
) -> None:
    width, k = X.shape[1], distances.shape[1]
    for first in range(0, len(queries), len(lists.counts)):
        block = queries[first : first + len(lists.counts)]
        _start(panels, block, packed, lists)
        for panel in range(len(panels.cells)):
            for group in range((len(block) + TILE - 1) // TILE):
                close = _score_tile(panels, panel, packed, group, width, lists.limits, tile)
                while close:
                    slot = lowest_bit(close)
                    close &= close - 1
                    query = group * TILE + slot
                    if (
                        _admit(lists, query, tile, slot * SINGLES, panel * SINGLES)
                        > lists.scores.shape[1] - SINGLES
                    ):
                        _shorten(X, panels, block[query], lists, query, k, np.bool_(False))
        for query in range(len(block)):
            _shorten(X, panels, block[query], lists, query, k, np.bool_(True))
            for rank in range(k):
                distances[first + query, rank] = lists.ranked[rank]
                neighbours[first + query, rank] = panels.rows[lists.ranked_members[rank]]


@step
def _start(panels: Panels, block: Floats, packed: Array, lists: _Lists) -> None:
    for query in range(len(lists.counts)):
        lists.counts[query] = 0
        lists.limits[query] = _NO_LIMIT if query < len(block) else -np.inf
    for query in range(len(block)):
        size = 0.0
        for column in range(block.shape[1]):
            value = np.float64(_narrowed(block[query, column], panels.centre[column], panels.scale))
            packed[query // TILE, column, query % TILE] = value if panels.norm != SQUARED else -2 * value
            size = with_one_gap(panels.norm, size, value)
        lists.sizes[query] = size


@step
def _score_tile(
    panels: Panels, panel: int, packed: Array, group: int, width: int, limits: Array, tile: Array
) -> int:
    """Score eight queries against one panel. Returns a bit for each query that has a close reference."""
    start = load(panels.starts, panel * SINGLES)
    at = group * width * TILE
    to = panel * width * SINGLES
    if panels.norm == SUMMED:
        scores = norm_tile(SUMMED, packed, at, TILE, panels.cells, to, SINGLES, width, start)
    elif panels.norm == LARGEST:
        scores = norm_tile(LARGEST, packed, at, TILE, panels.cells, to, SINGLES, width, start)
    else:
        scores = product_tile(packed, at, TILE, panels.cells, to, SINGLES, width, start)
    close = 0
    for slot in range(TILE):
        store(tile, slot * SINGLES, scores[slot])
        close |= int(at_most(scores[slot], limits[np.uintp(group * TILE + slot)]) != 0) << slot
    return close


@step
def _admit(lists: _Lists, query: int, tile: Array, at: int, first_member: int) -> int:
    close, count = at_most(load(tile, at), lists.limits[query]), lists.counts[query]
    while close:
        lane = lowest_bit(close)
        close &= close - 1
        lists.scores[query, count] = tile[at + lane]
        lists.members[query, count] = first_member + lane
        count += 1
    lists.counts[query] = count
    return int(count)


@step
def _shorten(
    X: Array, panels: Panels, point: Floats, lists: _Lists, query: int, k: int, final: np.bool_
) -> None:
    """Drop the members that cannot be among the k nearest. Near-ties, and the final order, need float64."""
    scores, members, size = lists.scores[query], lists.members[query], lists.sizes[query]
    offset = 0.0 if panels.norm != SQUARED else size
    error = (2 * len(point) + 8) * 2.0**-24
    # The k-th true distance is at most `reach`, unless clipping has drawn distant points closer.
    reach = (_bound_on_kth(scores, lists.counts[query], k) + offset + 3 * error * size) / (1 - 2 * error)
    if max(reach, size) < (_CLIP / 8 if panels.norm != SQUARED else _CLIP**2 / 64) and error < 0.25:
        lists.limits[query] = min(lists.limits[query], _limit(reach, size, offset, error))
    count, limit = 0, lists.limits[query]
    for position in range(lists.counts[query]):
        scores[count], members[count] = scores[position], members[position]
        count += scores[position] <= limit
    if final or count > k + (len(scores) - SINGLES - k) // 2:
        _rank(X, panels, point, members[:count], lists)
        count, unit = k, panels.scale if panels.norm != SQUARED else panels.scale**2
        for rank in range(k):
            members[rank] = lists.ranked_members[rank]
            scores[rank] = min(lists.ranked[rank] * unit - offset, limit)
        lists.limits[query] = min(limit, _limit(lists.ranked[k - 1] * unit, size, offset, error))
    lists.counts[query] = count


@step
def _limit(reach: float, size: float, offset: float, error: float) -> float:
    """The highest score of a reference whose true distance is at most `reach`."""
    return reach + 1.25 * error * (3 * size + 2 * reach) + 1e-30 - offset


@step
def _bound_on_kth(scores: Array, count: int, k: int) -> float:
    """A value with at least k scores at or under it, and not many more, found by halving."""
    low, high = scores[0], scores[0]
    for position in range(count):
        low, high = min(low, scores[position]), max(high, scores[position])
    for position in range(count, (count + SINGLES - 1) // SINGLES * SINGLES):
        scores[position] = np.inf
    for _ in range(32):
        middle, under = np.float32(0.5) * (low + high), 0
        for at in range(0, count, SINGLES):
            under += count_bits(at_most(load(scores, at), middle))
        if under < k:
            low = middle
        else:
            high = middle
            if under <= k + k // 16:
                break
    return np.float64(high)


@step
def _rank(X: Array, panels: Panels, point: Floats, members: Rows, lists: _Lists) -> None:
    """Sort by true distance, by counting the nearer members. Equals keep their order, which is by row."""
    exact, count = lists.exact, len(members)
    for position in range(count):
        exact[position] = _distance(X[panels.rows[members[position]]], point, panels.norm)
        lists.ties[position] = 0
    store(exact, count, splat(np.inf))
    for position in range(count):
        nearer = 0
        for at in range(0, count, DOUBLES):
            nearer += DOUBLES - count_bits(at_most(exact[position], load(exact, at)))
        rank = nearer + lists.ties[nearer]
        lists.ties[nearer] += 1
        lists.ranked[rank], lists.ranked_members[rank] = exact[position], members[position]


@step
def _distance(reference: Array, point: Floats, norm: float) -> float:
    whole = len(point) // DOUBLES * DOUBLES if len(point) > SEQUENTIAL_WIDTH else 0
    lanes = splat(0.0)
    for at in range(0, whole, DOUBLES):
        gap = load_doubles(reference, at) - load(point, at)
        lanes = with_gap(norm, lanes, gap)
    distance = 0.0 - least(0.0 - lanes) if norm == LARGEST else total(lanes)
    for column in range(whole, len(point)):
        distance = with_one_gap(norm, distance, reference[column] - point[column])
    return float(distance)
