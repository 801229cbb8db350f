import numpy as np
import pytest

from foldwise.solvers.secants import Secants


@pytest.mark.parametrize("steps", [1, 5, 12, 30])
def test_the_direction_is_that_of_dense_bfgs_on_the_last_twelve_pairs(steps, rng):
    moves, gradient, secants = rng.normal(size=(steps, 3, 21)), rng.normal(size=(3, 21)), Secants(3, 21)
    changes, diagonal = moves * rng.uniform(1, 9, (3, 21)), rng.uniform(1, 2, 21)
    for move, change in zip(moves, changes, strict=True):
        secants.add(move, change, np.zeros(3))
    secants.keep(np.array([True, False, True]))
    found = secants.direction(gradient[::2], lambda vectors: vectors * diagonal)
    for direction, problem in zip(found, (0, 2), strict=True):
        s, y = moves[-1, problem], changes[-1, problem]
        inverse = np.diag(diagonal) * (s @ y) / (y * diagonal @ y)
        for s, y in zip(moves[-12:, problem], changes[-12:, problem], strict=True):
            turn = np.eye(21) - np.outer(s, y) / (s @ y)
            inverse = turn @ inverse @ turn.T + np.outer(s, s) / (s @ y)
        np.testing.assert_allclose(direction, -inverse @ gradient[problem], atol=1e-12)
