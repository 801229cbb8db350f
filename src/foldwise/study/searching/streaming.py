"""`fit` on a table too large for memory: the portfolio gets a sample, and the linear models every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from foldwise.core.arrays import Array
from foldwise.learners.linear.estimators import Lasso, Ridge
from foldwise.learners.logistic.estimator import LogisticRegression
from foldwise.selection.splitting.hash_folds import BUCKETS, HashFolds
from foldwise.selection.splitting.schemes import Scheme
from foldwise.selection.streaming.passes import Passes
from foldwise.selection.streaming.rows import StreamedRows
from foldwise.study.findings import Finding, listed
from foldwise.study.job import Job, with_enough_folds
from foldwise.study.searching.choices import choice_of
from foldwise.study.searching.outcome import Outcome
from foldwise.tables.features.encoder import Encoder

if TYPE_CHECKING:
    from foldwise.tables.large import Hashing, LargeTable


def _is_plain_linear(blueprint: Any) -> bool:
    """Wider terms and networks would cost far more passes than more rows gain them."""
    *steps, learner = blueprint.steps
    return type(learner) in (Ridge, Lasso, LogisticRegression) and [type(step) for step in steps] == [Encoder]


def can_stream(job: Job) -> bool:
    """Folds in time order cannot come from a hash, and a handful of groups would leave one empty."""
    keys = job.structure.keys
    return keys is None or (job.structure.kind == "grouped" and keys.max() >= 100)


@dataclass(frozen=True)
class Streaming:
    large: LargeTable
    job: Job
    matrix: Array
    """Of the job's rows."""
    seed: int

    @cached_property
    def _hashing(self) -> Hashing:
        from foldwise.tables.large import Hashing

        return Hashing.of(self.job.schema, self.matrix, HashFolds(seed=self.seed), self.job.structure.column)

    @cached_property
    def _hashes(self) -> Array:
        table, rows = self.job.table, self.job.rows
        return self._hashing.hashes(table.on(rows), self.matrix, self.large.numbers[rows])

    def scheme(self) -> Scheme:
        scheme = self._hashing.folds.dealt(self._hashes, bool(self.job.structure.column))
        return with_enough_folds(scheme, scheme.rows if scheme.units is None else int(scheme.units.max()) + 1)

    def rows(self, without: Sequence[str] = ()) -> StreamedRows:
        passes = Passes(self.large.source(self._hashing, without), self.large.cluster)
        return StreamedRows(passes, self._hashing.folds.buckets(self._hashes) // BUCKETS, _is_plain_linear)


def on_sample(large: LargeTable, outcome: Outcome) -> Finding:
    stream, setting = outcome.setting.stream, outcome.setting
    streamed = [one.params for one in setting.plan.blueprints if stream and stream.streams(one)]
    names = listed(list(dict.fromkeys(choice_of(params).model for params in streamed)))
    who = f"{names} learned from them all. The other models" if names else "The models"
    message = (
        f"The file's {large.file.rows:,} rows are too many for memory. {who} were fitted on a sample of "
        f"{len(setting.sample):,}, and all were tested on that sample's held-out rows."
    )
    return Finding("sample", (), message)
