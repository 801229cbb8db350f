from typing import TYPE_CHECKING

from foldwise.core.fitting import takes

if TYPE_CHECKING:
    from pandas import DataFrame


def test_a_fit_may_be_annotated_with_a_name_that_is_never_imported():
    class Model:
        def fit(self, X: DataFrame, y, sample_weight=None): ...

    assert takes(Model, "sample_weight")
    assert not takes(Model, "groups")
