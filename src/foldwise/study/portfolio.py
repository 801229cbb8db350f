"""The candidates that `fit` tries on a table, and their names."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from foldwise.core.arrays import Array
from foldwise.diagnostics.columns import Columns
from foldwise.learners.constant import ConstantClassifier, ConstantRegressor
from foldwise.learners.kernels.estimators import SVC, SVR
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.learners.linear.classifier import LogisticRegression
from foldwise.learners.linear.estimators import Lasso, Ridge
from foldwise.learners.neighbours.estimators import KNeighborsClassifier, KNeighborsRegressor
from foldwise.learners.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from foldwise.selection.schemes import Scheme
from foldwise.tables.encoder import Encoder

BASELINE = 0
"""The constant's number among the candidates. Being first, it wins a tie."""
_MOST_EXACT_ROWS, _MOST_EXACT_CLASSES = 3000, 8
Entry = dict[str, list[Any]]


class Choice(NamedTuple):
    """A candidate as a reader knows it."""

    model: str
    params: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.model} ({self.settings})" if self.params else self.model

    @property
    def settings(self) -> str:
        return ", ".join(
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.params.items()
        )


def choice_of(params: Mapping[str, Any]) -> Choice:
    name, terms = type(params["learn"]).__name__, params.get("terms")
    settings = {key.partition("__")[2]: value for key, value in params.items() if "__" in key}
    if name.startswith("Constant"):
        return Choice("Constant", {})
    kind = {PolynomialFeatures: "Polynomial ", NystromFeatures: "Nyström kernel "}.get(type(terms), "")
    return Choice(("L1 " if getattr(params["learn"], "l1_share", 0) else kind) + name, settings)


def _entry(learner: Any, encoder: Any = "passthrough", **values: Any) -> Entry:
    lists = {f"learn__{name}": np.asarray(some).tolist() for name, some in values.items()}
    return {"encode": [encoder], "learn": [learner], **lists}


