"""Do a task: fit on one split, and return only what a judge keeps."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from foldwise.core.arrays import Array, Rows
from foldwise.core.errors import InputError
from foldwise.core.family import Blocks, Path, Response, widened
from foldwise.core.threads import checkpoint, each
from foldwise.selection.planning.blueprints import Blueprint
from foldwise.selection.planning.schedule import Common, Task
from foldwise.selection.planning.stages import Preparation, Stage, is_pairwise
from foldwise.selection.sample import Sample, guarded, take
from foldwise.selection.splitting.schemes import Split
from foldwise.selection.streaming.rows import identity_of


def in_all_classes(predicted: Array, own: Array | None, classes: Array | None, response: Response) -> Array:
    """Predictions in terms of a training set's `own` classes, which may be only some of them all."""
    if classes is None or own is None or own is classes or np.array_equal(own, classes):
        return predicted
    return widened(predicted, np.searchsorted(classes, own), len(classes), response)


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
        return in_all_classes(self.responses(response), self.path.data.classes, classes, response)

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


class _Scoring(NamedTuple):
    """The parts of one split, after the fitted steps `before`."""

    split: int
    parts: list[_Part]
    before: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Job:
    """What all the tasks of one run need. It is picklable if its judge is."""

    sample: Sample
    blueprints: Sequence[Blueprint]
    judge: Callable[[Trial], Any]
    scores_training: bool = False
    """If so, a split's training rows are its last part."""
    stops_at_error: bool = False
    advance: Callable[[int], None] | None = None

    def prepare(self, common: Common | None) -> Any:
        """What a batch's tasks share, or None. Bad data is left to fail in each fold, like a fit."""
        if common is None:
            return None
        work, blocks = common
        try:
            data, candidates = work.load(self.sample), work.candidates(work.members)
            if stream := self.sample.stream:
                return stream.prepare(
                    work.family, data, blocks, candidates, identity_of(work.members.values())
                )
            return work.family.prepare(data, blocks, candidates)
        except ValueError, TypeError:
            return None

    def do(self, task: Task, shared: Any = None) -> list[Report]:
        """`shared` is what `prepare` gave for the task's batch."""
        work = task.work
        if shared is None or isinstance(work, Stage):
            return self._from_rows(work.only(set(task.path)) if task.path else work, task)
        parts = [_Part(rows, partial(take, self.sample.X, rows)) for rows in self._scored(task.split)]
        try:
            return [self._solve(work, lambda: shared, task.training, task.path, _Scoring(task.number, parts))]
        except Exception as error:
            if len(task.path) == 1 or isinstance(error, CancelledError):
                return self._failed(task.number, list(task.path), error)
        # One candidate's failure must not take the others with it.
        return [report for one in task.path for report in self.do(task._replace(path=[one]), shared)]

    def _from_rows(self, work: Stage | Preparation, task: Task) -> list[Report]:
        train = task.split.training(len(self.sample))
        training, cut = self.sample.rows(train), partial(take, self.sample.X)
        if is_pairwise(work):
            if np.shape(self.sample.X) != (len(self.sample),) * 2:
                raise InputError("X should be a square kernel matrix")
            cut = partial(_square, self.sample.X, train)
            training = replace(training, X=cut(train))
        parts = [_Part(rows, partial(cut, rows), cut(rows)) for rows in self._scored(task.split)]
        return self._descend(training, _Scoring(task.number, parts), work)

    def _scored(self, split: Split) -> Sequence[Rows]:
        return [*split.tests, split.training(len(self.sample))] if self.scores_training else split.tests

    def _descend(self, training: Sample, scoring: _Scoring, work: Stage | Preparation) -> list[Report]:
        if isinstance(work, Preparation):
            return self._prepare_and_solve(work, training, scoring)
        try:
            training, scoring = _through(work, training, scoring)
        except Exception as error:
            return self._failed(scoring.split, list(work.numbers()), error)
        found = each(partial(self._descend, training, scoring), work.children())
        return [report for reports in found for report in reports]

    def _prepare_and_solve(self, work: Preparation, training: Sample, scoring: _Scoring) -> list[Report]:
        @cache
        def prepare() -> Any:
            data, candidates = work.load(training), work.candidates(chain(*work.paths.values()))
            if stream := training.stream:
                return stream.prepare(work.family, data, Blocks([np.arange(len(data.y))]), candidates)
            return work.family.prepare_whole(data, candidates)

        reports = []
        for path in work.paths.values():
            try:
                reports.append(self._solve(work, prepare, [0], path, scoring))
            except Exception as error:
                if len(work.members) == 1 or isinstance(error, CancelledError):
                    return self._failed(scoring.split, path, error)
                for one in path:
                    reports += self._prepare_and_solve(work.only({one}), training, scoring)
        return reports

    def _solve(
        self,
        work: Preparation,
        prepare: Callable[[], Any],
        blocks: Sequence[int],
        members: Sequence[int],
        scoring: _Scoring,
    ) -> Report:
        """Fit one path, and judge it on each part."""
        checkpoint()
        started = time.perf_counter()
        path = work.family.solve(prepare(), blocks, work.candidates(members))
        fitted = time.perf_counter()
        blueprints, verdicts = [self.blueprints[member] for member in members], []
        for count, (rows, raw, X) in enumerate(scoring.parts, 1):
            if X is None:
                respond = partial(path.predict_rows, rows)
            else:
                respond = partial(path.predict, work.family.matrix(guarded(X)))
            trained = self.scores_training and count == len(scoring.parts)
            verdicts.append(
                self.judge(
                    Trial(scoring.split, rows, blueprints, path, respond, raw, scoring.before, trained)
                )
            )
        unconverged = [(member, why) for index, member in enumerate(members) if (why := path.trouble(index))]
        if self.advance:
            self.advance(len(members))
        seconds = fitted - started, time.perf_counter() - fitted
        return Report(scoring.split, list(members), verdicts, None, unconverged, *seconds)

    def _failed(self, number: int, members: list[int], error: Exception) -> list[Report]:
        if self.stops_at_error or isinstance(error, CancelledError):
            raise error
        if self.advance:
            self.advance(len(members))
        # Without its traceback, an error does not keep a training set alive.
        return [Report(number, members, error=error.with_traceback(None))]


