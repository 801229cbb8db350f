"""The best split of a boosted tree's node, from its table of sums.

With G and H the sums of gradients and curvatures, a side is worth G^2 / (H + l2).
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.compiled.eights import EIGHT, eight, lane
from foldwise.compiled.hashes import mix
from foldwise.compiled.jit import step
from foldwise.compiled.vector import if_less, multiply_add
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.learners.ensembles.histograms import BIN, MOST_BINS, sums_at

UNUSED, NUMBER, CATEGORY = range(3)
GAIN, PLACE, CUT, MISSING_LEFT, LEFTS = range(5)
"""The cells of a split. A cut is the highest code that goes left."""
_CATEGORY_PRIOR = 10.0
"""In rows. A smaller category is not placed by its own mean, and the others are shrunk by as many."""


class Binned(NamedTuple):
    """Columns are at places, in groups of eight that have about as many bins."""

    codes: Array
    by_place: Array
    kinds: Rows
    bins: Rows
    """Of each place."""
    starts: Rows
    """Of each group in a table, counted in bins."""
    has_missing: Array
    """For each group, whether one of its numbers is."""


class Limits(NamedTuple):
    leaves: int
    depth: int
    rows: int
    curvature: float
    l2: float
    columns: int
    is_best_first: bool


@step
def draw_places(data: Binned, wanted: int, seed: int, tried: Array) -> None:
    left = 0
    for kind in data.kinds:
        left += kind != UNUSED
    for place in range(len(data.kinds)):
        used = data.kinds[place] != UNUSED
        tried[place] = used and (wanted >= left or (mix(seed + place) >> 32) * left >> 30 < wanted)
        left, wanted = left - used, wanted - tried[place]


@step
def search_group(
    data: Binned,
    limits: Limits,
    table: Array,
    group: int,
    tried: Array,
    best: Floats,
    sides: Array,
    spare: Floats,
) -> None:
    """Improve on `best` if a place in this group can. For categories, `sides` gets which codes go left."""
    first, bins = data.starts[group] * BIN, data.starts[group + 1] - data.starts[group]
    numbers = 0
    for place in range(group * EIGHT, (group + 1) * EIGHT):
        numbers += tried[place] and data.kinds[place] == NUMBER
        if tried[place] and data.kinds[place] == CATEGORY:
            _search_categories(
                limits, table[first + place % EIGHT :], data.bins[place], place, best, sides, spare
            )
    whole = sums_at(table, first + (bins - 1) * BIN)
    for missing_right in range((numbers > 0) * (1 + data.has_missing[group])):
        skipped = sums_at(table, first) if missing_right else (eight(0.0), eight(0.0), eight(0.0))
        gains, cuts = _scan(limits, table, first, bins, whole, skipped)
        for column in range(EIGHT):
            place = group * EIGHT + column
            if lane(gains, column) > best[GAIN] and tried[place] and data.kinds[place] == NUMBER:
                cut, missing = np.intp(lane(cuts, column)), table[first + 2 * EIGHT + column]
                lefts = table[first + cut * BIN + 2 * EIGHT + column] - missing * missing_right
                best[GAIN], best[PLACE], best[CUT], best[LEFTS] = lane(gains, column), place, cut, lefts
                best[MISSING_LEFT] = not missing_right if missing else 2 * lefts > lane(whole[2], column)


@step
def _gain(gradient: Any, curvature: Any, all_gradient: Any, all_curvature: Any, l2: Any) -> Any:
    """The two sides' worth less the node's, in a form that does not cancel."""
    left = curvature + l2
    right = all_curvature - curvature + l2
    mean = all_gradient / (all_curvature + l2 + l2)
    excess = gradient - mean * left
    return excess * excess * (left + right) / (left * right) - mean * all_gradient * l2 / (all_curvature + l2)


@step
def _scan(limits: Limits, table: Array, first: int, bins: int, whole: Any, skipped: Any) -> tuple[Any, Any]:
    best = cuts = cut = eight(0.0)
    l2 = eight(limits.l2)
    fewest = eight(limits.rows - 0.5)
    lightest = multiply_add(whole[1], 1e-6, limits.curvature)
    most, heaviest = whole[2] - fewest, whole[1] - lightest
    for at in range(first, first + bins * BIN, BIN):
        gradient, curvature, count = sums_at(table, at)
        curvature, count = curvature - skipped[1], count - skipped[2]
        gain = _gain(gradient - skipped[0], curvature, whole[0], whole[1], l2)
        gain = if_less(fewest, count, if_less(count, most, gain, 0.0), 0.0)
        gain = if_less(lightest, curvature, if_less(curvature, heaviest, gain, 0.0), 0.0)
        cuts = if_less(best, gain, cut, cuts)
        best = if_less(best, gain, gain, best)
        cut = cut + 1.0
    return best, cuts


@step
def _search_categories(
    limits: Limits, table: Array, bins: int, place: int, best: Floats, sides: Array, runs: Floats
) -> None:
    """Order the categories by mean gradient, and try each end of that order against all the rest."""
    last, placed = (bins - 1) * BIN, 0
    all_gradient = table[last]
    all_curvature = table[last + EIGHT]
    rows = table[last + 2 * EIGHT]
    prior = _CATEGORY_PRIOR * all_curvature / rows
    below = 0.0, 0.0, 0.0
    for code in range(bins):
        upto = table[code * BIN] + 0.0, table[code * BIN + EIGHT] + 0.0, table[code * BIN + 2 * EIGHT] + 0.0
        gradient = upto[0] - below[0]
        curvature = upto[1] - below[1]
        count = upto[2] - below[2]
        below = upto
        if count >= min(_CATEGORY_PRIOR, limits.rows):
            mean, at = gradient / (curvature + prior), placed
            runs[code, 2], runs[code, 3], runs[code, 4] = gradient, curvature, count
            while at and runs[at - 1, 0] > mean:
                runs[at, 0], runs[at, 1], at = runs[at - 1, 0], runs[at - 1, 1], at - 1
            runs[at, 0], runs[at, 1], placed = mean, code, placed + 1
    taken = 0
    for backwards in range(2):
        gradient = curvature = count = 0.0
        for size in range(1, (placed + 1) // 2 + 1):
            code = int(runs[placed - size if backwards else size - 1, 1])
            gradient = gradient + runs[code, 2]
            curvature = curvature + runs[code, 3]
            count = count + runs[code, 4]
            if (
                min(count, rows - count) >= limits.rows
                and min(curvature, all_curvature - curvature) > limits.curvature
            ):
                gain = _gain(gradient, curvature, all_gradient, all_curvature, limits.l2)
                if gain > best[GAIN]:
                    best[GAIN] = gain
                    best[PLACE] = place
                    best[LEFTS] = count
                    taken = -size if backwards else size
    if taken:
        sides[:] = 0
        for at in range(placed + taken if taken < 0 else 0, placed if taken < 0 else taken):
            sides[np.intp(runs[at, 1])] = 1
        # Missing and unseen categories go right, which is the larger side if the node has none.
        if sides[0] if table[2 * EIGHT] else 2 * best[LEFTS] > rows:
            best[LEFTS] = rows - best[LEFTS]
            for code in range(MOST_BINS):
                sides[code] = not sides[code]
        sides[0], sides[bins:], best[MISSING_LEFT] = 0, 0, 0
