"""The compiled loop of boosting. Trees grow best leaf first, and only the smaller child's rows are summed.

The rows are cut into shards, whose number depends only on the data. Phases in which every shard does the same
task alternate with phases in which one thread decides the next task.
"""

import numpy as np

from foldwise.compiled import tickets
from foldwise.compiled.eights import EIGHT, load_eight, store_eight
from foldwise.compiled.hashes import mix
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.vector import DOUBLES, cell, load, magnitude, prefetch, put, splat, total
from foldwise.core.arrays import Array, Rows
from foldwise.learners.boosting.splits import (
    CUT,
    GAIN,
    LEFTS,
    MISSING_LEFT,
    NUMBER,
    PLACE,
    Binned,
    Limits,
    draw_places,
    search_group,
)
from foldwise.learners.boosting.state import (
    LARGE,
    NODES,
    NONE,
    PARENT,
    SEARCH,
    SMALL,
    SPLIT,
    START,
    SUM,
    TASK,
    TREE,
    UPDATE,
    Fit,
    Grown,
    Open,
    Shards,
)
from foldwise.learners.ensembles import histograms
from foldwise.learners.ensembles.histograms import BIN, MOST_BINS
from foldwise.losses.formulas import differentiate

_AT_ONCE, _CACHED_CODES = 1024, 2**19
_DEPTH, _COUNT, _PLACE = range(3)


@kernel
def work(
    data: Binned, limits: Limits, fit: Fit, shards: Shards, leaves: Open, grown: Grown, counters: Rows
) -> int:
    count = len(shards.sizes)
    while True:
        ticket = tickets.take(counters, count)
        if ticket < 0:
            return ticket
        shard, task = ticket % count, leaves.state[TASK]
        if ticket // count % 2:
            if shard == 0 and not _decide(data, limits, fit, shards, leaves, grown):
                tickets.finish_early(counters)
        elif task in (START, SPLIT):
            if task == START:
                _start(fit, shards, leaves.state[TREE], grown, shard, len(data.codes))
            else:
                _partition(data, shards, leaves, shard)
            if leaves.state[SMALL] != NONE:
                _tabulate(data, shards, leaves, shard)
        elif task == SEARCH:
            _search(data, limits, fit, shards, leaves, shard)
        else:
            _visit_leaves(fit, shards, leaves.state, grown, shard)
        tickets.hand_in(counters)


@step
def _start(fit: Fit, shards: Shards, tree: int, grown: Grown, shard: int, real: int) -> None:
    """The last shard ends in rows of no weight, past the `real` ones, which fill its last vector."""
    first = shards.bounds[shard]
    last = shards.bounds[shard + 1]
    output = tree % len(fit.scores)
    if output == 0:
        grown.losses[tree, shard] = differentiate(
            fit.formula, fit.setting, fit.scores, fit.y, fit.weight, fit.slopes, fit.bends, first, last
        )
    slopes = fit.slopes[output]
    bends = fit.bends[output]
    gradients = splat(0.0)
    curvatures = splat(0.0)
    for row in range(first, last, DOUBLES):
        gradients = gradients + magnitude(load(slopes, row))
        curvatures = curvatures + load(bends, row)
    gradient = total(gradients) / (last - first)
    curvature = total(curvatures) / (last - first)
    histograms.pack(slopes[first:last], bends[first:last], gradient, curvature, shards.packed[first:last])
    shards.sizes[shard, 0] = gradient / fit.gradient_unit
    shards.sizes[shard, 1] = curvature / fit.curvature_unit
    for row in range(first, last):
        put(shards.rows, row, row)
    shards.spans[shard, 0, 0], shards.spans[shard, 0, 1] = first, min(last, real)


@step
def _partition(data: Binned, shards: Shards, leaves: Open, shard: int) -> None:
    spans = shards.spans[shard]
    parent = leaves.state[PARENT]
    left = leaves.state[NODES] - 2
    first = spans[parent, 0]
    last = spans[parent, 1]
    codes = data.by_place[leaves.facts[parent, _PLACE]]
    lefts = rights = first
    for at in range(first, last):
        row = cell(shards.rows, at)
        side = np.intp(cell(leaves.goes_left, cell(codes, row)))
        put(shards.rows, lefts, row)
        put(shards.spare_rows, rights, row)
        lefts, rights = lefts + side, rights + 1 - side
    for at in range(rights - first):
        put(shards.rows, lefts + at, cell(shards.spare_rows, first + at))
    spans[left, 0], spans[left, 1], spans[left + 1, 0], spans[left + 1, 1] = first, lefts, lefts, last