def _through(stage: Stage, training: Sample, scoring: _Scoring) -> tuple[Sample, _Scoring]:
    """Fit a stage's step, and put the training rows and the parts through it."""
    before = scoring.before
    if stage.is_prefix:
        count = getattr(stage.step, stage.step.prefix_parameter)
        transform: Callable[[Any], Any] = partial(_first, count=count)
        steps, X = (*before[:-1], before[-1].prefix(count)), transform(training.X)
    else:
        step, X = _fitted_step(stage, training)
        steps, transform = (*before, step), step.transform
    parts = [part._replace(X=transform(guarded(part.X))) for part in scoring.parts]
    wanted = training.unlabelled is not None and any(one.semi_supervised for _, one in stage.walk())
    unlabelled = transform(guarded(training.unlabelled)) if wanted else None
    stream = training.stream and replace(training.stream, steps=steps)
    return replace(training, X=X, unlabelled=unlabelled, stream=stream), _Scoring(scoring.split, parts, steps)


def _fitted_step(work: Stage, training: Sample) -> tuple[Any, Any]:
    """The step, and what it makes of the training rows."""
    step = clone(work.step)
    X = guarded(training.X)
    params = training.params_of(work.prefix)
    if any(stage.is_prefix for stage in work.stages.values()):
        # Only the candidates that ask for too many outputs must fail.
        setattr(step, step.prefix_parameter, min(getattr(step, step.prefix_parameter), *np.shape(training.X)))
    if training.stream and (fitted := training.stream.fitted(step, training.X)) is not None:
        return fitted, fitted.transform(X)
    if hasattr(step, "fit_transform"):
        return step, step.fit_transform(X, training.y, **params)
    return step, step.fit(X, training.y, **params).transform(X)


def _first(X: Any, count: int) -> Any:
    return X.iloc[:, :count] if hasattr(X, "iloc") else X[:, :count]


def _square(X: Any, train: Rows, rows: Rows) -> Any:
    return (X if hasattr(X, "tocsr") else np.asarray(X))[np.ix_(rows, train)]
