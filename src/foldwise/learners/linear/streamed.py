"""Linear models of rows that are too many to hold. The sample gives shapes and starts, and sums the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from foldwise.compiled.moments import Moments, merge
from foldwise.core.arrays import Floats, Rows
from foldwise.core.family import Blocks, Candidate, Data
from foldwise.core.streams import Stream
from foldwise.learners.linear.design import Design, LinearFamily, TrainingSet


def _on_chunk(
    candidates: Sequence[Candidate], function: Callable[[TrainingSet], Any], data: Data, rows: Rows
) -> Any:
    return function(TrainingSet(Design(data, Blocks([rows]), candidates), [0]))


class StreamedDesign(Design):
    """A block's summary is its moments and its classes' sizes. A classifier's moments are by column."""

    holds_rows = False

    def __init__(self, stream: Stream, candidates: Sequence[Candidate]) -> None:
        super().__init__(stream.data, stream.blocks, candidates)
        self.stream, self.candidates = stream, candidates
        self.parts: list[Moments] = [moments for moments, _ in stream.summaries]
        self.sizes = [round(part.weight) for part in self.parts]

    def block_moments(self, width: int) -> list[Moments]:
        return self.parts

    def spreads(self, training: Sequence[int], weighted: bool) -> Moments:
        count, mean, scatter = merge([self.parts[block] for block in training])
        width = self.data.X.shape[1]
        return Moments(count, mean[:width], (scatter if scatter.ndim == 1 else scatter.diagonal())[:width])

    def target_scatter(self, training: TrainingSet) -> Floats:
        return self.moments(training.blocks, 0).scatter.diagonal()

    def class_sizes(self, training: TrainingSet) -> Floats:
        return np.asarray(sum(self.stream.summaries[block][1] for block in training.blocks), float)

    def total(self, training: TrainingSet, function: Callable[[TrainingSet], Any]) -> Any:
        return self.stream.total(training.blocks, partial(_on_chunk, self.candidates, function))


class StreamingLinearFamily(LinearFamily):
    def streams(self, learner: Any) -> bool:
        return True

    def summarize(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> list[Any]:
        design = Design(data, blocks, candidates)
        if data.classes is None:
            return [(design.moments_of_rows(rows, design.data.X.shape[1]), 0) for rows in blocks.rows]
        return [
            (design.spreads([block], weighted=False), np.bincount(data.y[rows], minlength=data.n_classes))
            for block, rows in enumerate(blocks.rows)
        ]

    def prepare_streamed(self, stream: Stream, candidates: Sequence[Candidate]) -> Design:
        return StreamedDesign(stream, candidates)
