"""The diagnosis and checks of what `fit` delivers, within a bounded amount of work."""

import math
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace

from foldwise.core.arrays import Rows
from foldwise.core.threads import checkpoint, until
from foldwise.diagnostics.calibration import Calibration, calibration
from foldwise.diagnostics.importance import Importance, importance_of
from foldwise.diagnostics.learning import SHARES
from foldwise.diagnostics.residuals import Check, residual_checks_of
from foldwise.selection.columns import Columns
from foldwise.selection.results.result import SweepResult
from foldwise.selection.setting import Setting
from foldwise.stats.intervals import Scored
from foldwise.study.examining.diagnosis import Diagnosis, Examination
from foldwise.study.searching.outcome import Outcome
from foldwise.study.searching.portfolio import BASELINE

_EXAMINED_ROWS, _MANY_ROWS = 4000, 50_000
_MOST_COLUMNS, _MOST_SHUFFLED_CELLS, _MOST_ROWS = 500, 60_000, 100_000


@dataclass(frozen=True)
class Checks:
    """Each is None or empty where it does not apply."""

    importance: Importance | None
    calibration: Calibration | None
    residuals: list[Check]


def baseline_of(found: SweepResult) -> Scored:
    """The constant's terms, on the rows that the whole procedure is scored on."""
    return found.held_out.of_candidate(BASELINE)._replace(weight=found.procedure.weight)


def examine(
    outcome: Outcome, found: SweepResult, columns: Columns, row_numbers: Rows, deadline: float
) -> tuple[Diagnosis, Checks] | None:
    """Experiments that refit use the best single model, and no more folds than they need."""
    setting = replace(outcome.setting, stream=None)
    scheme = found.plan.scheme
    single = outcome.best_single
    if scheme.kind not in ("grouped", "time"):
        enough = math.ceil(_EXAMINED_ROWS / len(scheme.splits[0].tests[0]))
        setting = replace(
            setting, plan=replace(setting.plan, scheme=replace(scheme, listed=scheme.splits[:enough]))
        )
    blueprints, [alike] = setting.plan.blueprints, (group for group in outcome.groups if single in group)
    of_its_kind = setting.with_candidates([blueprints[number] for number in alike])
    shares = SHARES if scheme.rows < _MANY_ROWS else [share / 3 for share in SHARES]
    examination = Examination(found, columns, row_numbers, lambda: baseline_of(found), of_its_kind, shares)
    with suppress(CancelledError), until(deadline):
        checkpoint()
        return examination.diagnosis(), Checks(
            _importance(found, columns, setting.with_candidates([blueprints[single]])),
            calibration(found) if found.held_out.metric.response == "predict_proba" else None,
            residual_checks_of(found, examination.pattern) if found.classes is None else [],
        )
    return None


def _importance(found: SweepResult, columns: Columns, single: Setting) -> Importance | None:
    if (width := len(columns.names)) > _MOST_COLUMNS or isinstance(columns.X, list):
        return None
    splits = [split.capped(len(columns.matrix), _MOST_ROWS) for split in single.plan.scheme.splits]
    rows = max(_MOST_SHUFFLED_CELLS // width, 250)
    spans = columns.source.spans if columns.source else {}
    with suppress(ValueError):
        return importance_of(single, found.held_out, splits, rows, 0, columns.names, spans)
    return None
