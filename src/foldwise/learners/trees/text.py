"""A tree as nested rules in plain text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from foldwise.learners.trees.tree import LEAF, Tree

type Levels = Sequence[str] | Mapping[float, str]
"""The names of a column's codes."""


def as_text(
    tree: Tree,
    columns: Sequence[str],
    levels: Mapping[str, Levels],
    outcome: Callable[[int], str],
    max_depth: int | None,
) -> str:
    lines = []
    pending = [(0, "all rows")]
    while pending:
        node, condition = pending.pop()
        depth, right = tree.depths[node], int(tree.children_right[node])
        line = f"{'  ' * depth}{condition} ({tree.n_node_samples[node]:,})"
        if right == LEAF or depth == max_depth:
            line += f" -> {outcome(node)}" + ("" if right == LEAF else " ...")
        else:
            name = columns[tree.feature[node]]
            conditions = conditions_at(tree, node, name, levels.get(name))
            pending += [(right, conditions[1]), (node + 1, conditions[0])]
        lines.append(line)
    return "\n".join(lines)


def conditions_at(tree: Tree, node: int, name: str, levels: Levels | None, digits: int = 7) -> list[str]:
    """For the left child and the right."""
    threshold = tree.threshold[node]
    if np.isnan(threshold):
        names: Mapping[Any, str] = levels if isinstance(levels, Mapping) else dict(enumerate(levels or ()))
        listed = ", ".join(names.get(code, f"{code:g}") for code in tree.left_categories(node).tolist())
        sides = [f"{name} in {{{listed}}}", f"{name} not in {{{listed}}}"] if listed else []
    else:
        shown = f"{threshold:.{digits}g}" if abs(threshold) < 10**digits else f"{threshold:.{digits + 7}g}"
        sides = [f"{name} <= {shown}", f"{name} > {shown}"] if np.isfinite(threshold) else []
    missing = 0 if tree.missing_go_to_left[node] else 1
    if not sides:
        return [f"{name} is {'missing' if side == missing else 'present'}" for side in range(2)]
    weights = tree.weighted_n_node_samples[[node + 1, tree.children_right[node]]]
    # Missing values join the larger side unless the line says otherwise.
    if weights[missing] < weights[1 - missing]:
        sides[missing] += " or missing"
    return sides
