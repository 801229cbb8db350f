import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from foldwise.tasks.transduction import schedule

LENGTHS = np.random.default_rng(0).integers(1, 50, 300)


def test_batches_hold_each_example_once_and_fit_their_room():
    lengths = np.append(LENGTHS, 1000)
    cut = schedule.batches(lengths, 200)
    assert sorted(np.concatenate(cut)) == list(range(301))
    assert all(len(rows) == 1 or len(rows) * lengths[rows].max() <= 200 for rows in cut)


@pytest.mark.parametrize(
    ("epochs", "seconds", "steps"), [(math.inf, 100, 100), (50, 100, 100), (2, 1e6, 600)]
)
def test_the_rate_falls_to_zero_at_whichever_limit_comes_first(epochs, seconds, steps, monkeypatch):
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    plan = schedule.Schedule(np.ones(300), 1, epochs, seconds, started=0)
    rates = [schedule.rate_at(done) for _, _, done in plan.steps(np.random.default_rng(0))]
    assert len(rates) == steps
    assert max(rates) == 1
    assert 0 < min(rates) == rates[-1] < 0.02
