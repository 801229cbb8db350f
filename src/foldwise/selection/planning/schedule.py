"""Cut a plan's work into tasks, in the same way wherever they will run."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from foldwise.core.family import Blocks
from foldwise.selection.planning.stages import Preparation, Stage
from foldwise.selection.splitting.rounds import Round
from foldwise.selection.splitting.schemes import Split


class Common(NamedTuple):
    """One call of `prepare` that serves several splits."""

    work: Preparation
    blocks: Blocks


class Task(NamedTuple):
    """Fits on one split, which has this `number`.

    Where its batch has something in common, it solves one `path` on the `training` blocks. Otherwise it does
    all of `work` from the split's own rows.
    """

    work: Stage | Preparation
    number: int
    split: Split
    path: Sequence[int] = ()
    training: Sequence[int] = ()


class Batch(NamedTuple):
    common: Common | None
    tasks: list[Task]


def batches_of(
    work: Stage | Preparation, splits: Sequence[Split], rounds: Iterable[Round]
) -> Iterator[Batch]:
    """One for each round if the work shares across folds, and one for the splits that are left."""
    left = dict(enumerate(splits))
    if isinstance(work, Preparation) and work.shares_across_folds:
        for numbers, blocks in rounds:
            uses = [
                (at, left.pop(at), training) for at, (training, _) in zip(numbers, blocks.splits, strict=True)
            ]
            tasks = [
                Task(work, at, split, path, training)
                for path in work.paths.values()
                for at, split, training in uses
            ]
            yield Batch(Common(work, blocks), tasks)
    if left:
        yield Batch(None, [Task(work, at, split) for at, split in left.items()])
