import pytest

import foldwise as fw
from foldwise.diagnostics.variations import variations


@pytest.mark.parametrize(("settings", "turned"), [({}, "alpha"), ({"alpha": 3}, "alpha"), ({"C": 0.1}, "C")])
def test_a_logistic_penalty_is_turned_by_the_name_that_set_it(settings, turned):
    assert [list(one) for one in variations(fw.LogisticRegression(**settings), 1)] == [[turned]]
