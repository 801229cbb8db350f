"""Files that earlier releases saved must open, and predict as they did."""

import json
import runpy
from pathlib import Path

import pytest

import foldwise as fw
from foldwise.store.archive import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
answers = runpy.run_path(Path(__file__).with_name("make_fixtures.py"))["answers"]


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.fw")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_model_predicts_as_it_did(path):
    saved = json.loads(path.with_suffix(".json").read_text())
    expected = {name: pytest.approx(values, abs=1e-5) for name, values in saved["answers"].items()}
    assert answers(fw.load(path), saved["rows"]) == expected


def test_every_learner_has_a_fixture_in_the_current_format():
    learners = {name for name in fw.__all__ if hasattr(getattr(fw, name), "check_fitted_state")}
    assert learners <= {path.stem for path in FIXTURES.glob(f"format-{FORMAT}/*.fw")}
