"""Reports laid out as scikit-learn's `cv_results_`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.selection.running.tasks import Report


class ScoreTable:
    """Scores by (side, name), and times, each of shape (candidates, splits)."""

    def __init__(self, candidates: int, splits: int, error_score: Any) -> None:
        self.shape = (candidates, splits)
        self.fill = np.nan if error_score == "raise" else float(error_score)
        self.scores: dict[tuple[str, str], Floats] = {}
        self.times = {"fit_time": np.zeros(self.shape), "score_time": np.zeros(self.shape)}

    def of(self, side: str, name: str) -> Floats:
        if (side, name) not in self.scores:
            self.scores[side, name] = np.full(self.shape, self.fill)
        return self.scores[side, name]

    def add(self, report: Report) -> None:
        where = report.candidates, report.split
        # A path's time is shared evenly among its candidates.
        self.times["fit_time"][where] = report.fit_seconds / len(report.candidates)
        self.times["score_time"][where] = report.score_seconds / len(report.candidates)
        for side, verdict in zip(("test", "train"), report.verdicts, strict=False):
            for name, scores in verdict.items():
                self.of(side, name)[where] = scores

    @property
    def names(self) -> list[str]:
        return [name for side, name in self.scores if side == "test"]

    def as_cv_results(self, params: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for name, times in self.times.items():
            results |= {f"mean_{name}": times.mean(axis=1), f"std_{name}": times.std(axis=1)}
        for name in dict.fromkeys(name for one in params for name in one):
            results[f"param_{name}"] = _masked(
                [one.get(name) for one in params], [name not in one for one in params]
            )
        results["params"] = list(params)
        for (side, name), scores in self.scores.items():
            results |= {f"split{number}_{side}_{name}": column for number, column in enumerate(scores.T)}
            means = results[f"mean_{side}_{name}"] = scores.mean(axis=1)
            results[f"std_{side}_{name}"] = scores.std(axis=1)
            if side == "test":
                shortfalls = np.where(np.isnan(means), np.inf, -means)
                results[f"rank_test_{name}"] = (
                    np.searchsorted(np.sort(shortfalls), shortfalls).astype(np.int32) + 1
                )
        return results


def _masked(values: list[Any], absent: list[bool]) -> Array:
    present = [value for value, gone in zip(values, absent, strict=True) if not gone]
    numeric = all(isinstance(value, (int, float, np.number, np.bool_)) for value in present)
    cells = np.zeros(len(values), np.array(present).dtype if numeric else object)
    for position, value in enumerate(values):
        if not absent[position]:
            cells[position] = value
    return np.ma.MaskedArray(cells, absent)
