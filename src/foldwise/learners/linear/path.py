"""The fitted coefficients of many linear candidates, which predict together in one matrix product."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from foldwise.compiled.affine import affine
from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.family import Candidate, Path, Response
from foldwise.learners.linear.design import TrainingSet, expanded


class LinearPath(Path):
    """Output j of candidate i is levels[i, j] + slopes[i, j] . (x - origin), in the data's own units."""

    to_predict: ClassVar[tuple[str, ...]] = ("terms", "origin", "slopes", "levels")

    def __init__(self, training: TrainingSet, candidates: Sequence[Candidate], outputs: int) -> None:
        self.training, self.candidates = training, candidates
        self.data, self.terms = training.design.data, training.design.terms
        width = self.data.X.shape[1]
        self.origin = np.zeros(width)
        self.slopes = np.zeros((len(candidates), outputs, width))
        self.levels = np.zeros((len(candidates), outputs))

    def by_width(self) -> list[tuple[int, list[int]]]:
        """The candidates' places, by how many of the first columns they use."""
        members: dict[int, list[int]] = {}
        for index, candidate in enumerate(self.candidates):
            members.setdefault(self.training.design.width(candidate), []).append(index)
        return sorted(members.items())

    def predict(self, X: Matrix, response: Response) -> Array:
        return self.respond(self.scores(expanded(self.terms, X), None), response)

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        return self.respond(self.scores(self.data.X, rows), response)

    def scores(self, X: Matrix, rows: Rows | None) -> Floats:
        """Of shape (candidates, rows, outputs)."""
        flat = affine(
            X, rows, self.origin, self.slopes.reshape(self.levels.size, -1), self.levels.reshape(-1)
        )
        return flat.reshape(*self.levels.shape, -1).transpose(0, 2, 1)

    def respond(self, scores: Floats, response: Response) -> Array:
        return scores[..., 0] if self.data.y.ndim == 1 else scores

    def absorbed(self, index: int) -> Sequence[Any]:
        return self.training.absorbed(self.candidates[index])

    def coefficients(self, index: int) -> tuple[Floats, Floats]:
        """One candidate's (outputs, columns) slopes and its intercepts, in its learner's units."""
        training, slopes = self.training, self.slopes[index]
        intercepts = self.levels[index] + slopes @ (training.shift - self.origin)
        return (slopes * training.scale)[:, : training.design.width(self.candidates[index])], intercepts
