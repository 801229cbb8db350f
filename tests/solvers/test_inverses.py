import numpy as np
import pytest

from foldwise.solvers.inverses import inverse_of_triangle


@pytest.mark.parametrize("size", [1, 9, 64, 65, 150])
def test_a_triangle_times_its_inverse_is_the_identity(size, rng):
    rows = rng.normal(size=(2, size, 2 * size))
    lower = np.linalg.cholesky(rows @ rows.mT)
    np.testing.assert_allclose(inverse_of_triangle(lower) @ lower, [np.eye(size)] * 2, atol=1e-12)
