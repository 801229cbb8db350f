"""Include the choice in the estimate: each held-out row is scored by a choice that did not see it.

Where every pair of folds has an inner model, those choose. Folds in time order choose on the earlier folds.
Any other scheme chooses on the stored predictions of the other rows.
"""

from collections.abc import Callable

import numpy as np

from foldwise.core.arrays import Floats, Rows
from foldwise.selection.results.held_out import HeldOut, best_of
from foldwise.stats.intervals import Scored

Rule = Callable[[Floats], Rows]
"""From risks of shape (candidates, ...) to the candidates chosen."""
_PARTS = 20


def chosen(held: HeldOut, rule: Rule = best_of) -> Scored:
    """The held-out terms of the whole procedure."""
    if held.scheme.kind == "time" and len(held.sizes) > 1 and len(held.risks) > 1:
        return _by_earlier_folds(held, rule)
    if not held.inner or held.partition == 1 or len(held.inner) < len(held.sizes) * (held.partition - 1):
        return _by_parts(held, rule)._replace(self_chosen=held.partition == 1 and len(held.risks) > 1)
    nested = _by_pairs(held, rule)
    return nested._replace(handicap=max(nested.risk - _by_parts(held, rule).risk, 0.0))


def parts_of(held: HeldOut, count: int) -> Rows:
    """Each entry's part, of up to `count` that hold whole clusters."""
    clusters = (np.bincount(held.clusters) > 0).cumsum()[held.clusters] - 1
    return np.asarray((np.random.default_rng(0).permutation(clusters.max() + 1) % count)[clusters])


def _by_parts(held: HeldOut, rule: Rule) -> Scored:
    parts = parts_of(held, _PARTS)
    others = 1 - np.eye(parts.max() + 1)
    risks = _sums_by(held, parts) @ others / np.maximum(np.bincount(parts, held.weight) @ others, 1e-300)
    return _with_choices(held, rule(risks)[parts], rule)


def _by_earlier_folds(held: HeldOut, rule: Rule) -> Scored:
    earlier = _sums_by(held, held.folds).cumsum(axis=1) / np.maximum(held.sizes.cumsum(), 1e-300)
    scored = _with_choices(held, rule(earlier)[np.maximum(held.folds - 1, 0)], rule)
    return scored._replace(weight=held.weight * (held.folds > 0))


def _with_choices(held: HeldOut, choices: Rows, rule: Rule) -> Scored:
    return held.scored(held.terms[choices, np.arange(len(choices))], held.moves[rule(held.risks)])


def _sums_by(held: HeldOut, parts: Rows) -> Floats:
    return np.array([np.bincount(parts, terms * held.weight) for terms in held.terms])


def _by_pairs(held: HeldOut, rule: Rule) -> Scored:
    # For each outer fold, the other folds that its inner models scored, and those models' sums of losses.
    sums: list[dict[int, Floats]] = [{} for _ in held.sizes]
    for (outer, fold), risks in held.inner.items():
        if not np.isnan(risks).all():
            sums[outer][fold] = held.sizes[fold] * risks

    def choice(outer: int, without: int | None = None) -> int:
        folds = [fold for fold in sums[outer] if fold != without]
        total = sum((sums[outer][fold] for fold in folds), 0 * held.risks)
        return int(rule(total / (held.sizes[folds].sum() or 1)))

    choices = np.array([choice(fold) for fold in range(len(held.sizes))])
    # Leaving out another fold changes the choice as well as the fit.
    moves = [
        risks[choice(fold, other)] - held.fold_risks[choices[fold], fold]
        for (other, fold), risks in held.inner.items()
    ]
    return held.scored(held.terms[choices[held.folds], np.arange(len(held.folds))], np.array(moves))
