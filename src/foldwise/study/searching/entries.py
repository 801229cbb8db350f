"""Each family's candidates for one table, and what they cost."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from foldwise.core.arrays import Array
from foldwise.learners.boosting.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from foldwise.learners.constant import ConstantClassifier, ConstantRegressor
from foldwise.learners.densities.generative import GenerativeClassifier
from foldwise.learners.forests.estimators import RandomForestClassifier, RandomForestRegressor
from foldwise.learners.kernels.estimators import SVC, SVR
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.learners.linear.estimators import Lasso, Ridge
from foldwise.learners.logged import LogTarget
from foldwise.learners.logistic.estimator import LogisticRegression
from foldwise.learners.neighbours.estimators import KNeighborsClassifier, KNeighborsRegressor
from foldwise.learners.recipe.estimators import RecipeClassifier, RecipeRegressor
from foldwise.learners.recipe.optimizers import Adam
from foldwise.learners.recipe.parts import L2, Multilayer
from foldwise.learners.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from foldwise.losses.distances import Absolute
from foldwise.selection.columns import Columns
from foldwise.selection.splitting.schemes import Scheme
from foldwise.study.searching.effort import Size
from foldwise.tables.features.bags import EncodedBags, Pooled
from foldwise.tables.features.encoder import Encoder
from foldwise.tables.features.shapes import Bends, NormalScores, TargetOrder
from foldwise.tables.features.word_steps import Words, WordScores
from foldwise.tasks.bags.classifier import MultiInstanceClassifier
from foldwise.tasks.spreading.classifier import LabelSpreading

CONSTANT, SPARSE, LINEAR, TREE, CURVED, NEIGHBOURS, KERNEL, FOREST, BOOSTING, NETWORK = range(10)
"""The kinds of model, simplest first."""
_EM_PASSES = 5
_MOST_EXACT_ROWS, _MOST_ENCODED_CELLS, _MOST_FOREST_CELLS = 5000, 10**8, 3 * 10**6


class Encoding(NamedTuple):
    """The pipeline's steps before a learner, and how many columns they give it."""

    steps: dict[str, Any]
    width: int


class Entry(NamedTuple):
    """Candidates that share their work, as a grid, and the cost of fitting them once."""

    kind: int
    cost: float
    grid: dict[str, list[Any]]


def _entry(kind: int, cost: float, learner: Any, steps: dict[str, Any], **values: Any) -> Entry:
    grid = {
        f"learn__{name}": some.tolist() if isinstance(some, np.ndarray) else some
        for name, some in values.items()
    }
    return Entry(kind, cost, {name: [step] for name, step in (steps | {"learn": learner}).items()} | grid)


def _stops(most: int) -> list[int]:
    """The numbers of rounds or epochs at which to score a model."""
    return sorted({max(round(most / 1.5**power), 1) for power in range(9)})


def _two_figures(value: float) -> float:
    return float(f"{value:.2g}")


def constant_pipeline(classes: int, metric: str) -> Any:
    """The shape of every candidate, holding the baseline."""
    constant = ConstantClassifier() if classes else ConstantRegressor("median" if metric == "mae" else "mean")
    return Pipeline(
        [*((name, "passthrough") for name in ("source", "shape", "encode", "terms")), ("learn", constant)]
    )


