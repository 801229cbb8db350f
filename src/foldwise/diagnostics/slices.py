"""Where a model does badly, or a rival does better.

Slices are found on half of the held-out rows, and confirmed on the rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Array
from foldwise.learners.trees.estimators import DecisionTreeRegressor
from foldwise.learners.trees.text import conditions_at
from foldwise.learners.trees.tree import Tree
from foldwise.selection.columns import Columns, describing
from foldwise.selection.results.result import SweepResult, Which
from foldwise.stats.intervals import Scored, above_zero

_MOST, _FEWEST_ROWS, _MOST_CELLS = 3, 15, 5_000_000
_LEVEL, _WORSE = 0.02, 1.5


@dataclass(frozen=True)
class Slice:
    """The mean losses and the p-value are from the rows that had no part in finding it."""

    condition: str
    columns: tuple[str, ...]
    share: float
    loss: float
    reference: float
    """The loss on the other rows or, where there is a rival, its loss on these."""
    p_value: float


def weak_slices(result: SweepResult, rival: Which | None = None, *, X: Any = None) -> list[Slice]:
    """Up to three sets of rows on which the winner's loss is at least 1.5 times that elsewhere, or a rival's.

    `X` stands in for the sweep's rows, to describe slices by other columns.
    """
    held, columns = result.held_out, describing(result.setting.sample, X)
    random = np.random.default_rng(0)
    entries = random.permutation(np.flatnonzero(held.weight))[: max(_MOST_CELLS // len(columns.names), 2000)]
    finds = (random.permutation(held.clusters.max() + 1) % 2 == 0)[held.clusters[entries]]
    losses = held.losses(result.best)
    rivals = None if rival is None else held.losses(result.number(rival))
    if min(finds.sum(), (~finds).sum()) < 2 * _FEWEST_ROWS or not np.isfinite(losses[entries]).all():
        return []
    finding, testing = entries[finds], entries[~finds]
    excess = (losses if rivals is None else losses - rivals)[finding]
    model = DecisionTreeRegressor(
        max_depth=3,
        min_samples_leaf=max(_FEWEST_ROWS, len(excess) // 40),
        categorical_features=columns.categorical,
    )
    # Clipped, a few huge losses cannot make a slice of their own.
    clipped = excess.clip(*np.quantile(excess, [0.005, 0.995]))
    tree = model.fit(columns.matrix[held.rows[finding]], clipped, held.weight[finding]).tree_
    passes = model.decision_path(columns.matrix[held.rows[testing]]).tocsc()
    ours = Scored(losses[testing], held.weight[testing], held.clusters[testing])
    nodes, slices = _worst_nodes(tree, rivals is None), []
    for node in nodes:
        inside = passes[:, node].toarray()[:, 0] > 0
        if _FEWEST_ROWS / 2 < inside.sum() < len(inside):
            own = _within(ours, inside)
            other = (
                _within(ours, ~inside)
                if rivals is None
                else _within(ours._replace(terms=rivals[testing]), inside)
            )
            p_value = above_zero(own.minus(other))
            if p_value < _LEVEL / len(nodes) and own.risk - other.risk >= (_WORSE - 1) * abs(other.risk):
                condition, names = described(tree, node, columns)
                slices.append(Slice(condition, names, float(inside.mean()), own.risk, other.risk, p_value))
    return slices


def _ancestry(tree: Tree, node: int) -> list[int]:
    """The nodes from below the root down to this one."""
    return [*_ancestry(tree, int(tree.parents[node])), node] if node else []


def _worst_nodes(tree: Tree, against_the_rest: bool) -> list[int]:
    """Disjoint nodes of at most about half the rows, by how far their mean stands out, and how simply."""
    means = tree.value[:, 0, 0]
    shares = tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    standing = (means - means[0] * against_the_rest) * np.sqrt(shares) * (shares < 0.6) * 0.92**tree.depths
    taken: list[int] = []
    for node in np.argsort(-standing, kind="stable").tolist():
        related = any(node in _ancestry(tree, other) or other in _ancestry(tree, node) for other in taken)
        if standing[node] > standing.max() / 3 > 0 and not related:
            taken.append(node)
    return taken[:_MOST]


def _within(losses: Scored, some: Array) -> Scored:
    """The mean loss of some rows, as a term for every row: that mean, plus the row's influence on it."""
    mean = np.average(losses.terms[some], weights=losses.weight[some])
    share = np.average(some, weights=losses.weight)
    return losses._replace(terms=mean + some * (losses.terms - mean) / share)


def described(tree: Tree, node: int, columns: Columns) -> tuple[str, tuple[str, ...]]:
    """The conditions that lead to a node, and their columns."""
    conditions = {}
    for step in _ancestry(tree, node):
        parent = int(tree.parents[step])
        name, side = columns.names[tree.feature[parent]], int(step != parent + 1)
        # Of two bounds on the same side of a number, the later is the tighter.
        conditions[name, step + 2 if name in columns.levels else side] = conditions_at(
            tree, parent, name, columns.levels.get(name), digits=4
        )[side]
    names = tuple(dict.fromkeys(name for name, _ in conditions))
    texts = [text for name in names for (own, _), text in conditions.items() if own == name]
    return " and ".join(f"({text})" if " or " in text and len(texts) > 1 else text for text in texts), names