@step
def _tabulate(data: Binned, shards: Shards, leaves: Open, shard: int) -> None:
    slot = leaves.state[SMALL]
    span = shards.spans[shard, leaves.nodes[slot]]
    table = leaves.tables[-shard if shard else slot]
    rows = shards.rows[span[0] : span[1]]
    block = shards.blocks[shard]
    cells = shards.cells[shard]
    adds = False
    while len(rows) or not adds:
        count = histograms.take_block(shards.packed, rows, block)
        for first in range(0, count, _AT_ONCE):
            last = min(first + _AT_ONCE, count)
            _add_groups(data.codes, rows[first:last], block[first:], rows[last : last + _AT_ONCE], cells)
        for group in range(len(cells)):
            bins, at = data.starts[group + 1] - data.starts[group], data.starts[group] * BIN
            histograms.drain(
                cells[group], bins, shards.sizes[shard, 0], shards.sizes[shard, 1], table, at, adds
            )
        rows, adds = rows[count:], True


@step
def _add_groups(codes: Array, rows: Array, block: Array, upcoming: Array, cells: Array) -> None:
    """A group's cells fit in the nearest cache. Meanwhile the next rows come from memory, a few at a time."""
    width, fetched = codes.shape[1], 0 if codes.size > _CACHED_CODES else len(upcoming)
    for group in range(len(cells)):
        for first in range(0, len(rows), 64):
            for row in upcoming[fetched : fetched + 64 // len(cells) + 1]:
                for line in range(0, width, 64):
                    prefetch(codes, row * width + line)
                fetched += 1
            histograms.add_rows(codes, group * EIGHT, rows[first : first + 64], block[first:], cells[group])


@step
def _search(data: Binned, limits: Limits, fit: Fit, shards: Shards, leaves: Open, piece: int) -> None:
    """Each piece takes every so-manieth group, of both nodes."""
    state, pieces = leaves.state, len(shards.sizes)
    small = leaves.tables[state[SMALL]]
    large = leaves.tables[state[LARGE]]
    tried = leaves.tried[piece]
    for side in range(2):
        slot = state[SMALL + side]
        if slot != NONE:
            leaves.splits[slot, piece, GAIN] = 1e-9
            draw_places(
                data, limits.columns, mix(mix(fit.seed + state[TREE]) + leaves.nodes[slot]), tried[side]
            )
    for group in range(piece, len(data.starts) - 1, pieces):
        cells = range(data.starts[group] * BIN, data.starts[group + 1] * BIN, EIGHT)
        for shard in range(1, pieces):
            for at in cells:
                store_eight(small, at, load_eight(small, at) + load_eight(leaves.tables[-shard], at))
        if state[LARGE] != NONE:
            for at in cells:
                store_eight(large, at, load_eight(large, at) - load_eight(small, at))
        for side in range(2):
            slot = state[SMALL + side]
            if slot != NONE and _may_split(limits, leaves, leaves.nodes[slot]):
                best, sides = leaves.splits[slot, piece], leaves.sides[slot, piece]
                search_group(
                    data, limits, leaves.tables[slot], group, tried[side], best, sides, shards.runs[piece]
                )


@step
def _may_split(limits: Limits, leaves: Open, node: int) -> bool:
    return bool(leaves.facts[node, _DEPTH] < limits.depth and leaves.facts[node, _COUNT] >= 2 * limits.rows)


@step
def _visit_leaves(fit: Fit, shards: Shards, state: Rows, grown: Grown, shard: int) -> None:
    """Sum each leaf's gradient and curvature, or add its value to the scores."""
    root, output = grown.starts[state[TREE]], state[TREE] % len(fit.scores)
    scores, slopes, bends = fit.scores[output], fit.slopes[output], fit.bends[output]
    for node in range(state[NODES]):
        if grown.routes[root + node, 0] == node:
            rows = shards.rows[shards.spans[shard, node, 0] : shards.spans[shard, node, 1]]
            value = grown.value[root + node]
            if state[TASK] == UPDATE:
                for row in rows:
                    put(scores, row, cell(scores, row) + value)
                continue
            gradient = curvature = 0.0
            for row in rows:
                gradient, curvature = gradient + cell(slopes, row), curvature + cell(bends, row)
            shards.sums[shard, node, 0], shards.sums[shard, node, 1] = gradient, curvature


@step
def _decide(data: Binned, limits: Limits, fit: Fit, shards: Shards, leaves: Open, grown: Grown) -> bool:
    """Set the next task, and say whether to go on."""
    state, done = leaves.state, leaves.state[TASK]
    root = grown.starts[state[TREE]]
    if done == UPDATE:
        state[TREE] += 1
        grown.starts[state[TREE]] = root + state[NODES]
        begin_tree(leaves, len(data.codes))
        return bool(state[TREE] + 1 < len(grown.starts))
    if done == SUM:
        for node in range(state[NODES]):
            gradient = curvature = 0.0
            for shard in range(len(shards.sums) * (grown.routes[root + node, 0] == node)):
                gradient = gradient + shards.sums[shard, node, 0]
                curvature = curvature + shards.sums[shard, node, 1]
            stiffness = max(curvature + limits.l2 * fit.curvature_unit, limits.curvature * fit.curvature_unit)
            grown.value[root + node] = -fit.rate * gradient / stiffness
        state[TASK] = UPDATE
        return not fit.pauses
    if done == START:
        _make_leaf(grown.routes[root:], 0)
    if done != SEARCH and state[SMALL] != NONE:
        state[TASK] = SEARCH
        return True
    slot, piece = _next_split(limits, leaves)
    state[TASK] = SUM if slot == NONE else SPLIT
    if slot != NONE:
        _split(data, limits, leaves, grown, slot, piece)
    return True


@step
def begin_tree(leaves: Open, rows: int) -> None:
    state = leaves.state
    state[TASK], state[NODES], state[SMALL], state[LARGE] = START, 1, 0, NONE
    leaves.nodes[:] = NONE
    leaves.nodes[0], leaves.facts[0, _DEPTH], leaves.facts[0, _COUNT] = 0, 0, rows


@step
def _make_leaf(routes: Array, node: int) -> None:
    routes[node, 0], routes[node, 1], routes[node, 2], routes[node, 3] = node, node, 0, node


@step
def _next_split(limits: Limits, leaves: Open) -> tuple[int, int]:
    """The slot and the piece that found it.

    With no limit on leaves, the smallest goes first, to keep few open.
    """
    chosen, top = (NONE, 0), -np.inf
    for slot in range(len(leaves.nodes) * (leaves.state[NODES] < 2 * limits.leaves - 1)):
        if leaves.nodes[slot] != NONE:
            gains, piece = leaves.splits[slot, :, GAIN], 0
            for other in range(len(gains)):
                piece = other if gains[other] > gains[piece] else piece
            priority = gains[piece] if limits.is_best_first else -leaves.facts[leaves.nodes[slot], _COUNT]
            if not gains[piece] > 1e-9:
                leaves.nodes[slot] = NONE
            elif priority > top:
                chosen, top = (slot, piece), priority
    return chosen


@step
def _split(data: Binned, limits: Limits, leaves: Open, grown: Grown, slot: int, piece: int) -> None:
    state, facts, split = leaves.state, leaves.facts, leaves.splits[slot, piece]
    parent = leaves.nodes[slot]
    left = state[NODES]
    place = np.intp(split[PLACE])
    root = grown.starts[state[TREE]]
    routes, sides = grown.routes[root:], leaves.goes_left
    if data.kinds[place] == NUMBER:
        sides[:] = 0
        sides[: np.intp(split[CUT]) + 1], grown.cuts[root + parent] = 1, split[CUT]
        sides[0] = split[MISSING_LEFT]
    else:
        for code in range(MOST_BINS):
            sides[code] = leaves.sides[slot, piece, code]
            grown.lefts[root + parent, code >> 3] |= sides[code] << (code & 7)
    route = routes[parent]
    route[0], route[1], route[2], route[3] = left, left + 1, place, left + 1 - sides[0]
    for child in range(left, left + 2):
        _make_leaf(routes, child)
        facts[child, _DEPTH] = facts[parent, _DEPTH] + 1
    facts[left, _COUNT], facts[left + 1, _COUNT] = split[LEFTS], facts[parent, _COUNT] - split[LEFTS]
    facts[parent, _PLACE] = place
    small = left + (facts[left, _COUNT] > facts[left + 1, _COUNT])
    large, state[PARENT], state[NODES] = 2 * left + 1 - small, parent, left + 2
    leaves.nodes[slot] = state[SMALL] = NONE
    if state[NODES] < 2 * limits.leaves - 1 and _may_split(limits, leaves, large):
        leaves.nodes[slot], free = large, 0
        while leaves.nodes[free] != NONE:
            free += 1
        leaves.nodes[free], state[SMALL], state[LARGE] = small, free, slot
