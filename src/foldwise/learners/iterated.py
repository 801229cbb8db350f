"""The base of the families that learn from streamed rows by a pass for each iteration."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from foldwise.compiled.moments import Moments, checked, column_moments
from foldwise.core.arrays import Rows
from foldwise.core.family import Blocks, Candidate, Data, OnRows, Path
from foldwise.core.streams import Stream

Total = Callable[[Callable[[Data, Rows], Any]], Any]
"""`Stream.total`, for one training set."""


class Iterated(OnRows):
    def streams(self, learner: Any) -> bool:
        return True

    def summarize(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> list[Moments]:
        return [checked(column_moments(data.X, None, rows), data.X) for rows in blocks.rows]

    def prepare_streamed(self, stream: Stream, candidates: Sequence[Candidate]) -> Any:
        return stream

    @abstractmethod
    def streamed_path(
        self, data: Data, rows: Rows, learners: Sequence[Any], total: Total, spreads: Moments
    ) -> Path:
        """`rows` are the training set's in the sample, and `spreads` are of all its rows."""

    def solve(self, shared: Any, training: Sequence[int], candidates: Sequence[Candidate]) -> Path:
        if not isinstance(shared, Stream):
            return super().solve(shared, training, candidates)
        spreads = reduce(Moments.joined, [shared.summaries[block] for block in training])
        learners = [one.learner for one in candidates]
        total = partial(shared.total, training)
        return self.streamed_path(shared.data, shared.blocks.join(training), learners, total, spreads)
