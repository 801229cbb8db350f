"""The diagnosis and checks of what `fit` delivers, within a bounded amount of work."""

import math
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace

from foldwise.core.arrays import Rows
from foldwise.core.threads import checkpoint, until
from foldwise.diagnostics.columns import Columns
from foldwise.diagnostics.learning import SHARES
from foldwise.selection.results.result import SweepResult
from foldwise.study.checks import Checks, checks_of
from foldwise.study.diagnosis import Diagnosis, Examination
from foldwise.study.search import Outcome

_EXAMINED_ROWS, _MANY_ROWS = 4000, 50_000


def examine(
    outcome: Outcome, found: SweepResult, columns: Columns, row_numbers: Rows, deadline: float
) -> tuple[Diagnosis, Checks] | None:
    """Experiments that refit use the best single model, and no more folds than they need."""
    setting, scheme, single = replace(outcome.setting, stream=None), found.plan.scheme, outcome.best_single
    if scheme.kind not in ("grouped", "time"):
        enough = math.ceil(_EXAMINED_ROWS / len(scheme.splits[0].tests[0]))
        setting = replace(
            setting, plan=replace(setting.plan, scheme=replace(scheme, listed=scheme.splits[:enough]))
        )
    blueprints, [alike] = setting.plan.blueprints, (group for group in outcome.groups if single in group)
    curve = setting.with_candidates([blueprints[number] for number in alike])
    sizes = SHARES if scheme.rows < _MANY_ROWS else [share / 3 for share in SHARES]
    with suppress(CancelledError), until(deadline):
        checkpoint()
        diagnosis = Examination(found, columns, row_numbers, False, (curve, sizes)).diagnosis()
        return diagnosis, checks_of(found, columns, setting.with_candidates([blueprints[single]]))
    return None
