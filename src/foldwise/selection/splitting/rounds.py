"""Reduce runs of splits to a few blocks of rows, so that a family can prepare once for all of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Rows
from foldwise.core.family import Blocks
from foldwise.selection.splitting.schemes import Split

_MOST_BLOCKS = 32


class Round(NamedTuple):
    """Some splits by number, and their blocks, which hold every row. `blocks.splits` is in the same order."""

    numbers: list[int]
    blocks: Blocks


def _is_a_set(split: Split) -> bool:
    """Blocks cannot stand for training rows that repeat or are out of order."""
    return split.train is None or bool((split.train[1:] > split.train[:-1]).all())


def rounds_for(splits: Sequence[Split], rows: int) -> Iterator[Round]:
    """A split that would cut up more than two of its round's blocks starts the next round."""
    block_of, sizes = np.zeros(rows, np.intp), np.array([rows])
    members: list[int] = []
    for number in (number for number, split in enumerate(splits) if _is_a_set(split)):
        finer, finer_sizes = _refined(block_of, sizes, splits[number])
        if members and len(finer_sizes) > min(len(sizes) + 2, _MOST_BLOCKS):
            yield _round(splits, members, block_of, len(sizes))
            finer, finer_sizes = _refined(np.zeros(rows, np.intp), np.array([rows]), splits[number])
            members = []
        block_of, sizes = finer, finer_sizes
        members.append(number)
    if members:
        yield _round(splits, members, block_of, len(sizes))


def _refined(block_of: Rows, sizes: Rows, split: Split) -> tuple[Rows, Rows]:
    for side in split.tests if split.train is None else (split.train,):
        blocks = block_of[side]
        inside = np.bincount(blocks, minlength=len(sizes))
        cut = (inside > 0) & (inside < sizes)
        if cut.any():
            block_of = block_of.copy()
            block_of[side] = np.where(cut, len(sizes) + cut.cumsum() - 1, np.arange(len(sizes)))[blocks]
            sizes = np.append(sizes - inside * cut, inside[cut])
    return block_of, sizes


def _round(splits: Sequence[Split], numbers: list[int], block_of: Rows, count: int) -> Round:
    def blocks_in(rows: Rows) -> list[int]:
        return np.bincount(block_of[rows]).nonzero()[0].tolist()

    uses = []
    for split in (splits[number] for number in numbers):
        tests = [block for test in split.tests for block in blocks_in(test)]
        others = [block for block in range(count) if block not in tests]
        uses.append((others if split.train is None else blocks_in(split.train), tests))
    return Round(numbers, Blocks([(block_of == block).nonzero()[0] for block in range(count)], uses))
