"""A label for each bag of rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, logsumexp
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

import foldwise as fw
from foldwise.tasks.bags.witnesses import fit_witnesses
from foldwise.testing import check_sweep


def witnessed(rng, count, classes=2, shift=5):
    """The first row of a bag is moved along a column that depends on its class, unless that is 0."""
    y = np.arange(count) % classes
    bags = [rng.normal(size=(rng.integers(5, 30), 6)) for _ in y]
    for bag, label in zip(bags, y, strict=True):
        bag[0, label] += shift * (label > 0)
    return bags, y


@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"], ["c", "a", "b", "d"]])
def test_one_witness_decides_its_bag_and_is_pointed_out(names, rng):
    (bags, y), (new, truth) = (witnessed(rng, 300, len(names)) for _ in range(2))
    model = fw.MultiInstanceClassifier().fit(bags, np.array(names)[y])
    assert model.score(new, np.array(names)[truth]) > 0.93
    columns = np.searchsorted(model.classes_, names)[truth]
    tops = [scores[:, own].argmax() for scores, own in zip(model.score_rows(new), columns, strict=True)]
    assert np.mean(np.array(tops)[truth > 0] == 0) > 0.95


def test_a_witness_may_lie_on_either_side(rng):
    bags, y = witnessed(rng, 600)
    bags = [bag * rng.choice([-1, 1]) for bag in bags]
    assert fw.MultiInstanceClassifier().fit(bags[:300], y[:300]).score(bags[300:], y[300:]) > 0.92


def test_a_label_may_need_two_kinds_of_row_together(rng):
    has = rng.random((400, 2)) < 0.5
    bags = [np.vstack([rng.normal(size=(8, 2)), 6 * np.eye(2)[kinds]]) for kinds in has]
    y = has[:, 0] ^ has[:, 1]
    assert fw.MultiInstanceClassifier().fit(bags[:200], y[:200]).score(bags[200:], y[200:]) > 0.97


def test_nine_in_ten_molecules_of_musk_are_right(shared):
    table = pd.read_csv(shared / "data/tables/musk_clean1.data", header=None)
    groups = [rows.iloc[:, 2:].to_numpy(float) for _, rows in table.groupby(0, sort=False)]
    bags, y = [rows[:, :-1] for rows in groups], np.array([int(rows[0, -1]) for rows in groups])
    scores = [
        fw.cross_val_score(
            fw.MultiInstanceClassifier(), bags, y, cv=StratifiedKFold(10, shuffle=True, random_state=seed)
        )
        for seed in range(5)
    ]
    assert np.mean(scores) >= 0.9


def test_the_witness_model_ends_at_a_minimum_of_its_stated_loss(rng):
    bags, y = witnessed(rng, 60, 3)
    sizes = np.array([len(bag) for bag in bags])

    def loss(point):
        coef, (a, b) = point[:18].reshape(3, 6), point[18:].reshape(3, 2).T
        logits = [logsumexp(bag @ coef.T, axis=0) + a + (b - 1) * np.log(len(bag)) for bag in bags]
        return -log_softmax(logits, axis=1)[np.arange(60), y].sum() + np.sum(coef**2) + b @ b / 2

    found = np.concatenate(fit_witnesses(np.vstack(bags), sizes, y, 3, alpha=2), axis=None)
    assert np.abs(approx_fprime(found, loss)).max() < 0.01 * np.abs(approx_fprime(0 * found, loss)).max()


def test_units_row_order_and_other_bags_do_not_matter(rng):
    (bags, y), (new, _), units = witnessed(rng, 80), witnessed(rng, 200), 10.0 ** np.arange(-6, 6, 2)
    model = fw.MultiInstanceClassifier().fit(bags, y)
    expected = model.predict_proba(new)
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    np.testing.assert_allclose([model.predict_proba([bag[::-1]])[0] for bag in new], expected, atol=1e-4)
    model.fit([(bag + 100) * units for bag in bags], y)
    np.testing.assert_allclose(model.predict_proba([(bag + 100) * units for bag in new]), expected, atol=0.01)


def test_a_stray_value_does_not_hide_its_column(rng):
    bags, y = witnessed(rng, 400)
    bags[0][2, 1] = 1e9
    assert fw.MultiInstanceClassifier().fit(bags[:200], y[:200]).score(bags[200:], y[200:]) > 0.93


@pytest.mark.parametrize(
    "settings", [{}, {"witness_share": 1}, {"witness_share": 0, "estimator": fw.LogisticRegression()}]
)
def test_saving_pickling_and_threads_change_nothing(settings, rng, tmp_path):
    bags, y = witnessed(rng, 350, 3)
    model = fw.MultiInstanceClassifier(n_jobs=1, **settings).fit(bags, y)
    fw.save(model, tmp_path / "model.fw")
    threaded = clone(model).set_params(n_jobs=2).fit(bags, y)
    for other in (fw.load(tmp_path / "model.fw"), pickle.loads(pickle.dumps(model)), threaded):
        np.testing.assert_array_equal(other.predict_proba(bags), model.predict_proba(bags))
    model.landmarks_ = model.landmarks_[:, :2]
    fw.save(model, tmp_path / "model.fw")
    with pytest.raises(fw.InputError):
        fw.load(tmp_path / "model.fw")


@pytest.mark.parametrize("form", [list, lambda bags: np.array([bag[:5] for bag in bags])])
def test_a_sweep_over_bags_equals_refitting(form, rng):
    bags, y = witnessed(rng, 40)
    check_sweep(fw.MultiInstanceClassifier(), {"gamma": [0.5, 2]}, form(bags), y, cv=3)


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1], [0, 0, 0, 1, 1, 2]])
@pytest.mark.parametrize("spread", [0, 1])
def test_very_few_bags_of_one_row_give_probabilities(y, spread):
    bags = [[[spread * label, 3.0]] for label in y]
    np.testing.assert_allclose(fw.MultiInstanceClassifier().fit(bags, y).predict_proba(bags).sum(axis=1), 1)


BAG = np.arange(6.0).reshape(3, 2)
FRAME = pd.DataFrame(BAG, columns=["a", "b"])


@pytest.mark.parametrize(
    ("bags", "words"),
    [
        ([BAG, BAG[:0]], "Bag 1 is empty"),
        ([BAG, []], "Bag 1 is empty"),
        ([BAG, BAG[:, :1]], "Bag 1 has 1 columns"),
        ([BAG, BAG * [1, np.nan]], "Bag 1 holds NaN or infinity in column 1"),
        ([BAG, [["a", "b"]]], "Bag 1 is not a table of numbers"),
        ([BAG, [[1, 2], [3]]], "Bag 1 is not a table of numbers"),
        ([FRAME, FRAME[["b", "a"]]], "same order"),
        (BAG[:2], "list of bags"),
        (BAG[:2].tolist(), "list of bags"),
        (FRAME[:2], "list of bags"),
        ([], "no bags"),
        ([BAG] * 3, "3 bags, but y has 2"),
    ],
)
def test_unusable_bags_are_refused(bags, words):
    with pytest.raises(fw.InputError, match=words):
        fw.MultiInstanceClassifier().fit(bags, [0, 1])


def test_one_class_other_columns_and_an_inner_learner_without_probabilities_are_refused():
    model = fw.MultiInstanceClassifier().fit([FRAME, -FRAME], [0, 1])
    for call, words in [
        (lambda: model.predict([BAG[:, :1]]), "fitted on 2"),
        (lambda: model.predict([FRAME[["b", "a"]]]), "same order"),
        (lambda: model.fit([BAG, BAG], [1, 1]), "only one class"),
        (lambda: fw.MultiInstanceClassifier(fw.SVC()).fit([BAG, BAG], [0, 1]), "predict_proba"),
    ]:
        with pytest.raises(fw.InputError, match=words):
            call()
