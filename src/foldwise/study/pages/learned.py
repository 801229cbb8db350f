"""The exhibits on what was learned. Most use a simple model in place of the delivered one."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.threads import checkpoint
from foldwise.diagnostics.slices import described
from foldwise.learners.linear.estimators import Ridge
from foldwise.learners.logistic.estimator import LogisticRegression
from foldwise.learners.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from foldwise.learners.trees.tree import LEAF
from foldwise.plotting.figures import bars
from foldwise.plotting.images import Plotted
from foldwise.report.page import Exhibit
from foldwise.selection.columns import Columns
from foldwise.study.findings import listed, shown
from foldwise.study.pages.answers import METRICS
from foldwise.study.pages.method import class_names, condition, short
from foldwise.tables.features.encoder import Encoder
from foldwise.tables.values.words import words_of

if TYPE_CHECKING:
    from foldwise.study.results.study import Study

_MOST_CELLS, _MOST_BARS, _MOST_LEVELS = 2_000_000, 12, 30
_MOST_TEXTS = 20_000


@dataclass(frozen=True)
class Coefficients(Plotted):
    """The largest, first."""

    values: dict[str, float]
    unit: str

    def plot(self, ax: Any = None) -> Any:
        return bars(ax, list(self.values), list(self.values.values()), self.unit)


def _telling_words(cells: pl.Series, y: Floats) -> pl.DataFrame:
    """Each `word`'s `lift` in the mean of y over the rows without it, and that in standard errors, `z`."""
    rows, others = pl.col("rows"), len(y) - pl.col("rows")
    return (
        pl.DataFrame({"word": words_of(cells).list.unique(), "y": y - y.mean()})
        .explode("word")
        .drop_nulls()
        .group_by("word")
        .agg(pl.col("y").mean(), rows=pl.len().cast(float))
        .filter(rows >= 5, others >= 5)
        .with_columns(lift=pl.col("y") * len(y) / others)
        .with_columns(z=(pl.col("lift").abs() * (rows * others / len(y)).sqrt() / y.std()).round(9))
        # Among thousands of words, a few reach three by chance.
        .filter(pl.col("z") > 4)
        .sort("z", "word", descending=True)
        .head(_MOST_BARS)
    )


