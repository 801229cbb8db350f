"""Ways to cut a deep tree back. Each marks the nodes that become leaves."""

import heapq

import numpy as np

from foldwise.compiled.jit import kernel
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.learners.trees.tree import LEAF, Tree


def best_first(tree: Tree, gains: Floats, stops: Array, leaves: int) -> Array:
    """Keep the splits that growing by largest gain would make before it had this many leaves."""
    result = np.ones_like(stops)
    # In float32, gains that differ by rounding alone tie, and the earlier node goes first.
    priority = -(gains / max(gains.max(), 1e-300)).astype(np.float32)
    frontier = [] if stops[0] else [(priority[0], 0)]
    for _ in range(leaves - 1):
        if not frontier:
            break
        node = heapq.heappop(frontier)[1]
        result[node] = False
        for child in (node + 1, int(tree.children_right[node])):
            if not stops[child]:
                heapq.heappush(frontier, (priority[child], child))
    return result


def _risks(tree: Tree) -> Floats:
    risks: Floats = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    return risks


def cost_complexity(tree: Tree, stops: Array, alpha: float) -> Array:
    """The smallest subtree that minimizes its leaves' total impurity + alpha x their number."""
    result = stops.copy()
    _prune(read_only(tree.children_right), _risks(tree) + alpha, result)
    return result


@kernel
def _prune(rights: Rows, costs: Floats, stops: Array) -> None:
    for node in range(len(rights) - 1, -1, -1):
        if not stops[node]:
            below = costs[node + 1] + costs[rights[node]]
            stops[node] = costs[node] <= below * (1 + 1e-12)
            costs[node] = min(costs[node], below)


def weakest_links(tree: Tree) -> tuple[Floats, Floats]:
    """The alphas at which the best subtree changes, from zero up, and the total impurity at each.

    A subtree's links are a heap of (-alpha, rise in impurity, leaves lost). A node absorbs the links below
    it that would go later than it does, since pruning it takes them along.
    """
    risks, rights = _risks(tree).tolist(), tree.children_right.tolist()
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    for node in reversed(range(tree.node_count)):
        if rights[node] == LEAF:
            heaps[node] = []
            continue
        smaller, links = sorted((heaps.pop(node + 1), heaps.pop(rights[node])), key=len)
        for link in smaller:
            heapq.heappush(links, link)
        rise, lost = max(risks[node] - risks[node + 1] - risks[rights[node]], 0.0), 1
        while links and -links[0][0] >= rise / lost:
            _, more_rise, more_lost = heapq.heappop(links)
            rise, lost = rise + more_rise, lost + more_lost
        heapq.heappush(links, (-rise / lost, rise, lost))
        heaps[node] = links
    steps = np.array(
        [(0.0, _risks(tree)[tree.children_right == LEAF].sum(), 0), *sorted(heaps[0], reverse=True)]
    )
    return np.abs(steps[:, 0]), steps[:, 1].cumsum()