@dataclass
class Portfolio:
    """Simpler candidates come first. A family that would take too long is left out, with a note.

    `classes` is their number, or 0 for a regression.
    """

    columns: Columns
    y: Array
    classes: int
    metric: str
    scheme: Scheme
    notes: list[str] = field(default_factory=list)

    @property
    def pipeline(self) -> Any:
        return Pipeline([("encode", "passthrough"), ("terms", "passthrough"), ("learn", self.constant)])

    @property
    def constant(self) -> Any:
        return (
            ConstantClassifier()
            if self.classes
            else ConstantRegressor("median" if self.metric == "mae" else "mean")
        )

    def grid(self) -> list[Entry]:
        return [_entry(self.constant), *self._linear(), self._tree(), *self._neighbours(), *self._kernels()]

    def __post_init__(self) -> None:
        self.rows, self.encoder = len(self.y), Encoder(self.columns.categorical)
        encoded = Encoder(self.columns.categorical).fit_transform(
            self.columns.matrix[:: self.rows // 2000 + 1]
        )
        self.width, self.spread = encoded.shape[1], float(encoded.var(axis=0).sum()) or 1.0
        self.outputs = self.classes if self.classes > 2 else 1

    @cached_property
    def _unit(self) -> float:
        """The target's spread, to one figure: the scale of the penalties that have its units."""
        return float(f"{self.y.std():.0e}") or 1.0

    def _affordable(self, name: str, work: float, most: float) -> bool:
        if work > most:
            classes = f" in {self.classes:,} classes" if self.classes > 2 else ""
            self.notes.append(
                f"{name} would take too long on {self.rows:,} x {self.width:,} values{classes}, so "
                "they were not tried."
            )
        return work <= most

    def _linear(self) -> Iterator[Entry]:
        cells, top = self.rows * self.width * self.outputs, math.ceil(math.log10(max(self.rows, self.width)))
        if not self.classes:
            if self.width > 2 and self.y.ndim == 1:
                decades = 3 if self.rows > 2 * self.width else 2
                yield _entry(
                    Lasso(),
                    self.encoder,
                    alpha=self._unit * np.logspace(-0.5, -0.5 - decades, 4 * decades + 1),
                )
            plain = _entry(Ridge(), self.encoder, alpha=np.logspace(top + 1, -3, 2 * top + 9))
        elif self._affordable("Logistic models", cells, 1e9):
            if self.width >= 10 and cells * self.outputs <= 1e6:
                strengths = np.logspace(0.5, 2.5, 5) / math.sqrt(self.rows) / 10
                yield _entry(
                    LogisticRegression(l1_ratio=1.0, tol=1e-3),
                    self.encoder,
                    C=[float(f"{C:.2g}") for C in strengths],
                )
            plain = _entry(
                LogisticRegression(tol=1e-3), self.encoder, C=np.logspace(-3, 2, 11 if cells < 1e6 else 6)
            )
        else:
            return
        yield plain
        most_terms = min(
            200 / self.outputs if self.classes else 500,
            self.rows,
            2e7 / self.rows / (1 + 3 * bool(self.classes)),
        )
        if degrees := [degree for degree in (2, 3) if math.comb(self.width + degree, degree) <= most_terms]:
            yield plain | {"terms": [PolynomialFeatures(include_bias=False)], "terms__degree": degrees}

    def _tree(self) -> Entry:
        tree = DecisionTreeClassifier(smoothing=1.0) if self.classes else DecisionTreeRegressor()
        depths = [
            depth for depth in (1, 2, 3, 4, 6, 8, 10, 12, 16, 24) if depth <= 1.5 * math.log2(self.rows)
        ]
        leaves = [
            size for size in (100, 20, 5, 1) if size == 1 or self.rows / 2000 <= size <= self.rows / 10
        ][:3]
        return _entry(
            tree.set_params(categorical_features=self.columns.categorical),
            max_depth=depths,
            min_samples_leaf=leaves,
        )

    def _neighbours(self) -> Iterator[Entry]:
        if self._affordable("Nearest neighbours", self.rows**2 * (self.width + 8), 4e11):
            tests = sorted(len(split.tests[0]) for split in self.scheme.splits)
            least_training = self.rows - sum(tests if self.scheme.kind == "time" else tests[-2:])
            counts = [k for k in (64, 48, 32, 24, 16, 12, 8, 5, 3, 1) if k <= max(least_training // 2, 1)]
            neighbours = KNeighborsClassifier(smoothing=0.5) if self.classes else KNeighborsRegressor()
            yield _entry(neighbours, self.encoder, n_neighbors=counts, weights=["uniform", "distance"])

    def _kernels(self) -> Iterator[Entry]:
        gammas = [float(f"{share / self.spread:.2g}") for share in (0.25, 1.5)]
        if self.rows <= _MOST_EXACT_ROWS and self.classes <= _MOST_EXACT_CLASSES and self.y.ndim == 1:
            if self.classes:
                yield _entry(SVC(probability=True, tol=0.01), self.encoder, C=[1.0, 4.0, 16.0], gamma=gammas)
            else:
                machine = SVR(
                    epsilon=self._unit / 10, tol=self._unit / 100 / min(1.0, float(np.ptp(self.y)) or 1.0)
                )
                yield _entry(machine, self.encoder, C=self._unit * np.array([0.25, 1, 4, 16]), gamma=gammas)
        elif self._affordable("Kernel models", self.rows * (4 * self.outputs if self.classes else 1), 4e5):
            linear = _entry(Ridge(), self.encoder, alpha=np.logspace(1, -3, 5))
            if self.classes:
                linear = _entry(LogisticRegression(tol=1e-3), self.encoder, C=[1.0, 10.0, 100.0])
            yield linear | {
                "terms": [NystromFeatures(landmarks=150 if self.classes else 400)],
                "terms__gamma": gammas,
            }
