import numpy as np
import pyarrow as pa
import pytest

import foldwise as fw
from foldwise.selection.streaming.parquet import as_rows


def test_every_kind_of_number_becomes_a_float_and_a_null_nan():
    columns = {
        "whole": pa.array([2**40, None, -3]),
        "flag": pa.array([True, False, None]),
        "single": pa.array([0.5, None, 2], pa.float32()),
        "coded": pa.array([7, 7, 9]).dictionary_encode(),
    }
    expected = [[2**40, 1, 0.5, 7], [np.nan, 0, np.nan, 7], [-3, np.nan, 2, 9]]
    np.testing.assert_array_equal(as_rows(pa.record_batch(columns)), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_long_batch_keeps_its_cells_and_precision(rng, dtype):
    X = rng.normal(size=(5000, 70)).astype(dtype)
    X[rng.random(X.shape) < 0.01] = np.nan
    batch = pa.record_batch({str(at): pa.array(column, from_pandas=True) for at, column in enumerate(X.T)})
    np.testing.assert_array_equal(as_rows(batch[3:]), X[3:], strict=True)


def test_words_are_refused_even_if_they_spell_numbers():
    with pytest.raises(fw.InputError, match="Column 'code' does not hold numbers"):
        as_rows(pa.record_batch({"a": [1.0], "code": ["12"]}))