class LearnedExhibits:
    def __init__(self, study: Study) -> None:
        self.study, self.features, schema = study, study.features, study.model.schema
        stride = self.features.matrix.size // _MOST_CELLS + 1
        self.X = self.features.matrix[::stride]
        self.y = np.asarray(study.sweep.setting.sample.y)[::stride]
        self.target, self.classes = short(schema.target), class_names(schema)
        self.label = 1 if len(self.classes) == 2 else int(np.bincount(self.y).argmax()) if self.classes else 0
        """The class that weights and words point towards."""

    def importance(self) -> Exhibit | None:
        if (found := self.study.checks.importance) is None:
            return None
        leading = [short(name) for name, loss in found.columns.items() if loss.low > 0]
        verdict = (
            f"It leans most on {listed(leading[:3])}."
            if leading
            else "No one column clearly matters by itself."
        )
        sentence = (
            f"How much worse the best single model does when one column is shuffled. {verdict} Columns "
            "that can stand in for each other each seem to matter less."
        )
        found = replace(found, metric=METRICS[found.metric].partition(" (")[0])
        return Exhibit(
            sentence,
            found.plot,
            f"Bars of each column's importance. {verdict}",
            height=1.0 + 0.22 * min(len(found.columns), 15),
        )

    def coefficients(self) -> Exhibit:
        checkpoint()
        encoder, names = Encoder(self.features.categorical).fit(self.X), self.features.names
        encoded = encoder.transform(self.X)
        # A mild penalty keeps rare categories and near copies from taking the largest weights.
        strength = 1 + len(self.y) / 500
        model = LogisticRegression(C=4 / strength, tol=1e-2) if self.classes else Ridge(4 * strength)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            weights = np.ravel(model.fit(encoded, self.y == self.label if self.classes else self.y).coef_)
        terms = [names[at] for at in encoder.numbers_.tolist()]
        terms += [
            f"{names[at]}: {self.features.value_in_words(names[at], level)}"
            for at, level in zip(encoder.flagged_, encoder.levels_, strict=True)
        ]
        largest = np.argsort(-np.abs(weights) * encoded.std(axis=0), kind="stable")[:_MOST_BARS]
        values = {terms[at]: float(weights[at]) for at in largest[np.argsort(-weights[largest])]}
        first = largest[0]
        what = f"the log odds of “{self.classes[self.label]}”" if self.classes else self.target
        step = "one standard deviation more of " * bool(first < len(encoder.numbers_))
        sentence = (
            f"In a simple linear model, with the rest held equal, {step}“{short(terms[first])}” goes "
            f"with {what} being {shown(abs(weights[first]))} "
            f"{'higher' if weights[first] > 0 else 'lower'}. These are associations, not causes."
        )
        unit = "Change in log odds" if self.classes else "Change in the prediction"
        return Exhibit(
            sentence,
            Coefficients(values, unit).plot,
            "Bars of the linear model's largest coefficients.",
            height=1.0 + 0.22 * len(values),
        )

    def words(self) -> Exhibit | None:
        """Of the column of text that has the most telling word."""
        checkpoint()
        y = np.asarray(self.study.sweep.setting.sample.y)
        y, stride = (y == self.label if self.classes else y).astype(float), len(y) // _MOST_TEXTS + 1
        found = [(cells.name, _telling_words(cells[::stride], y[::stride])) for cells in self.study.texts]
        if not (found := [pair for pair in found if pair[1].height]):
            return None
        name, words = max(found, key=lambda pair: pair[1][0, "z"])
        what = f"share of “{self.classes[self.label]}”" if self.classes else f"average {self.target}"
        word, lift = words[0, "word"], words[0, "lift"]
        size = f"{100 * abs(lift):.0f} points" if self.classes else shown(abs(lift))
        sentence = (
            f"Where {short(name)} has “{short(word)}”, the {what} is {size} "
            f"{'higher' if lift > 0 else 'lower'} than in the other rows. These words differ the most "
            "clearly."
        )
        lifts = dict(words.sort("lift", descending=True, maintain_order=True).select("word", "lift").rows())
        plot = Coefficients(lifts, f"Change in the {'share' if self.classes else 'average'}").plot
        return Exhibit(sentence, plot, "Bars of the most telling words.", height=1.0 + 0.22 * len(lifts))

    def tree(self) -> Exhibit:
        checkpoint()
        kind = DecisionTreeClassifier if self.classes else DecisionTreeRegressor
        features = self.features
        # A question on dozens of categories would be neither readable nor reliable.
        X = self.X * [len(features.levels.get(name, ())) <= _MOST_LEVELS for name in features.names]
        learner = kind(
            max_depth=3,
            max_leaf_nodes=6,
            min_samples_leaf=len(X) // 50 + 2,
            categorical_features=features.categorical,
        )
        tree, rows = learner.fit(X, self.y).tree_, []
        names = Columns(
            X, list(map(short, features.names)), {short(name): some for name, some in features.levels.items()}
        )
        for leaf in np.flatnonzero(tree.children_right == LEAF).tolist():
            value = tree.value[leaf, 0]
            outcome = (
                f"{self.classes[learner.classes_[value.argmax()]]} ({value.max():.0%})"
                if self.classes
                else shown(value[0])
            )
            rows.append(
                (
                    condition(described(tree, leaf, names)[0]) or "Any row",
                    f"{tree.n_node_samples[leaf] / len(X):.0%}",
                    outcome,
                )
            )
        return Exhibit(
            "A rough summary in a few rules, from a tree of at most three questions.",
            table=[("If", "Rows", "Then"), *rows],
        )
