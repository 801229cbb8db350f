import numpy as np
import pytest
from scipy import sparse

from foldwise.compiled.moments import merge, moments_of
from foldwise.core.arrays import read_only


@pytest.mark.parametrize("width", [1, 15, 40, 520])
@pytest.mark.parametrize("form", [read_only, sparse.csr_array])
def test_merged_moments_equal_those_of_centred_data_far_from_zero(width, form, rng):
    centred, weight = rng.integers(-50, 50, size=(300, width + 1)) / 4, rng.integers(3, size=300) + 0.0
    Z = centred + 2.0**30
    X, Y = form(Z[:, :-1].copy()), read_only(Z[:, -1:].copy())
    whole = merge([moments_of(X, Y, weight, rows) for rows in np.array_split(np.arange(300), 4)])
    np.testing.assert_allclose(whole.mean - 2.0**30, np.average(centred, 0, weight), atol=1e-6)
    expected = np.cov(centred.T, aweights=weight, ddof=0)
    np.testing.assert_allclose(whole.scatter / whole.weight, expected, atol=1e-5)
