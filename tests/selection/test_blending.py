import numpy as np

from foldwise.selection.results.blending import tied_with_best


def test_only_those_within_the_noise_of_the_best_start_in_a_blend():
    # A gap of +1 and -1 in turn has a standard error of 0.1 on 100 rows.
    wobble, best = np.tile([1.0, -1.0], 50), np.full(100, 5.0)
    losses = np.array([best + wobble + 0.16, best + wobble + 0.14, best, best + 0.01, best - wobble + 0.05])
    assert tied_with_best(losses).tolist() == [2, 4, 1]
