"""The exhibits on where the delivered model is right and wrong, all from held-out predictions."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from foldwise.core.text import shortened
from foldwise.diagnostics.agreement import (
    Rankings,
    confusion,
    held_out_pairs,
    predicted_vs_actual,
    roc_curves,
)
from foldwise.diagnostics.calibration import calibration
from foldwise.diagnostics.simulation import simulation
from foldwise.report.page import Exhibit
from foldwise.study.findings import shown
from foldwise.study.pages.method import class_names, condition, short

if TYPE_CHECKING:
    from foldwise.study.results.study import Study

_WORST_ROWS = 6


class ErrorExhibits:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.result = study.smooth
        self.target = short(study.model.schema.target)
        names, codes = class_names(study.model.schema), self.result.classes
        self.classes = [] if codes is None else [names[code] for code in codes]
        self.labels = (
            [] if codes is None else [short((study.model.schema.classes or ())[code]) for code in codes]
        )
        self.rows, self.actual, self.predicted = held_out_pairs(self.result)

    def agreement(self) -> Exhibit:
        half, most = np.quantile(np.abs(self.actual - self.predicted), [0.5, 0.9])
        sentence = (
            f"Each dot is a row that the model had not seen. Half are within {shown(half)} of the truth, "
            f"and nine in ten within {shown(most)}. The dashed line is a perfect prediction."
        )
        return Exhibit(
            sentence,
            predicted_vs_actual(self.result, self.target).plot,
            f"Actual against predicted {self.target}.",
        )

    def residuals(self) -> Exhibit:
        low, high = (
            np.abs(self.actual - self.predicted)[part].mean()
            for part in np.array_split(np.argsort(self.predicted), 3)[::2]
        )
        sizes = (
            f"The average error is {shown(low)} for the lowest third of the predictions, and {shown(high)} "
            "for the highest."
        )
        failed = [
            check.message
            for check in self.study.checks.residuals
            if not check.passed and check.name in ("bias", "tails")
        ]
        return Exhibit(
            " ".join([sizes, *failed]),
            predicted_vs_actual(self.result, self.target).plot_residuals,
            "Errors against the prediction.",
        )

    def confusion(self) -> Exhibit:
        found = confusion(self.result, self.labels)
        mistakes = found.counts * (1 - np.eye(len(self.classes), dtype=int))
        actual, taken = np.unravel_index(mistakes.argmax(), mistakes.shape)
        commonest = (
            f"The commonest mistake is to take “{self.classes[actual]}” for “{self.classes[taken]}”: "
            f"{mistakes.max():,} of its {found.counts[actual].sum():,} rows."
        )
        sentence = (
            f"Right answers lie on the diagonal. {commonest if mistakes.any() else 'There were no mistakes.'}"
        )
        return Exhibit(
            sentence,
            found.plot,
            "Counts of rows by actual and predicted class.",
            height=3.3 if len(self.classes) < 6 else 4.4,
        )

    @cached_property
    def _rankings(self) -> Rankings:
        return roc_curves(self.result, self.classes)

    def roc(self) -> Exhibit | None:
        if not self._rankings.classes:
            return None
        one = self._rankings.classes[0]
        found = np.interp(0.1, one.false_alarms, one.recall)
        sentence = (
            "Flagging more rows finds more of a class, with more false alarms. At one false alarm in ten, "
            f"the model finds {found:.0%} of the “{one.name}” rows."
        )
        return Exhibit(sentence, self._rankings.plot, "ROC curves: recall against the rate of false alarms.")

    def precision(self) -> Exhibit | None:
        if not self._rankings.classes:
            return None
        one = self._rankings.classes[0]
        right = one.precision[np.searchsorted(one.recall, 0.8)]
        sentence = (
            f"When the model is set to find 80% of the “{one.name}” rows, {right:.0%} of the rows that it "
            f"flags really are. At random, {one.share:.0%} would be."
        )
        return Exhibit(sentence, self._rankings.plot_precision, "Precision against recall.")

    def calibration(self) -> Exhibit:
        found = calibration(self.result)
        verdict = (
            "so do not take them at face value"
            if found.p_value < 0.01 and found.error > 0.02
            else "so they can be taken at face value"
            if found.error < 0.05
            else "which may be chance with so few rows"
        )
        whose = f"for “{self.classes[1]}”" if len(self.classes) == 2 else "for its first choice"
        sentence = (
            f"The model's probabilities {whose} differ from how often that came true by "
            f"{100 * found.error:.1f} points on average, {verdict}."
        )
        return Exhibit(sentence, found.plot, "The observed share against the predicted probability.")

    def slices(self) -> Exhibit | None:
        rows = [
            (
                condition(one.condition),
                f"{one.share:.0%}",
                f"{one.loss / one.reference:,.1f}" if one.reference > 0 else "many",
            )
            for one in self.study.diagnosis.slices
        ]
        if not rows:
            nothing = "No simple kind of row was found on which the model does much worse than elsewhere."
            return None if np.isnan(self.study.diagnosis.training) else Exhibit(nothing)
        sentence = (
            f"For these kinds of row the {self.study.sweep.loss_name} is so many times that elsewhere. "
            "Each was found on half of the rows, and confirmed on the other half."
        )
        return Exhibit(sentence, table=[("Where", "Rows", "Times"), *rows])

    @property
    def _leading(self) -> list[str]:
        importance = self.study.checks.importance
        return list(importance.columns if importance else self.study.features.names)

    def _cell(self, row: int, name: str) -> str:
        for text in self.study.texts:
            if name == f"{text.name} (words)":
                return f"{short(text.name)} “{shortened(str(text[row] or ''), 120)}”"
        return f"{short(name)} {short(self.study.features.cell(row, name))}"

    def worst(self) -> Exhibit:
        if self.classes:
            misses = -self.predicted[np.arange(len(self.rows)), self.actual]
            likeliest = self.predicted.argmax(axis=1)
        else:
            misses = np.abs(self.actual - self.predicted)
        table = [("Row", "Actual", "Predicted", "Its cells")]
        for at in np.argsort(-misses, kind="stable")[:_WORST_ROWS]:
            cells = "; ".join(self._cell(int(self.rows[at]), name) for name in self._leading[:2])
            if self.classes:
                pair = (
                    self.labels[self.actual[at]],
                    f"{self.labels[likeliest[at]]} ({self.predicted[at].max():.0%})",
                )
            else:
                pair = shown(self.actual[at]), shown(self.predicted[at])
            table.append((f"{self.study.row_numbers[self.rows[at]]:,}", *pair, cells))
        return Exhibit(
            (
                "The biggest misses, counting rows from 1 below the header. Mistakes in the data often "
                "show here."
            ),
            table=table,
        )

    def simulation(self) -> Exhibit:
        random, column = np.random.default_rng(0), self._leading[0]
        if (margin := self.study.model.margin) is None:
            label = 1 if len(self.classes) == 2 else int(np.bincount(self.actual).argmax())
            real = self.actual == label
            drawn = random.random(len(self.rows)) < self.predicted[:, label]
            what = f"Share of {self.classes[label]}"
            shows = "A class was drawn for each row, by the model's probabilities."
        else:
            spreads = margin.of(self.study.features.matrix[self.rows], self.predicted) + 1e-300
            real = self.actual
            drawn = self.predicted + spreads * random.permutation((self.actual - self.predicted) / spreads)
            what = self.target
            shows = (
                "A value was drawn for each row, as prediction plus noise. Lines are averages, and "
                "bands hold eight in ten."
            )
        found = simulation(self.study.features, column, self.rows, real, drawn, what)
        verdict = (
            "they differ by more than chance, so the model misses something"
            if found.gap > 3.5
            else "the averages agree to within chance"
        )
        return Exhibit(
            f"{shows} Along {short(column)}, {verdict}.",
            found.plot,
            f"Real and drawn {self.target} along {short(column)}.",
        )
