"""The shared cases on which other libraries are silently wrong."""

import runpy

import numpy as np
import pytest

import foldwise as fw

CASES = [
    "timestamp_column_in_least_squares",
    "milliseconds_column_in_a_ridge_search",
    "timestamp_column_in_logistic_regression",
    "offset_column_in_default_svc",
    "one_row_class_in_a_search",
    "offset_columns_in_neighbours",
    "close_timestamps_in_a_tree",
    "tiny_units_in_a_tree",
    "offset_target_in_a_tree",
    "offset_columns_in_pca",
    "tiny_units_in_a_mixture",
    "sorted_rows_in_a_search",
    "duplicated_rows_in_a_search",
]


@pytest.mark.parametrize("case", CASES)
def test_a_trap_gives_the_right_value(case, shared):
    value, low, high = runpy.run_path(shared / "cases" / "traps.py")[case](fw, np.random.default_rng(0))
    assert low <= value <= high
