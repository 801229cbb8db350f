import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import foldwise as fw

LEARNERS = [getattr(fw, name) for name in fw.__all__ if hasattr(getattr(fw, name), "family")]
X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])


def fitted(kind):
    y = (
        np.array(["low", "mid", "high"])[np.digitize(X.a, [-0.5, 0.5])]
        if is_classifier(kind())
        else X.a + X.b**2
    )
    y = (X > 0).to_numpy() if kind is fw.MultiLabelClassifier else y
    return make_pipeline(PolynomialFeatures(), StandardScaler(), kind()).fit(X, y)


def answers(model):
    return next(
        getattr(model, name) for name in ("predict", "transform", "score_samples") if hasattr(model, name)
    )(X)


def rewritten(path, change):
    """Put change(name, bytes) in place of each entry."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_loaded_model_is_whole(kind, tmp_path):
    model = fitted(kind)
    fw.save(model, tmp_path / "m.fw")
    loaded = fw.load(tmp_path / "m.fw")
    np.testing.assert_array_equal(answers(loaded), answers(model))
    assert vars(loaded[-1]).keys() == vars(model[-1]).keys()
    assert repr(loaded) == repr(model)


def test_a_foreign_object_is_refused_by_name_and_the_earlier_file_stays(tmp_path):
    (tmp_path / "m.fw").write_text("earlier")
    with pytest.raises(fw.InputError, match="HuberRegressor"):
        fw.save(fitted(linear_model.HuberRegressor), tmp_path / "m.fw")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    fw.save(fitted(fw.Ridge), tmp_path / "m.fw")
    rewritten(
        tmp_path / "m.fw", lambda name, old: json.dumps({"format": 99}) if name == "model.json" else old
    )
    with pytest.raises(fw.InputError, match=r"format 99.*Upgrade"):
        fw.load(tmp_path / "m.fw")


def test_a_pickled_array_is_never_opened(tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    fw.save(fitted(fw.Ridge), tmp_path / "m.fw")
    rewritten(tmp_path / "m.fw", lambda name, old: pickled.getvalue() if name == "arrays/0.npy" else old)
    with pytest.raises(fw.InputError, match="allow_pickle"):
        fw.load(tmp_path / "m.fw")


@given(st.floats(0, 0.999))
def test_a_cut_off_file_is_refused(tmp_path_factory, share):
    path = tmp_path_factory.mktemp("cut") / "m.fw"
    fw.save(fitted(fw.DecisionTreeRegressor), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(fw.InputError, match="cut off or damaged"):
        fw.load(path)


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.filterwarnings("ignore")
@settings(max_examples=25)
@given(st.integers(0, 99), st.sampled_from(["shorter", "higher", "lower", "narrower"]))
def test_a_changed_array_is_refused_or_harmless(kind, tmp_path_factory, which, how):
    def change(name, old):
        if (
            name != f"arrays/{which % count}.npy"
            or (array := np.load(io.BytesIO(old))).dtype.kind not in "if"
        ):
            return old
        changed = {"shorter": array[:-1], "higher": array + 10**9, "lower": array - 10**9}
        np.save(file := io.BytesIO(), changed.get(how, array.astype(np.int8)))
        return file.getvalue()

    path = tmp_path_factory.mktemp("changed") / "m.fw"
    fw.save(fitted(kind), path)
    with zipfile.ZipFile(path) as archive:
        count = len(archive.namelist()) - 1
    rewritten(path, change)
    try:
        predicted = answers(fw.load(path))
    except fw.InputError:
        return
    assert predicted.shape[0] == 40
