"""The order of training: which examples share a batch, how long it goes on, and at what learning rate."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Rows

_WARM_UP, _COOL_DOWN = 0.03, 0.7


def batches(lengths: Array, room: float, order: Rows | None = None) -> list[Rows]:
    """Cut `order`, shortest first by default, into batches that take at most `room` steps once padded."""
    order = np.argsort(lengths, kind="stable") if order is None else order
    cuts, longest = [0], 0
    for place, length in enumerate(lengths[order].tolist()):
        longest = max(longest, length)
        if place > cuts[-1] and (place + 1 - cuts[-1]) * longest > room:
            cuts.append(place)
            longest = length
    return np.split(order, cuts[1:]) if len(order) else []


def rate_at(done: float) -> float:
    """The share of the peak learning rate when a share `done` of training is over: up, level, down to 0."""
    return min((done + _WARM_UP / 10) / _WARM_UP, 1.0, (1 - done) / _COOL_DOWN)


@dataclass(frozen=True)
class Schedule:
    """Training ends at whichever limit comes first. `started` is by `time.monotonic`."""

    lengths: Array
    batch_size: int
    epochs: float
    seconds: float
    started: float

    def steps(self, random: np.random.Generator) -> Iterator[tuple[int, Rows, float]]:
        """Each step's epoch, its examples, and the share of training that is over. There is at least one."""
        began, epoch = time.monotonic(), 0
        seconds = max(self.started + self.seconds - began, 1e-9)
        while epoch < self.epochs:
            shuffled = self._epoch(random)
            for step, rows in enumerate(shuffled):
                by_time = (time.monotonic() - began) / seconds if epoch or step else 0.0
                if by_time >= 1:
                    return
                yield epoch, rows, max(by_time, (epoch + step / len(shuffled)) / self.epochs)
            epoch += 1

    def _epoch(self, random: np.random.Generator) -> list[Rows]:
        # Examples of like length waste little on padding. The jitter changes their company in each epoch.
        order = np.argsort(self.lengths * random.uniform(1, 1.1, len(self.lengths)))
        cut = batches(self.lengths, self.batch_size * self.lengths.mean(), order)
        return [cut[number] for number in random.permutation(len(cut))]
