"""The first screen of `fit`'s report: the three answers, for a reader who knows no statistics."""

from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np

from foldwise.core.text import shortened
from foldwise.report.page import Answer
from foldwise.stats.intervals import figures
from foldwise.study.findings import listed
from foldwise.study.pages.method import short
from foldwise.study.searching.outcome import share_right
from foldwise.study.searching.portfolio import BASELINE

if TYPE_CHECKING:
    from foldwise.study.results.study import Study

METRICS = {
    "rmse": "typical error (RMSE)",
    "mse": "mean squared error",
    "mae": "average error",
    "r2": "share of the variation explained (R²)",
    "log_loss": "log loss",
    "log_probability": "log probability",
    "brier": "Brier score",
    "accuracy": "accuracy",
    "error_rate": "error rate",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1 score",
    "auc": "AUC",
    "hamming_loss": "share of labels wrong (Hamming loss)",
    "subset_accuracy": "share of rows with every label right",
    "micro_f1": "F1 over all labels (micro)",
    "macro_f1": "mean of the labels' F1 (macro)",
}
_DOUBTS = ("leak", "few_rows", "outliers", "no_signal")
_ADVICE = {
    "leak": "First settle the possible leak",
    "few_rows": "Collect more rows",
    "no_signal": "Look for more telling columns",
    "outliers": "Check a few rows for mistakes",
    "more_data": "Collect more rows",
    "underfit": "Add columns that express what it misses",
    "overfit": "Add rows, or drop weak columns",
    "slice": "Look into where it does badly",
}


def answers(study: Study) -> list[Answer]:
    return [_which(study), _how_well(study), _what_next(study)]


def _which(study: Study) -> Answer:
    kinds = list(dict.fromkeys(choice.in_words for choice, _ in study.members))
    count = len(study.members)
    simplest = study.simplest
    details, alone = [], study.best_single.in_words
    if count > 1:
        mixed = f"It averages {listed(kinds, 4)}. The best alone is {alone}."
        details.append(mixed if len(kinds) > 1 else f"All are {alone}, with different settings.")
    if simplest.model != "Blend" and (count > 1 or simplest.in_words != alone):
        which = "That" if simplest.in_words == alone else simplest.in_words.capitalize()
        details.append(f"{which} alone would not be measurably worse.")
    elif study.best.model != "Constant":
        details.append("No simpler model does as well.")
    return Answer("Which model?", f"A blend of {count} models" if count > 1 else alone.capitalize(), details)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.95 < share < 1 else f"{share:.0%}"


def _how_well(study: Study) -> Answer:
    value, low, high = figures(study.estimate)
    baseline = figures(study.baseline)[0]
    name = METRICS[study.metric]
    target = short(study.model.schema.target)
    metric = study.sweep.held_out.metric
    better = f"{'higher' if metric.greater_is_better else 'lower'} is better"
    if study.task == "classification":
        is_asked = study.metric == "accuracy"
        held = study.smooth.held_out
        weight = study.sweep.procedure.weight
        right = study.estimate if is_asked else share_right(study.procedure, 0, weight)
        guess = _percent(share_right(held, BASELINE, weight).value)
        headline = f"Right about {_percent(right.value)} of the time"
        details = [
            f"Very likely between {_percent(right.low)} and {_percent(right.high)} (a 95% interval). "
            f"Always guessing the commonest class is right {guess} of the time.",
            *[f"Its {name} is {value} ({low} to {high}; {better}), against {baseline} for that guess."]
            * (not is_asked),
        ]
    else:
        in_units = study.metric in ("rmse", "mae")
        headline = f"Typically off by about {value}" if in_units else f"{name[0].upper()}{name[1:]}: {value}"
        what = f"That is the {name} in {target}" if in_units else f"For {target}, {better}"
        details = [
            f"{what}, very likely between {low} and {high} (a 95% interval). Always guessing the "
            f"{'median' if study.metric == 'mae' else 'average'} "
            f"{'would be off by' if in_units else 'gives'} {baseline}."
        ]
    doubts = [
        shortened(one.message, 420) for one in study.findings if one.kind in _DOUBTS and one.kind != "leak"
    ]
    if safer := study.without_leaks:
        names = listed([short(column) for column in safer.columns])
        without = "the {} is {} ({} to {})".format(name, *figures(safer.estimate))
        if safer.accuracy:
            without = "it is right {} of the time ({} to {})".format(*map(_percent, astuple(safer.accuracy)))
        them = "it" if len(safer.columns) == 1 else "them"
        doubts.insert(
            0,
            f"This may be too good to be true: {names} may give the answer away. Without {them}, {without}.",
        )
    kept_apart = {
        "grouped": "for a new {}, not for more rows of a known one",
        "time": "for later rows, by {}",
    }.get(study.model.folds)
    if bag := study.model.schema.bag:
        details.append(f"This is for a new {short(bag)}, judged from all its rows.")
    details += [one.message for one in study.findings if one.kind in ("unlabelled", "sample")]
    if kept_apart and study.model.fold_column:
        details.append(f"This is {kept_apart.format(short(study.model.fold_column))}.")
    return Answer("How well will it do on new data?", headline, details, doubts)


def _what_next(study: Study) -> Answer:
    advice = sorted(
        (one for one in study.findings if one.kind in _ADVICE), key=lambda one: list(_ADVICE).index(one.kind)
    )
    if not advice:
        why = (
            "The budget left no time to find out."
            if np.isnan(study.diagnosis.training)
            else "Neither more rows nor a more flexible model is likely to help much. New columns might."
        )
        return Answer("What should change?", "Nothing stands out", [why])
    details = [shortened(one.message, 420) for one in advice if one.kind == "leak" or one.kind not in _DOUBTS]
    return Answer("What should change?", _ADVICE[advice[0].kind], details[:2])
