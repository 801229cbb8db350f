import numpy as np
import polars as pl
import pytest
from scipy import sparse

import foldwise as fw


def test_a_figure_eight_is_one_dimensional_except_where_it_crosses(rng):
    turn = rng.uniform(0, 2 * np.pi, 3000)
    X = np.column_stack([np.sin(turn), np.sin(turn) * np.cos(turn)])
    found, from_crossing = fw.intrinsic_dimension(X), np.hypot(*X.T)
    assert found.value == pytest.approx(1, abs=0.1)
    assert found.local[from_crossing > 0.15].max() < 1.1
    assert found.local[from_crossing < 0.01].mean() > 1.7


@pytest.mark.parametrize("dimensions", [2, 3, 6])
def test_a_bent_sheet_in_many_columns_has_its_own_dimension_however_often_rows_repeat(dimensions, rng):
    flat = rng.normal(size=(2500, dimensions))
    X = np.column_stack([flat, np.sin(flat[:, 0])]) @ np.linalg.qr(rng.normal(size=(30, dimensions + 1)))[0].T
    found = fw.intrinsic_dimension(np.repeat(X + 1e6, 2, axis=0))
    assert (found.value, np.median(found.local)) == pytest.approx((dimensions, dimensions), rel=0.15)
    assert len(found.local) == 5000


@pytest.mark.parametrize("draw", ["normal", "random", "lognormal", "exponential"])
@pytest.mark.parametrize("shape", [(150, 1), (2000, 2), (500, 8)])
def test_one_cloud_of_any_shape_has_no_clusters(draw, shape, rng):
    found = fw.find_clusters(getattr(rng, draw)(size=shape) * np.geomspace(4, 1, shape[1]), range(2, 6))
    assert found.n_clusters == 1
    assert repr(found).startswith("No clusters")


@pytest.mark.parametrize(
    "centres", [[[0, 0], [6, 0]], [[0, 0], [7, 0], [0, 7]], [[0, 0], [8, 0], [0, 20], [8, 20], [25, 5]]]
)
def test_clusters_are_counted(centres, rng):
    X = rng.normal(size=(600, 2)) + np.array(centres)[rng.integers(len(centres), size=600)]
    found = fw.find_clusters(X)
    assert found.n_clusters == len(centres) == len(set(found.labels))
    assert found.plot().get_xlabel() == "Clusters"


def test_a_dozen_clusters_are_counted_beside_a_stray_row(rng):
    centres = 20.0 * np.array(list(np.ndindex(3, 4)))
    X = np.vstack([rng.normal(size=(900, 2)) + centres[np.arange(900) % 12], [[999, 999]]])
    assert fw.find_clusters(X).n_clusters == 12


def test_one_clean_column_has_no_odd_rows(rng):
    assert fw.explore_table(pl.DataFrame({"a": rng.normal(size=300)})).odd_rows == []


def test_sparse_rows_have_the_clusters_of_dense_ones(rng):
    X = np.zeros((300, 700))
    X[:, :3] = rng.normal(size=(300, 3)) + 8 * np.eye(3)[np.arange(300) % 3]
    dense, kept = (fw.find_clusters(rows, range(2, 5)) for rows in (X, sparse.csr_array(X)))
    assert dense.n_clusters == kept.n_clusters == 3
    np.testing.assert_allclose(kept.trials[1], dense.trials[1], atol=1e-6)
