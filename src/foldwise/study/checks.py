"""The checks that `fit` runs on its winner, within a bounded amount of work."""

from contextlib import suppress
from dataclasses import dataclass

from foldwise.diagnostics.calibration import Calibration, calibration
from foldwise.diagnostics.columns import Columns
from foldwise.diagnostics.importance import Importance, permutation_importance
from foldwise.diagnostics.residuals import Check, residual_checks
from foldwise.selection.result import SweepResult

_MOST_COLUMNS, _MOST_SHUFFLED_CELLS = 500, 60_000


@dataclass(frozen=True)
class Checks:
    """Each is None or empty where it does not apply."""

    importance: Importance | None
    calibration: Calibration | None
    residuals: list[Check]


def checks_of(result: SweepResult, columns: Columns) -> Checks:
    importance, width = None, len(columns.names)
    if width <= _MOST_COLUMNS:
        with suppress(ValueError):
            importance = permutation_importance(
                result, rows=max(_MOST_SHUFFLED_CELLS // width, 250), names=columns.names
            )
    return Checks(
        importance,
        calibration(result) if result.held_out.metric.response == "predict_proba" else None,
        residual_checks(result, X=columns) if result.classes is None else [],
    )
