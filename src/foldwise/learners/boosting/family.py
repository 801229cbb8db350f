"""The family of gradient boosting: rounds are its path, and a training set is binned once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.categories import TakingLabels
from foldwise.core.errors import ParameterError
from foldwise.core.family import Data, OnRows, Path, Response, widened
from foldwise.core.training import classes_to_learn, set_aside, training_weights
from foldwise.learners.boosting.booster import Booster
from foldwise.learners.boosting.columns import Columns
from foldwise.learners.ensembles.ensemble import Ensemble
from foldwise.learners.trees.settings import categorical_mask
from foldwise.losses.responses import respond

_ROWS_TO_STOP_EARLY = 10_000


class BoostingPath(Path):
    def __init__(self, data: Data, rows: Rows, learners: Sequence[Any]) -> None:
        self.data, self.learners, learner = data, learners, learners[0]
        weights = training_weights(data, rows, getattr(learner, "class_weight", None))
        self.weights = np.ones(len(data.y)) if weights is None else weights
        rows = rows[self.weights[rows] > 0]
        self.present = classes_to_learn(data, rows) if data.n_classes else np.arange(0)
        self.loss = learner.loss_for(len(self.present))
        self.y = np.searchsorted(self.present, data.y).astype(float) if data.n_classes else data.y
        self.loss.check_targets(self.y[rows])
        earlier, self.seed = learner.earlier, learner.random_state
        if learner.warm_start and not isinstance(self.seed, (int, np.integer)):
            # Later rounds must set the same rows aside.
            self.seed = getattr(earlier, "seed_", int(check_random_state(self.seed).randint(2**31 - 1)))
        random, held = check_random_state(self.seed), None
        self.stops_early = (
            len(rows) > _ROWS_TO_STOP_EARLY
            if learner.early_stopping == "auto"
            else bool(learner.early_stopping)
        )
        if self.stops_early and (share := learner.validation_fraction) is not None:
            rows, held = set_aside(data, rows, share if share < 1 else (share - 0.5) / len(rows), random)
        self.categorical = categorical_mask(learner.categorical_features, data)
        columns = Columns(data.X, rows, learner.max_bins, self.categorical)
        seed = int(random.randint(2**31 - 1)) if learner.max_features < 1 else 0
        booster = Booster(columns, self.loss, self.y[rows], self.weights[rows], learner, seed)
        most = max(one.max_iter for one in learners)
        if earlier is not None:
            if most < earlier.n_iter_:
                raise ParameterError(
                    f"With warm_start, max_iter cannot fall under the {earlier.n_iter_} rounds so far."
                )
            booster.resume(earlier.baseline_, earlier.trees_, data.X, rows)
        self.baseline = booster.baseline
        self.training_scores = np.empty(0)
        self.validation_scores = np.empty(0)
        if self.stops_early:
            self._grow_while_gaining(booster, most, rows, held)
        elif most > len(booster.losses):
            booster.grow(most - len(booster.losses))
        self.trees = Ensemble.joined(booster.parts)

    def _merits(self, totals: Sequence[float], rows: Rows) -> Floats:
        return np.asarray(-np.array(totals) / self.weights[rows].sum())

    def _grow_while_gaining(self, booster: Booster, most: int, rows: Rows, held: Rows | None) -> None:
        """Stop when none of the last `n_iter_no_change` rounds beats the one before them by `tol`."""
        learner, outputs, totals = self.learners[0], self.loss.outputs, []
        if held is not None:
            scores = self.baseline[:, None].repeat(len(held), axis=1)
            y = self.y[held]
            weight = self.weights[held]
            totals.append(self.loss.at(scores, y, weight)[0])
        grown = booster.parts[0] if booster.parts else booster.grow(min(learner.n_iter_no_change, most))
        while True:
            if held is not None:
                sums = grown.sums(self.data.X, held, range(0, len(grown) + 1, outputs), outputs)
                totals += [self.loss.at(scores + stage.T, y, weight)[0] for stage in sums]
                scores += sums[-1].T
                self.validation_scores = merits = self._merits(totals, held)
            else:
                merits = self._merits([*booster.losses, booster.training_loss()], rows)
            # A target in small units would otherwise never gain `tol`.
            tol = learner.tol * min(1.0, abs(merits[0]))
            recent = merits[-learner.n_iter_no_change - 1 :]
            unbeaten = np.append(np.maximum.accumulate(recent[:0:-1])[::-1] <= recent[:-1] + tol, True)
            due = min(max(len(booster.losses) + int(unbeaten.argmax()), learner.n_iter_no_change), most)
            if due <= len(booster.losses):
                break
            grown = booster.grow(due - len(booster.losses))
        self.training_scores = self._merits([*booster.losses, booster.training_loss()], rows)

    def _rounds(self, index: int) -> int:
        return int(min(self.learners[index].max_iter, len(self.trees) // self.loss.outputs))

    def predict(self, X: Matrix, response: Response) -> Array:
        return self._predicted(X, None, response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self._predicted(self.data.X, rows, response)

    def _predicted(self, X: Array, rows: Rows | None, response: Response) -> Array:
        rounds, stages = np.unique(
            [self._rounds(index) for index in range(len(self.learners))], return_inverse=True
        )
        sums = self.trees.sums(X, rows, [0, *(rounds * self.loss.outputs)], self.loss.outputs)
        predicted = np.array([respond(self.baseline + stage, self.loss, response) for stage in sums])[stages]
        return widened(predicted, self.present, self.data.n_classes, response)

    def model(self, index: int) -> Any:
        data, rounds = self.data, self._rounds(index)
        return self.learners[index].fitted(
            data,
            **({} if data.classes is None else {"classes_": data.classes[self.present]}),
            **({"seed_": int(self.seed)} if self.learners[index].warm_start else {}),
            trees_=self.trees.first(rounds * self.loss.outputs),
            baseline_=self.baseline,
            n_iter_=rounds,
            n_trees_per_iteration_=self.loss.outputs,
            do_early_stopping_=self.stops_early,
            train_score_=self.training_scores[: rounds + 1],
            validation_score_=self.validation_scores[: rounds + 1],
            is_categorical_=self.categorical if self.categorical.any() else None,
        )


class Boosting(TakingLabels[Any], OnRows):
    shares = "one run per fold for every number of rounds"
    path_parameters = frozenset({"max_iter"})
    takes_missing = True

    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path:
        return BoostingPath(data, rows, learners)
