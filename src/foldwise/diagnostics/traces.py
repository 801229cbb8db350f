"""Training and held-out results together, for the curves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.selection.results.held_out import HeldOut, Piece
from foldwise.selection.running.tasks import Trial
from foldwise.selection.setting import Setting
from foldwise.selection.splitting.schemes import Split


class Trace(NamedTuple):
    held_out: HeldOut
    training: Floats
    """Each candidate's mean risk on its own training rows."""


def traces(setting: Setting, splits: Sequence[Split], count: int = 1) -> list[Trace]:
    """`splits` has `count` training sets for the first fold, then as many for the second, and so on."""
    metric = setting.metric
    truth = setting.truth
    candidates = len(setting.plan.blueprints)

    def judge(trial: Trial) -> Array:
        predicted = truth.predictions(metric, trial)
        return truth.risks(metric, trial.rows, predicted) if trial.on_training_rows else predicted

    pieces: list[list[Piece]] = [[] for _ in range(count)]
    training = np.zeros((count, candidates))
    for report in setting.judged(splits, judge, training=True):
        (fold, which), (predicted, risks) = divmod(report.split, count), report.verdicts or (None, np.nan)
        pieces[which].append(Piece(report.candidates, fold, predicted))
        training[which, report.candidates] += risks * count / len(splits)
    return [
        Trace(HeldOut.of(metric, truth, setting.plan.scheme, candidates, some, {}), risks)
        for some, risks in zip(pieces, training, strict=True)
    ]
