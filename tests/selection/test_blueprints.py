import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.selection.planning.blueprints import make_blueprints


@pytest.mark.parametrize(("arguments", "steps"), [(None, 2), (("X_val",), 2), (["X_other"], 1)])
def test_a_pipeline_is_opened_unless_it_transforms_arguments_of_its_own(arguments, steps):
    pipeline = make_pipeline(StandardScaler(), fw.Ridge(), transform_input=arguments)
    [blueprint] = make_blueprints(pipeline, {})
    assert len(blueprint.steps) == steps
