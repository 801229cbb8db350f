"""The kernels that end a row with a masked load, against NumPy at every length of that end."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from foldwise.compiled.activations import activate_rows
from foldwise.compiled.affine import affine
from foldwise.compiled.sparse_rows import SparseRows, centred_gram_times
from foldwise.learners.clusters.panels import Frame

WIDTHS = [1, 3, 7, 8, 9, 16, 17, 40]
FORMS = [
    np.ascontiguousarray,
    np.asfortranarray,
    np.float32,
    sparse.csr_array,
    lambda X: X.repeat(2, 1)[:, ::2],
]
random = np.random.default_rng(0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("outputs", [1, 3, 20])
def test_affine_scores_equal_numpys(form, outputs):
    for width in WIDTHS:
        X = random.integers(-2, 3, (30, width)).astype(float)
        origin, slopes, levels = (random.normal(size=shape) for shape in (width, (outputs, width), outputs))
        for rows in (None, np.array([29]), np.arange(30)[::-2].copy()):
            expected = (X if rows is None else X[rows]) @ slopes.T - slopes @ origin + levels
            assert_allclose(affine(form(X), rows, origin, slopes, levels).T, expected, atol=1e-12)


def test_a_bad_cell_spoils_only_its_own_row():
    X = np.ones((3, 5))
    X[1] = np.nan
    assert_allclose(affine(X, None, np.zeros(5), np.ones((1, 5)), np.zeros(1)), [[5, np.nan, 5]])


@pytest.mark.parametrize("outputs", WIDTHS)
def test_a_centred_gram_product_equals_the_dense_one(outputs):
    X, weight = sparse.csr_array(random.integers(-1, 2, (50, 6)).astype(float)), random.random(50)
    mean, matrix = random.normal(size=6), random.normal(size=(6, outputs))
    Z = X.toarray() - mean
    assert_allclose(centred_gram_times(SparseRows.of(X), mean, weight, matrix), Z.T * weight @ Z @ matrix)


@pytest.mark.parametrize("width", WIDTHS)
def test_rows_are_activated_in_place(width):
    values, biases = random.normal(size=(5, width)), random.normal(size=width)
    expected = np.vstack([np.tanh(values[:4] + biases), values[4]])
    activate_rows("tanh", values[:4], biases)
    assert_allclose(values, expected, atol=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", WIDTHS)
def test_panels_hold_the_rows_transposed(width, dtype):
    X, rows = random.normal(size=(70, width)), np.arange(3, 70)
    panels = Frame(X[0], 2.0, dtype).panels(X, rows)
    assert_allclose(panels[:, :-1].mT.reshape(-1, width)[: len(rows)], (X[rows] - X[0]) / 2, rtol=1e-6)
