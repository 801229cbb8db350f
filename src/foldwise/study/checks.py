"""The checks that `fit` runs on its winner, within a bounded amount of work."""

from contextlib import suppress
from dataclasses import dataclass

from foldwise.diagnostics.calibration import Calibration, calibration
from foldwise.diagnostics.columns import Columns
from foldwise.diagnostics.importance import Importance, importance_of
from foldwise.diagnostics.residuals import Check, residual_checks
from foldwise.selection.results.result import SweepResult
from foldwise.selection.setting import Setting

_MOST_COLUMNS, _MOST_SHUFFLED_CELLS, _MOST_ROWS = 500, 60_000, 100_000


@dataclass(frozen=True)
class Checks:
    """Each is None or empty where it does not apply."""

    importance: Importance | None
    calibration: Calibration | None
    residuals: list[Check]


def checks_of(result: SweepResult, columns: Columns, single: Setting) -> Checks:
    """Importance is that of `single`'s one candidate, on its folds."""
    importance, width = None, len(columns.names)
    if width <= _MOST_COLUMNS and not isinstance(columns.X, list):
        splits = [split.capped(len(columns.matrix), _MOST_ROWS) for split in single.plan.scheme.splits]
        with suppress(ValueError):
            importance = importance_of(
                single,
                result.held_out,
                splits,
                max(_MOST_SHUFFLED_CELLS // width, 250),
                0,
                columns.names,
                columns.source.spans if columns.source else {},
            )
    return Checks(
        importance,
        calibration(result) if result.held_out.metric.response == "predict_proba" else None,
        residual_checks(result, X=columns) if result.classes is None else [],
    )
