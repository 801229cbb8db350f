import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier

import foldwise as fw
from foldwise.tables.files.read import read_table
from foldwise.testing import check_sweep


@pytest.fixture
def labelled(rng):
    X = rng.normal(size=(150, 4))
    return X, (X[:, :3] + rng.normal(size=(150, 1)) > [0, 0.5, -0.5]).astype(int)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_alone_and_chained_equal_scikit_learns(labelled, form):
    (X, y), peer = labelled, LogisticRegression(tol=1e-10)
    alone, chained = (
        fw.MultiLabelClassifier(fw.LogisticRegression(tol=1e-8), chained=chained).fit(form(X), y)
        for chained in (False, True)
    )
    expected = np.transpose([both[:, 1] for both in MultiOutputClassifier(peer).fit(X, y).predict_proba(X)])
    np.testing.assert_allclose(alone.predict_proba(form(X)), expected, atol=1e-5)
    np.testing.assert_allclose(
        chained.predict_proba(form(X)), ClassifierChain(peer).fit(X, y).predict_proba(X), atol=1e-5
    )


@pytest.mark.parametrize("metric_of", [fw.LogisticRegression(tol=1e-9), fw.KNeighborsClassifier()])
def test_a_sweep_equals_refitting_even_where_a_fold_lacks_a_label(labelled, metric_of):
    X, y = labelled
    y[:, 1] = np.arange(150) == 3
    values = {"estimator__C": [0.1, 10]} if hasattr(metric_of, "C") else {"estimator__n_neighbors": [1, 5]}
    model, grid = fw.MultiLabelClassifier(metric_of), values | {"chained": [False, True]}
    check_sweep(model, grid, X, y, cv=KFold(3))
    assert [entry.paths for entry in fw.plan(model, grid, X, y).entries] == [2]


@pytest.mark.parametrize(
    ("y", "words"), [([0, 1, 0], "a column of 0 and 1"), ([[0, 2]] * 3, "matrix of 0 and 1")]
)
def test_other_targets_are_refused(y, words):
    with pytest.raises(fw.InputError, match=words):
        fw.MultiLabelClassifier().fit(np.eye(3), y)


def test_emotions_has_a_hamming_loss_under_the_goal(shared):
    path = shared / "data/tables/emotions.arff"
    assert fw.fit_table(path, read_table(path).frame.columns[-6:]).estimate.value <= 0.18


def test_weights_that_the_classifier_would_ignore_are_refused(labelled):
    with pytest.raises(fw.InputError, match="takes no sample weights"):
        fw.MultiLabelClassifier(fw.KNeighborsClassifier()).fit(*labelled, sample_weight=np.arange(150))
