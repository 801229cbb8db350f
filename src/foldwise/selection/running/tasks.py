"""The pieces of a sweep's work. Each is picklable, fits on one split, and returns only what a judge keeps."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from foldwise.core.arrays import Array, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Blocks, Path, Response, widened
from foldwise.core.threads import checkpoint, each
from foldwise.selection.planning.blueprints import Blueprint
from foldwise.selection.planning.stages import Preparation, Stage, is_pairwise
from foldwise.selection.sample import Sample, guarded, take
from foldwise.selection.splitting.schemes import Split


@dataclass(frozen=True)
class Trial:
    """A path fitted on one split, facing one set of rows."""

    split: int
    rows: Rows
    blueprints: Sequence[Blueprint]
    path: Path
    respond: Callable[[Response], Array]
    """The path's predictions for these rows, in terms of the classes that it was given."""
    raw_rows: Callable[[], Any]
    before: Sequence[Any] = ()
    on_training_rows: bool = False
    _kept: dict[Response, Array] = field(default_factory=dict)

    def responses(self, response: Response) -> Array:
        if response not in self._kept:
            self._kept[response] = self.respond(response)
        return self._kept[response]

    def predictions(self, response: Response, classes: Array | None) -> Array:
        """In terms of all of the sample's classes, of which a training set may lack some."""
        predicted, own = self.responses(response), self.path.data.classes
        if classes is None or own is None or own is classes or np.array_equal(own, classes):
            return predicted
        positions = np.searchsorted(classes, own)
        return widened(predicted, positions, len(classes), response)

    def model(self, index: int) -> Any:
        """One candidate as a fitted estimator, preprocessing included."""
        return self.blueprints[index].assemble(
            [*self.before, *self.path.absorbed(index), self.path.model(index)]
        )


class Report(NamedTuple):
    """What the judge made of some candidates on each part of one split, or the error that stopped them."""

    split: int
    candidates: list[int]
    verdicts: Sequence[Any] = ()
    error: Exception | None = None
    unconverged: Sequence[tuple[int, str]] = ()
    fit_seconds: float = 0.0
    score_seconds: float = 0.0


class _Part(NamedTuple):
    """Rows to score. `X` is what the steps so far have made of them, or None if the path holds them."""

    rows: Rows
    raw: Callable[[], Any]
    X: Any = None


