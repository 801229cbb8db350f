"""Learning from a few labelled rows and many unlabelled ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold

import foldwise as fw
from foldwise.core.threads import working

BOTH = pytest.mark.parametrize("kind", [fw.LabelSpreading, fw.GenerativeClassifier])


def drawn(X, y, each, rng):
    """Labelled rows, their labels, the other rows, and theirs."""
    chosen = np.concatenate([rng.choice(np.flatnonzero(y == c), each, replace=False) for c in np.unique(y)])
    return X[chosen], y[chosen], np.delete(X, chosen, axis=0), np.delete(y, chosen)


def blobs(rng, rows=600, width=6):
    y = np.arange(rows) % 3
    return rng.normal(size=(rows, width)) + 3 * np.eye(width)[y], y


@pytest.mark.parametrize(("alpha", "classes"), [(0.2, 2), (0.9, 3), (0.99, 11)])
def test_spreading_equals_a_dense_solve(alpha, classes, rng):
    X, y = rng.normal(size=(120, 3)), np.arange(30) % classes
    distances = cdist(X, X)
    reach = np.sort(distances, axis=1)[:, [7]]
    W = np.exp(-4 * (distances / reach) ** 2) * (distances <= reach) * (1 - np.eye(120))
    W += W.T
    S = W / np.sqrt(np.outer(W.sum(axis=0), W.sum(axis=0)))
    F = np.linalg.solve(np.eye(120) - alpha * S, np.pad(np.eye(classes)[y], [(0, 90), (0, 0)]))
    model = fw.LabelSpreading(alpha=alpha, tol=1e-13).fit(X[:30], y, unlabelled=X[30:])
    np.testing.assert_allclose(model.label_distributions_, F / F.sum(axis=1, keepdims=True), atol=1e-7)


def test_fifty_labels_spread_over_the_digits(rng):
    X, y = load_digits(return_X_y=True)
    scores = []
    for _ in range(10):
        L, labels, U, truth = drawn(X[::2], y[::2], 5, rng)
        model = fw.LabelSpreading().fit(L, labels, unlabelled=np.vstack([U, X[1::4]]))
        scores.append([np.mean(model.transduction_[50:][: len(U)] == truth), model.score(X[3::4], y[3::4])])
    assert np.mean(scores, axis=0).min() > 0.92


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_spreading_assumes_no_unit_of_length(unit, rng):
    L, y, U, _ = drawn(*blobs(rng), 3, rng)
    plain = fw.LabelSpreading().fit(L, y, unlabelled=U)
    scaled = fw.LabelSpreading().fit((L + 50) * unit, y, unlabelled=(U + 50) * unit)
    np.testing.assert_allclose(scaled.predict_proba((U + 50) * unit), plain.predict_proba(U), atol=1e-8)


def test_one_wide_column_does_not_drown_the_others(rng):
    L, y, U, truth = drawn(*load_wine(return_X_y=True), 5, rng)
    auto, raw = (fw.LabelSpreading(scale=scale).fit(L, y, unlabelled=U) for scale in ("auto", False))
    assert auto.score(U, truth) > 0.88 > 0.8 > raw.score(U, truth)


def test_labels_follow_a_long_chain_further_than_they_diffuse():
    chain = np.arange(2000.0)
    U = np.column_stack([np.tile(chain, 2), np.repeat([0, 10], 2000)])
    model = fw.LabelSpreading(scale=False).fit([[-1, 0], [2000, 10]], ["low", "high"], unlabelled=U)
    assert model.transduction_[2:].tolist() == ["low"] * 2000 + ["high"] * 2000


def test_an_island_without_labels_takes_the_nearest_class(rng):
    U = rng.normal(size=(90, 2)) + np.repeat([0, 50, 90], 30)[:, None]
    model = fw.LabelSpreading().fit([[0, 0], [50, 50]], [0, 1], unlabelled=U)
    np.testing.assert_allclose(model.label_distributions_[2:], np.eye(2)[np.repeat([0, 1, 1], 30)])


def test_labels_reach_many_copies_of_a_row():
    U = np.repeat([[0.0], [1.0]], 50, axis=0)
    model = fw.LabelSpreading().fit([[0], [1]], [0, 1], unlabelled=U)
    assert model.predict(U).tolist() == model.transduction_[2:].tolist() == U.ravel().tolist()


def test_too_few_steps_give_a_warning(rng):
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        fw.LabelSpreading(max_iter=3).fit(*blobs(rng))


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("n_components", [1, 2])
def test_unlabelled_rows_bring_em_near_the_bayes_rate(covariance_type, n_components, rng):
    L, y, U, truth = drawn(*blobs(rng, 1500), 4, rng)
    model = fw.GenerativeClassifier(n_components, covariance_type=covariance_type)
    bayes = np.mean(U[:, :3].argmax(axis=1) == truth)
    assert model.fit(L, y, unlabelled=U).score(U, truth) > bayes - 0.02


def test_em_ends_where_its_own_shares_give_back_its_means_and_priors(rng):
    L, y, U, _ = drawn(*blobs(rng), 4, rng)
    model = fw.GenerativeClassifier(unlabelled_weight=0.3, tol=1e-13, max_iter=999).fit(L, y, unlabelled=U)
    Z = (np.vstack([L, U]) - model.origin_) / model.scale_
    laws = zip(model.weights_, model.means_, model.covariances_, strict=True)
    joint = np.array([prior * multivariate_normal(*law).pdf(Z[12:]) for prior, *law in laws])
    shares = np.hstack([np.eye(3)[y].T, 0.3 * joint / joint.sum(axis=0)])
    np.testing.assert_allclose(model.means_, shares @ Z / shares.sum(axis=1, keepdims=True), atol=1e-7)
    np.testing.assert_allclose(model.weights_, shares.sum(axis=1) / shares.sum(), atol=1e-7)


def test_em_takes_unlabelled_rows_with_gaps(rng):
    L, y, U, truth = drawn(*blobs(rng), 4, rng)
    gappy = np.where(rng.random(U.shape) < 0.2, np.nan, U)
    assert fw.GenerativeClassifier().fit(L, y, unlabelled=gappy).score(U, truth) > 0.93


def test_unlabelled_rows_of_no_weight_change_nothing(rng):
    L, y, U, _ = drawn(*blobs(rng), 20, rng)
    model = fw.GenerativeClassifier(unlabelled_weight=0)
    expected = model.fit(L, y).predict_proba(U)
    np.testing.assert_array_equal(model.fit(L, y, unlabelled=U).predict_proba(U), expected)


@BOTH
def test_minus_one_is_a_class_and_no_unlabelled_rows_are_none(kind, rng):
    X, y = blobs(rng)
    plain = kind().fit(X, y - 1)
    assert plain.classes_.tolist() == [-1, 0, 1]
    for nothing in ([], X[:0]):
        np.testing.assert_array_equal(kind().fit(X, y - 1, unlabelled=nothing).predict(X), plain.predict(X))


@BOTH
def test_threads_and_saving_change_nothing(kind, rng, tmp_path):
    L, y, U, _ = drawn(*blobs(rng, 30_000, 3), 4, rng)
    for threads in (1, 2):
        with working(threads):
            model = kind().fit(L, y, unlabelled=U)
        if threads == 1:
            fw.save(model, tmp_path / "model.fw")
    loaded = fw.load(tmp_path / "model.fw")
    np.testing.assert_array_equal(loaded.predict_proba(U[:99]), model.predict_proba(U[:99]))


@BOTH
def test_unusable_unlabelled_rows_are_refused(kind, rng):
    X, y = blobs(rng)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    for rows, words in [
        (X[:, :2], "have 2 columns"),
        (X[0], "unlabelled rows cannot be used"),
        (X + np.inf, "unlabelled rows cannot be used"),
        (frame[list("fedcba")], "same order"),
    ]:
        with pytest.raises(fw.InputError, match=words):
            kind().fit(frame, y, unlabelled=rows)


@pytest.mark.parametrize(
    ("kind", "grid"),
    [
        (fw.LabelSpreading, {"n_neighbors": [3, 9], "alpha": [0.5, 0.9]}),
        (fw.GenerativeClassifier, {"pooling": [0, 0.8], "unlabelled_weight": [0, 1]}),
    ],
)
def test_a_sweep_with_unlabelled_rows_equals_refitting(kind, grid, rng):
    L, y, U, _ = drawn(*blobs(rng), 15, rng)
    folds = list(StratifiedKFold(3).split(L, y))
    result = fw.sweep(kind(), grid, L, y, cv=folds, unlabelled=U, metric="brier", progress=False)
    for number, params in enumerate(result.candidates):
        for train, test in folds:
            refitted = kind(**params).fit(L[train], y[train], unlabelled=U).predict_proba(L[test])
            np.testing.assert_allclose(result.predictions(number)[test], refitted, atol=1e-9)


@pytest.mark.parametrize("scale", [False, True])
def test_spreading_over_sparse_rows_equals_that_over_dense_ones(scale, rng, tmp_path):
    X, y = sparse.random_array((400, 200), density=0.05, format="csr", rng=rng), np.arange(30) % 3
    dense, kept = (
        fw.LabelSpreading(scale=scale).fit(rows[:30], y, unlabelled=rows[30:350]) for rows in (X.toarray(), X)
    )
    fw.save(kept, tmp_path / "model.fw")
    assert sparse.issparse(kept.X_)
    for model in (dense, fw.load(tmp_path / "model.fw")):
        for new in (X[350:], X[350:].toarray()):
            np.testing.assert_allclose(model.predict_proba(new), dense.predict_proba(new), atol=1e-8)
    np.testing.assert_allclose(dense.predict_proba(X[350:]), dense.predict_proba(X[350:].toarray()))
