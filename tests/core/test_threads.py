import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from foldwise.core.threads import each, slices, working


def test_parallel_loops_nest_and_keep_their_order():
    with working(2):
        table = each(lambda row: each(lambda column: row * column, range(9)), range(9))
    assert table == np.outer(range(9), range(9)).tolist()


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        each(lambda number: 1 / (number - 17), range(40))


def test_blas_is_on_one_thread_only_inside_the_work():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with working():
            assert blas_threads() == {1}
        assert blas_threads() == before


@pytest.mark.parametrize(("count", "size"), [(0, 3), (10, 3), (10, 10), (7, 0)])
def test_slices_cover_every_item_once(count, size):
    assert [item for part in slices(count, size) for item in range(count)[part]] == list(range(count))