@dataclass(frozen=True)
class Job:
    sample: Sample
    blueprints: Sequence[Blueprint]
    judge: Callable[[Trial], Any]
    scores_training: bool = False
    """If so, a split's training rows are its last part."""
    stops_at_error: bool = False
    advance: Callable[[int], None] | None = None

    def on_blocks(
        self,
        preparation: Preparation,
        shared: Any,
        blocks: Sequence[int],
        path: list[int],
        number: int,
        split: Split,
    ) -> list[Report]:
        """Solve one path from what was prepared for all folds."""
        parts = [_Part(rows, partial(take, self.sample.X, rows)) for rows in self._scored(split)]
        try:
            return [self._try(preparation, lambda: shared, blocks, path, number, parts, ())]
        except Exception as error:
            if len(path) == 1 or isinstance(error, CancelledError):
                return self._failed(number, path, error)
        # One candidate's failure must not take the others with it.
        return [
            report
            for one in path
            for report in self.on_blocks(preparation, shared, blocks, [one], number, split)
        ]

    def on_rows(self, work: Stage | Preparation, number: int, split: Split) -> list[Report]:
        """Do all of a stage's or preparation's work from one split's own rows."""
        train = split.training(len(self.sample))
        training, cut = self.sample.rows(train), partial(take, self.sample.X)
        if is_pairwise(work):
            if np.shape(self.sample.X) != (len(self.sample),) * 2:
                raise InputError("X should be a square kernel matrix")
            cut = partial(_square, self.sample.X, train)
            training = replace(training, X=cut(train))
        parts = [_Part(rows, partial(cut, rows), cut(rows)) for rows in self._scored(split)]
        return self._descend(work, training, parts, number, ())

    def _scored(self, split: Split) -> Sequence[Rows]:
        return [*split.tests, split.training(len(self.sample))] if self.scores_training else split.tests

    def _descend(
        self,
        work: Stage | Preparation,
        training: Sample,
        parts: list[_Part],
        number: int,
        before: tuple[Any, ...],
    ) -> list[Report]:
        if isinstance(work, Preparation):
            return self._prepare_and_solve(work, list(work.paths.values()), training, parts, number, before)
        try:
            if work.is_prefix:
                count = getattr(work.step, work.step.prefix_parameter)
                transform: Callable[[Any], Any] = partial(_first, count=count)
                step, before, X = before[-1].prefix(count), before[:-1], transform(training.X)
            else:
                step, X = _fitted_step(work, training)
                transform = step.transform
            parts = [part._replace(X=transform(guarded(part.X))) for part in parts]
            if stream := training.stream:
                training = replace(training, stream=replace(stream, steps=(*before, step)))
            wanted = training.unlabelled is not None and any(one.semi_supervised for _, one in work.walk())
            training = replace(
                training, X=X, unlabelled=transform(guarded(training.unlabelled)) if wanted else None
            )
        except Exception as error:
            return self._failed(number, list(work.numbers()), error)
        descend = partial(
            self._descend, training=training, parts=parts, number=number, before=(*before, step)
        )
        return [report for reports in each(descend, work.children()) for report in reports]

    def _prepare_and_solve(
        self,
        preparation: Preparation,
        paths: list[list[int]],
        training: Sample,
        parts: list[_Part],
        number: int,
        before: tuple[Any, ...],
    ) -> list[Report]:
        family, members = preparation.family, [member for path in paths for member in path]
        shared: list[Any] = []

        def prepare() -> Any:
            if not shared:
                data = preparation.load(training)
                candidates, stream = preparation.candidates(members), training.stream
                shared.append(
                    stream.prepare(family, data, Blocks([np.arange(len(data.y))]), candidates)
                    if stream
                    else family.prepare_whole(data, candidates)
                )
            return shared[0]

        reports = []
        for path in paths:
            try:
                reports.append(self._try(preparation, prepare, [0], path, number, parts, before))
            except Exception as error:
                if len(members) == 1 or isinstance(error, CancelledError):
                    return self._failed(number, path, error)
                for one in path:
                    reports += self._prepare_and_solve(preparation, [[one]], training, parts, number, before)
        return reports

    def _try(
        self,
        preparation: Preparation,
        prepare: Callable[[], Any],
        blocks: Sequence[int],
        members: list[int],
        number: int,
        parts: list[_Part],
        before: tuple[Any, ...],
    ) -> Report:
        checkpoint()
        started, family = time.perf_counter(), preparation.family
        path = family.solve(prepare(), blocks, preparation.candidates(members))
        fitted, blueprints = time.perf_counter(), [self.blueprints[member] for member in members]
        verdicts: list[Any] = []
        for rows, raw, X in parts:
            respond = (
                partial(path.predict_rows, rows)
                if X is None
                else partial(path.predict, family.matrix(guarded(X)))
            )
            trained = self.scores_training and len(verdicts) == len(parts) - 1
            verdicts.append(self.judge(Trial(number, rows, blueprints, path, respond, raw, before, trained)))
        unconverged = [(member, why) for index, member in enumerate(members) if (why := path.trouble(index))]
        if self.advance:
            self.advance(len(members))
        return Report(
            number, members, verdicts, None, unconverged, fitted - started, time.perf_counter() - fitted
        )

    def _failed(self, number: int, members: list[int], error: Exception) -> list[Report]:
        if self.stops_at_error or isinstance(error, CancelledError):
            raise error
        if self.advance:
            self.advance(len(members))
        # Without its traceback, an error does not keep a training set alive.
        return [Report(number, members, error=error.with_traceback(None))]


def _fitted_step(work: Stage, training: Sample) -> tuple[Any, Any]:
    """The step, and what it makes of the training rows."""
    step, arguments, params = (
        clone(work.step),
        (guarded(training.X), training.y),
        training.params_of(work.prefix),
    )
    if any(stage.is_prefix for stage in work.stages.values()):
        # Only the candidates that ask for too many outputs must fail.
        setattr(step, step.prefix_parameter, min(getattr(step, step.prefix_parameter), *np.shape(training.X)))
    if training.stream and (fitted := training.stream.fitted(step, training.X)) is not None:
        return fitted, fitted.transform(arguments[0])
    if hasattr(step, "fit_transform"):
        return step, step.fit_transform(*arguments, **params)
    return step, step.fit(*arguments, **params).transform(arguments[0])


def _first(X: Any, count: int) -> Any:
    return X.iloc[:, :count] if hasattr(X, "iloc") else X[:, :count]


def _square(X: Any, train: Rows, rows: Rows) -> Any:
    return (X if hasattr(X, "tocsr") else np.asarray(X))[np.ix_(rows, train)]
