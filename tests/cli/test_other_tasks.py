"""Several targets, few labels, bags and text, from a file to predictions."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

import foldwise as fw

QUICK = "--effort", "quick"


def fitted(run, frame, *flags):
    frame.write_csv("t.csv")
    status, out, errors = run("fit", "t.csv", "--json", *QUICK, *flags)
    assert status == 0, errors
    assert "could not be made" not in Path("foldwise-out/report.html").read_text("utf-8")
    return json.loads(out)


def predicted(run, frame):
    frame.write_csv("new.csv")
    assert run("predict", "foldwise-out", "new.csv", "--out", "p.csv")[0] == 0
    return pl.read_csv("p.csv")


def test_no_target_is_an_input_to_another(run, rng):
    x, noise = rng.normal(size=(2, 150))
    frame = pl.DataFrame({"x": x, "a": x + noise, "b": 2 * (x + noise), "c": np.where(x > 0, "up", "down")})
    summary = fitted(run, frame, "--target", "a", "--target", "b", "--target", "c")
    assert summary["columns"] == {"x": "number", "a": "target", "b": "target", "c": "target"}
    assert 0.85 < summary["targets"]["a"]["estimate"]["value"] < 1.2
    found = predicted(run, frame.select("x"))
    assert found.columns[:4] == ["a_prediction", "a_low", "a_high", "b_prediction"]
    assert (found["c_prediction"] == frame["c"]).mean() > 0.95
    assert run("evaluate", "foldwise-out", "t.csv")[1].count("Verdict") == 3


def test_labels_get_their_joint_metrics_on_the_rows_that_have_all(run, rng):
    x = rng.normal(size=(200, 2))
    labels = (x + rng.normal(size=(200, 2)) > 0).astype(int)
    frame = pl.DataFrame(
        {"u": x[:, 0], "v": x[:, 1], "a": labels[:, 0], "b": [None, *labels[1:, 1].tolist()]}
    )
    summary = fitted(run, frame, "--target", "a", "--target", "b", "--metric", "subset_accuracy")
    assert (summary["task"], summary["rows"], summary["metric"]) == ("multilabel", 199, "subset_accuracy")
    for name, truth in {"hamming_loss": 0.25, "subset_accuracy": 0.75**2, "micro_f1": 0.75}.items():
        assert summary["together"][name]["low"] < truth < summary["together"][name]["high"]
    wrong = (predicted(run, frame).select("a_prediction", "b_prediction").to_numpy() != labels)[1:].mean()
    checked = json.loads(run("evaluate", "foldwise-out", "t.csv", "--json")[1])
    together = {one["metric"]: one["estimate"]["value"] for one in checked["together"]}
    assert next(iter(together)) == "subset_accuracy"
    assert together["hamming_loss"] == pytest.approx(wrong)


def bags_with_a_witness(rng, count):
    sizes, labels = rng.integers(2, 9, count), rng.integers(2, size=count)
    bag, x = np.repeat(np.arange(count), sizes), rng.normal(size=sizes.sum())
    x[(sizes.cumsum() - 1)[labels == 1]] += 6
    kind = rng.choice(["a", "b"], len(x))
    return pl.DataFrame({"bag": [f"b{one}" for one in bag], "x": x, "kind": kind, "y": labels[bag]}).sample(
        fraction=1, shuffle=True, seed=0
    )


def test_each_row_of_a_bag_gets_the_bags_prediction(run, rng):
    summary = fitted(run, bags_with_a_witness(rng, 80), "--target", "y", "--bag", "bag")
    assert (summary["rows"], summary["columns"]["bag"]) == (80, "bag")
    new = bags_with_a_witness(rng, 60)
    found = new.hstack(predicted(run, new))
    assert (found["prediction"] == found["y"]).mean() > 0.93
    assert found.select("bag", "p_1").n_unique() == 60
    assert json.loads(run("evaluate", "foldwise-out", "new.csv", "--json")[1])["rows"] == 60


@pytest.mark.parametrize(
    ("column", "value", "words"), [("y", 2, "have different targets"), ("bag", None, "in no bag")]
)
def test_a_row_at_odds_with_its_bag_is_named(run, rng, column, value, words):
    frame = bags_with_a_witness(rng, 30)
    frame[4, column] = value
    frame.write_csv("t.csv")
    status, _, errors = run("fit", "t.csv", "--target", "y", "--bag", "bag")
    assert status == 2
    assert words in errors
    assert "ow 5" in errors


def test_words_and_numbers_are_used_together(run, rng):
    filler = [f"word{number}" for number in range(60)]
    x, good = rng.normal(size=300), rng.random(300) < 0.5
    text = [" ".join([*rng.choice(filler, 6), "Splendid" if one else "dreadful"]) for one in good]
    frame = pl.DataFrame({"note": [None, *text[1:]], "x": x, "y": x * np.where(good, 2, -2) + 3 * good})
    summary = fitted(run, frame, "--target", "y")
    assert summary["estimate"]["value"] < 0.4 * summary["baseline"]["value"]
    assert summary["importance"]["note (words)"]["low"] > 0
    new = pl.DataFrame({"note": ["a SPLENDID day", "dreadful, just dreadful", None], "x": [1.0, 1.0, 0.0]})
    together = predicted(run, new)["prediction"]
    assert together[0] > 3 > 0 > together[1]
    assert predicted(run, new[:1])["prediction"][0] == pytest.approx(together[0])


def test_reviews_are_classified_from_their_words_alone(shared):
    study = fw.fit_table(shared / "data/tables/amazon_cells_labelled.txt", "column_2", metric="accuracy")
    assert study.estimate.value >= 0.84


def test_fit_says_that_unlabelled_digits_helped(run, rng):
    X, y = load_digits(return_X_y=True)
    known = np.concatenate([rng.permutation(np.flatnonzero(y == digit))[:5] for digit in range(10)])
    frame = pl.DataFrame(X).with_columns(
        digit=pl.Series([int(y[at]) if at in known else None for at in range(len(y))])
    )
    [finding] = (
        one for one in fitted(run, frame, "--target", "digit")["findings"] if one["kind"] == "unlabelled"
    )
    assert "1,747 rows with no target helped" in finding["message"]
    assert (predicted(run, frame)["prediction"].to_numpy() == y).mean() > 0.88


def test_unlabelled_rows_reach_the_last_step_through_a_pipeline(rng):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = load_digits(return_X_y=True)
    model, test = make_pipeline(StandardScaler(), fw.PCA(10), fw.LabelSpreading()), np.arange(20)
    found = fw.sweep(
        model,
        {"pca__n_components": [5, 10]},
        X[:80],
        y[:80],
        unlabelled=X[80:400],
        cv=[(np.arange(20, 80), test)],
    )
    before = model[:-1].fit(X[20:80])
    alone = fw.LabelSpreading().fit(
        before.transform(X[20:80]), y[20:80], unlabelled=before.transform(X[80:400])
    )
    np.testing.assert_allclose(
        found.predictions(1)[test], alone.predict_proba(before.transform(X[test])), atol=1e-6
    )
    assert len(found.model[-1].X_) == 400
    with pytest.raises(fw.InputError, match="No candidate learns from unlabelled"):
        fw.sweep(fw.SVC(), {}, X, y, unlabelled=X)


def test_a_search_passes_unlabelled_rows_whole_and_scores_labels(rng):
    X = rng.normal(size=(60, 3))
    search = fw.GridSearchCV(fw.LabelSpreading(), {"n_neighbors": [5]}).fit(
        X, X[:, 0] > 0, unlabelled=X + 0.1
    )
    assert len(search.best_estimator_.X_) == 120
    search = fw.GridSearchCV(fw.MultiLabelClassifier(), {}, scoring=["f1_micro", "roc_auc"], refit=False).fit(
        X, X > 0
    )
    assert min(search.cv_results_["mean_test_f1_micro"], search.cv_results_["mean_test_roc_auc"]) > 0.8


def test_targets_that_need_different_folds_each_get_their_own(rng):
    patient, day = (
        rng.integers(30, size=600),
        pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 8, 22), eager=True),
    )
    frame = pl.DataFrame(
        {"day": day, "patient": [f"P{one:03}" for one in patient], "age": rng.normal(size=30)[patient]}
    )
    frame = frame.with_columns(
        walk=rng.normal(size=600).cumsum(), trait=3 * rng.normal(size=30)[patient] + rng.normal(size=600)
    )
    found = fw.fit_table(frame, ["walk", "trait"], effort="quick")
    assert [study.sweep.plan.scheme.kind for study in found.studies.values()] == ["time", "grouped"]
    assert found["trait"].estimate.value > 2


def test_bags_of_one_patient_share_a_fold(rng):
    slide = np.arange(480) // 4
    patient = slide % 30
    frame = pl.DataFrame(
        {
            "slide": [f"{'sS'[one % 2]}{one // 2}" for one in slide],
            "patient": [f"P{one:03}" for one in patient],
        }
    )
    frame = frame.with_columns(
        age=rng.normal(size=30)[patient], y=rng.normal(size=30)[patient] + 0.3 * rng.normal(size=120)[slide]
    )
    study = fw.fit_table(frame, "y", bag="slide", effort="quick")
    assert (study.rows, study.model.fold_column) == (120, "patient")
    with pytest.raises(fw.InputError, match="must hold whole bags"):
        fw.fit_table(frame.with_columns(c=np.arange(480) % 7), "y", bag="slide", group="c")


def test_sentences_without_spaces_are_text(rng):
    good = rng.random(150) < 0.5
    text = [
        "".join(rng.choice(list("我们今天买了这个手机电池屏幕"), 9)) + ("很好" if one else "太差")
        for one in good
    ]
    study = fw.fit_table(pl.DataFrame({"t": text, "y": good}), "y", metric="accuracy", effort="quick")
    assert (study.columns["t"], study.estimate.value > 0.95) == ("text", True)


def test_names_beside_missing_ages_are_no_copies(shared):
    study = fw.fit_table(
        shared / "data/tables/titanic3.csv", "survived", drop=["boat", "body"], effort="quick"
    )
    assert study.columns["name"] == "text"
    assert study.sweep.plan.scheme.copies == 0
    assert study.estimate.value < 0.45
