"""The protocol by which a family of learners shares work across folds and candidates."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Matrix, Rows
from foldwise.core.errors import InputError
from foldwise.core.streams import Stream
from foldwise.core.validation import as_matrix, as_target, as_weights, check_finite, column_names

type Response = Literal[
    "predict", "predict_proba", "decision_function", "score_samples", "silhouette_samples"
]
"""What to ask of a model, by the name of scikit-learn's method."""


@dataclass(frozen=True)
class Data:
    """Checked rows to learn from. For a classifier, `y` holds positions in `classes`."""

    X: Matrix
    y: Array
    weight: Floats | None = None
    classes: Array | None = None
    names: Array | None = None
    labels: Mapping[int, list[str]] = field(default_factory=dict)
    """Of each column of a frame that held categories or text, for the families that take those."""

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)


def widened(predicted: Array, present: Rows, classes: int, response: Response) -> Array:
    """Predictions in terms of the `present` classes, in terms of all.

    The others get a probability of zero, or a score of minus infinity.
    """
    if np.array_equal(present, np.arange(classes)):
        return predicted
    if response == "predict":
        return np.asarray(present[predicted])
    if predicted.ndim == 2:
        predicted = np.stack([-predicted, predicted], axis=2)
    if predicted.shape[2] != len(present):
        raise InputError(f"{response} does not give one score for each class.")
    full = np.full((*predicted.shape[:2], classes), 0.0 if response == "predict_proba" else -np.inf)
    full[:, :, present] = predicted
    return full


@dataclass(frozen=True)
class Blocks:
    """Sorted sets of rows that every split keeps together: for k-fold, the folds.

    `splits` gives the training and the test blocks of each fit to come, for families that look ahead.
    """

    rows: Sequence[Rows]
    splits: Sequence[tuple[Sequence[int], Sequence[int]]] = ()

    def join(self, blocks: Sequence[int]) -> Rows:
        """The rows of some blocks, sorted."""
        if len(blocks) == 1:
            return self.rows[blocks[0]]
        taken = np.zeros(max(self.rows[block][-1] for block in blocks) + 1, bool)
        for block in blocks:
            taken[self.rows[block]] = True
        return np.flatnonzero(taken)


class Candidate(NamedTuple):
    """An unfitted learner, and the unfitted pipeline steps before it that its family absorbs."""

    learner: Any
    absorbed: tuple[Any, ...] = ()


class Path(ABC):
    """One object that stands for a fitted model of each candidate.

    Predictions have the shape (candidates, rows) or (candidates, rows, outputs). Labels are positions in
    `data.classes`, and probabilities have a column for each of those, even one that training lacked.
    """

    data: Data
    to_predict: ClassVar[tuple[str, ...]] = ()
    """The attributes that `detached` keeps."""

    @abstractmethod
    def predict(self, X: Matrix, response: Response) -> Array:
        """Every candidate's predictions for new rows, which `Family.matrix` has checked."""

    def predict_rows(self, rows: Rows, response: Response) -> Array:
        """The same for rows of the prepared data."""
        return self.predict(self.data.X[rows], response)

    @abstractmethod
    def model(self, index: int) -> Any:
        """One candidate's learner, fitted."""

    def detached(self) -> Path:
        """For a family that streams: a copy that holds no rows, and can only `predict`."""
        copy = object.__new__(type(self))
        vars(copy).update({name: getattr(self, name) for name in self.to_predict})
        copy.data = replace(self.data, X=self.data.X[:0].copy(), y=self.data.y[:0].copy())
        return copy

    def absorbed(self, index: int) -> Sequence[Any]:
        """One candidate's absorbed steps, fitted."""
        return ()

    def trouble(self, index: int) -> str:
        """Empty if one candidate's solver reached its optimum.

        Otherwise why not, as in "did not converge".
        """
        return ""


class Family[Shared](ABC):
    """How a kind of learner fits many candidates on many training sets. It holds no state.

    An estimator joins by naming an instance in the attribute `family` of its own class.
    """

    shares: ClassVar[str]
    """What is computed once, in words, for the plan."""
    path_parameters: ClassVar[frozenset[str]] = frozenset()
    """Candidates that differ only in these are solved together."""
    prepared_parameters: ClassVar[frozenset[str]] = frozenset()
    """Candidates that agree in these share one `prepare`."""
    across_folds: ClassVar[bool] = True
    takes_sparse: ClassVar[bool] = False
    takes_missing: ClassVar[bool] = False
    takes_several_targets: ClassVar[bool] = False

    def absorbs(self, learner: Any, steps: Sequence[Any]) -> int:
        """How many of the last `steps` the family does itself. Their parameters then join its path."""
        return 0

    def absorbed_key(self, steps: Sequence[Any]) -> Hashable:
        """Candidates share one `prepare` only if this is equal for their absorbed steps."""
        return None

    def matrix(self, X: Any, check: bool = True) -> Matrix:
        """Rows as the kernels take them."""
        matrix = as_matrix(X, self.takes_sparse)
        if check:
            check_finite(matrix, self.takes_missing)
        return matrix

    def load(self, learner: Any, X: Any, y: Any, fit_params: Mapping[str, Any]) -> Data:
        """Check the arguments of `fit`."""
        matrix = self.training_matrix(X)
        target, classes = as_target(y, matrix.shape[0], learner, self.takes_several_targets)
        weight = as_weights(fit_params.get("sample_weight"), matrix.shape[0])
        return Data(matrix, target, weight, classes, column_names(X))

    def training_matrix(self, X: Any) -> Matrix:
        """`matrix` for `load`. A family that meets every cell in `prepare` can check them there."""
        return self.matrix(X)

    @abstractmethod
    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> Shared:
        """The work that all training sets and candidates have in common."""

    @abstractmethod
    def solve(self, shared: Shared, training: Sequence[int], candidates: Sequence[Candidate]) -> Path:
        """Fit the candidates on the rows of the `training` blocks. Several threads call this at once."""

    def leave_one_out(self, data: Data, candidates: Sequence[Candidate], response: Response) -> Array | None:
        """Each row's prediction from all the others, where that needs no fit per row. Otherwise None."""
        return None

    def streams(self, learner: Any) -> bool:
        """Whether the learner can learn from a `Stream`, by the next two methods and then `solve`."""
        return False

    def summarize(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> list[Any]:
        """For each block of a chunk, sums that `streams.added` can add. A block may be empty."""
        raise NotImplementedError

    def prepare_streamed(self, stream: Stream, candidates: Sequence[Candidate]) -> Shared:
        raise NotImplementedError

    def prepare_whole(self, data: Data, candidates: Sequence[Candidate]) -> Shared:
        """`prepare` for one training set, block 0, that holds every row."""
        return self.prepare(data, Blocks([np.arange(len(data.y))]), candidates)


def own_family(learner: Any) -> Family[Any] | None:
    """A subclass may have changed `fit` or `predict`, so it shares work only if it names a family itself."""
    family = vars(type(learner)).get("family")
    return family if family is not None and isinstance(family, Family) else None


class OnRows(Family[tuple[Data, Blocks]]):
    """A family whose training sets share only the checks on the data."""

    @abstractmethod
    def path(self, data: Data, rows: Rows, learners: Sequence[Any]) -> Path: ...

    def prepare(self, data: Data, blocks: Blocks, candidates: Sequence[Candidate]) -> tuple[Data, Blocks]:
        return data, blocks

    def solve(
        self, shared: tuple[Data, Blocks], training: Sequence[int], candidates: Sequence[Candidate]
    ) -> Path:
        return self.path(shared[0], shared[1].join(training), [candidate.learner for candidate in candidates])