class Entries:
    """`classes` is their number, or 0 for a regression. An `allowance` is the work for one fit."""

    def __init__(
        self,
        columns: Columns,
        y: Array,
        classes: int,
        metric: str,
        scheme: Scheme,
        unlabelled: Array | None = None,
    ) -> None:
        self.source, self.unlabelled = columns.source, unlabelled
        self.y, self.classes, self.metric, self.scheme = y, classes, metric, scheme
        self.pipeline = constant_pipeline(classes, metric)
        self.categorical = list(columns.categorical)
        encoded = Encoder(self.categorical).fit_transform(columns.matrix[:: len(y) // 2000 + 1])
        self.size = Size(len(y), len(columns.names), encoded.shape[1], classes)
        self.spread = float(encoded.var(axis=0).sum()) or 1.0
        self.plain = Encoding({"encode": Encoder(self.categorical)}, self.size.width)
        self.evened = Encoding(self.plain.steps | {"shape": NormalScores(self.categorical)}, self.size.width)
        bends = 5 * (self.size.columns - len(self.categorical))
        self.bent = Encoding(self.evened.steps | {"terms": Bends()}, self.size.width + bends)
        self.ordered = {"shape": TargetOrder(self.categorical)} if self.categorical and y.ndim == 1 else {}

    def constant(self) -> Entry:
        return _entry(CONSTANT, 0.0, self.pipeline["learn"], {})

    @property
    def is_skewed(self) -> bool:
        """A target that is never negative, with a long upper tail."""
        y = self.y
        return bool(
            not self.classes
            and y.ndim == 1
            and y.min() >= 0
            and np.mean((y - y.mean()) ** 3) > 0.4 * y.std() ** 3
        )

    def logged(self, entry: Entry) -> Entry:
        shift = 0.0 if self.y.min() > 0 else _two_figures(np.median(self.y[self.y > 0]) / 4)
        grid = {name.replace("learn__", "learn__regressor__"): values for name, values in entry.grid.items()}
        if isinstance(learner := grid["learn"][0], Lasso):
            ratio = np.log(self.y + shift).std() / self.y.std()
            grid["learn__regressor__alpha"] = [
                _two_figures(alpha * ratio) for alpha in grid["learn__regressor__alpha"]
            ]
        # In time order, growth must be able to go on.
        reach = _two_figures(2 * np.ptp(np.log(self.y + shift))) if self.scheme.kind == "time" else 0.2
        return Entry(CURVED, entry.cost, grid | {"learn": [LogTarget(learner, shift, reach)]})

    def _if_it_fits(self, cost: float, width: int) -> float:
        """Infinite where the encoded table would be too large."""
        return cost if self.size.rows * width <= _MOST_ENCODED_CELLS else math.inf

    def linear(self, encoding: Encoding, kind: int = LINEAR) -> Entry:
        steps, width = encoding
        cost = self._if_it_fits(self.size.linear(width), width)
        top = math.ceil(math.log10(max(self.size.rows, width)))
        if self.classes:
            return _entry(
                kind, cost, LogisticRegression(tol=1e-3), steps, C=np.logspace(-3, 2, 11 if cost < 0.1 else 6)
            )
        return _entry(kind, cost, Ridge(), steps, alpha=np.logspace(top + 1, -3, 2 * top + 9))

    def sparse(self, encoding: Encoding) -> Iterator[Entry]:
        steps, width = encoding
        rows, cost = self.size.rows, self._if_it_fits(self.size.linear(width), width)
        if not self.classes and width > 2 and self.y.ndim == 1:
            decades = 3 if rows > 2 * width else 2
            alphas = (float(f"{self.y.std():.0e}") or 1.0) * np.logspace(
                -0.5, -0.5 - decades, 4 * decades + 1
            )
            yield _entry(SPARSE, cost, Lasso(), steps, alpha=alphas)
        elif self.classes and width >= 10:
            strengths = [_two_figures(C) for C in np.logspace(0.5, 2.5, 5) / math.sqrt(rows) / 5]
            lasso = LogisticRegression(l1_ratio=1.0, tol=1e-3)
            yield _entry(SPARSE, cost * self.size.outputs, lasso, steps, C=strengths)

    def polynomial(self, linear: Entry) -> Iterator[Entry]:
        size = self.size
        most = min(200 / size.outputs if self.classes else 500, size.rows)
        if degrees := [degree for degree in (2, 3) if math.comb(size.width + degree, degree) <= most]:
            terms = math.comb(size.width + degrees[-1], degrees[-1])
            grid = linear.grid | {"terms": [PolynomialFeatures(include_bias=False)], "terms__degree": degrees}
            yield Entry(CURVED, self._if_it_fits(size.linear(terms), terms), grid)

    def of_words(self) -> Iterator[Entry]:
        if self.source and isinstance(self.source.step, WordScores):
            cost = self.size.sparse_linear(self.source.X.nnz)
            for telling in (False, True)[: 1 + (self.classes == 2)]:
                steps = {"source": Words(self.size.columns, self.categorical, telling)}
                if self.classes:
                    yield _entry(LINEAR, cost, LogisticRegression(tol=1e-2), steps, C=[0.3, 2.0, 10.0, 50.0])
                else:
                    yield _entry(LINEAR, cost, Ridge(tol=1e-2), steps, alpha=[30.0, 6.0, 1.5, 0.3])

    def of_bags(self) -> Iterator[Entry]:
        if self.classes and self.source and isinstance(self.source.step, Pooled):
            levels = self.source.step.levels
            steps = {"source": EncodedBags([at for at, count in enumerate(levels) if count])}
            yield _entry(KERNEL, 0.0, MultiInstanceClassifier(), steps, gamma=[1.0, 3.0])

    def semi_supervised(self) -> Iterator[Entry]:
        if self.unlabelled is not None:
            cost = self.size.graph(len(self.unlabelled))
            learner = LabelSpreading(smoothing=0.02, tol=1e-4)
            # It has more rows than the encoder to judge the columns' scales by.
            steps = {"encode": Encoder(self.categorical, scaled=False)}
            yield _entry(
                NEIGHBOURS, cost, learner, steps, scale=["auto", True], n_neighbors=[7, 15], alpha=[0.9, 0.98]
            )

    def generative(self) -> Iterator[Entry]:
        if self.classes:
            cost = self._if_it_fits(self.size.class_densities(), self.size.width)
            learner = GenerativeClassifier(
                reg_covar=0.02, smoothing=min(_two_figures(3 / self.size.rows), 0.1)
            )
            learner.set_params(unlabelled_weight=0.0)
            yield _entry(CURVED, cost, learner, self.plain.steps, pooling=[1.0, 0.7, 0.2])
            if self.unlabelled is not None:
                cost = _EM_PASSES * self.size._replace(rows=len(self.unlabelled)).class_densities()
                yield _entry(
                    CURVED, cost, learner, self.plain.steps, pooling=[1.0, 0.5], unlabelled_weight=[1.0]
                )

    def tree(self) -> Entry:
        rows = self.size.rows
        tree = DecisionTreeClassifier(smoothing=1.0) if self.classes else DecisionTreeRegressor()
        depths = [depth for depth in (1, 2, 3, 4, 6, 8, 12, 24) if depth <= 1.5 * math.log2(rows)]
        leaves = [size for size in (500, 100, 20, 5, 1) if rows / 4000 <= size <= rows / 10][:3]
        tree.set_params(categorical_features=self.categorical)
        return _entry(
            TREE, self.size.tree(), tree, {}, max_depth=depths, min_samples_leaf=leaves or [rows // 4000]
        )

    def neighbours(self) -> Entry:
        tests = sorted(len(split.tests[0]) for split in self.scheme.splits)
        least_training = self.size.rows - sum(tests if self.scheme.kind == "time" else tests[-2:])
        counts = [k for k in (64, 32, 16, 8, 4, 2, 1) if k <= max(least_training // 2, 1)]
        learner = KNeighborsClassifier(smoothing=0.5) if self.classes else KNeighborsRegressor()
        cost = self._if_it_fits(self.size.neighbours(), self.size.width)
        return _entry(
            NEIGHBOURS, cost, learner, self.plain.steps, n_neighbors=counts, weights=["uniform", "distance"]
        )

    def kernel(self, encoding: Encoding) -> Entry:
        size = self.size
        steps = encoding.steps
        gammas = [_two_figures(share / self.spread) for share in (0.2, 1.2)]
        if size.rows > _MOST_EXACT_ROWS or self.y.ndim > 1:
            landmarks = 150 if self.classes else 400
            entry = self.linear(Encoding(steps | {"terms": NystromFeatures(landmarks=landmarks)}, landmarks))
            path = (
                {"learn__C": [1.0, 10.0, 100.0]} if self.classes else {"learn__alpha": [10.0, 1.0, 0.1, 0.01]}
            )
            cost = self._if_it_fits(2 * size.kernel_features(landmarks), size.width + landmarks)
            return Entry(KERNEL, cost, entry.grid | path | {"terms__gamma": gammas})
        if self.classes:
            machine = SVC(probability=True, tol=0.01)
            return _entry(KERNEL, size.machine(), machine, steps, C=[1.0, 4.0, 16.0], gamma=gammas)
        unit = float(f"{self.y.std():.0e}") or 1.0
        regressor = SVR(epsilon=unit / 10, tol=unit / 100 / min(1.0, float(np.ptp(self.y)) or 1.0))
        return _entry(KERNEL, size.machine(), regressor, steps, C=unit * np.array([0.5, 2, 8]), gamma=gammas)

    def forest(self, allowance: float, splitter: str, *, share: float, leaf: int) -> Entry:
        """`share` and `leaf` are as for `boosting`.

        A large table gets larger leaves, which bounds the model's size.
        """
        size = self.size
        leaf = max(leaf, math.ceil(size.rows * max(size.classes, 1) * 100 / _MOST_FOREST_CELLS / 2))
        each = size.forest_tree(share, leaf)
        most = min(500, _MOST_FOREST_CELLS * leaf // (size.rows * max(size.classes, 4)))
        trees = int(np.clip(min(allowance / 3 / each, most) // 10 * 10, 40, 200 if allowance < 2 else 500))
        forest = RandomForestClassifier(smoothing=trees / 100) if self.classes else RandomForestRegressor()
        forest.set_params(n_estimators=trees, bootstrap=splitter == "best", random_state=0)
        values = {"splitter": [splitter], "max_features": [share], "min_samples_leaf": [leaf]}
        return _entry(FOREST, trees * each, forest, self.ordered, **values)

    def boosting(
        self, allowance: float, *, leaves: int, share: float, leaf: int, loss: str = "", distance: float = 35
    ) -> Iterator[Entry]:
        """A split sees a `share` of the columns, and `leaf` is the fewest rows in a leaf.

        `distance` is the rounds times the rate: with fewer rounds to spend, it takes longer steps.
        """
        size = self.size
        if self.y.ndim > 1 or leaves * leaf > max(3 * size.rows, 50):
            return
        each = size.boosting_round(leaves)
        wanted = 700 if allowance < 2 or size.rows > 20_000 else 1500
        rounds = int(np.clip(allowance / each, 40, wanted))
        rate = _two_figures(min(distance / rounds, 0.3))
        booster = HistGradientBoostingClassifier() if self.classes else HistGradientBoostingRegressor()
        booster.set_params(
            min_samples_leaf=min(leaf, size.rows // 10 + 1),
            l2_regularization=0.0 if loss == "poisson" else 1.0,
            max_features=max(share, min(2.5 / size.columns, 1.0)),
            categorical_features=self.categorical,
            early_stopping=False,
            random_state=0,
        )
        values = {"max_leaf_nodes": [leaves], "learning_rate": [rate], "max_iter": _stops(rounds)}
        yield _entry(BOOSTING, rounds * each, booster, {}, **values, **({"loss": [loss]} if loss else {}))

    def network(self, allowance: float, hidden: tuple[int, ...], alpha: float) -> Entry:
        each = self.size.epoch(hidden)
        epochs = int(np.clip(allowance / each, 10, 100))
        adam = Adam(batch_size=int(np.clip(self.size.rows // 25, 16, 256)))
        kind, loss = (
            (RecipeClassifier, None)
            if self.classes
            else (RecipeRegressor, Absolute() if self.metric == "mae" else None)
        )
        network = kind(Multilayer(), loss, L2(alpha), adam, tol=0.0, n_iter_no_change=epochs)
        cost = self._if_it_fits(epochs * each + 5e-8 * self.size.rows * self.size.width, self.size.width)
        return _entry(
            NETWORK,
            cost,
            network,
            self.evened.steps,
            model__hidden_layer_sizes=[hidden],
            max_iter=_stops(epochs),
        )
