import numpy as np
import pytest
from numba import njit

from foldwise.compiled.elementary import exp, log1p
from foldwise.compiled.vector import BYTES, DOUBLES, load, store


@njit
def exps(x):
    for at in range(0, len(x), BYTES // x.itemsize):
        store(x, at, exp(load(x, at)))
    return x


@njit
def logs(x):
    for at in range(0, len(x), DOUBLES):
        store(x, at, log1p(load(x, at)))
    return x


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float64, -350), (np.float32, -42)])
def test_exp_is_right_to_a_few_roundings_and_zero_far_below(dtype, lowest):
    x = np.linspace(lowest, 1, 4096, dtype=dtype)
    np.testing.assert_allclose(exps(x.copy()), np.exp(x.astype(float)), rtol=4 * np.finfo(dtype).eps)
    assert not exps(np.array([-1e3, -1e30, -np.inf, -1e5] * 8, dtype)).any()


def test_log1p_is_right_to_a_few_roundings():
    x = np.concatenate([np.geomspace(1e-150, 1e4, 2048), np.linspace(0, 3, 2048)])
    np.testing.assert_allclose(logs(x.copy()), np.log1p(x), rtol=1e-15)
