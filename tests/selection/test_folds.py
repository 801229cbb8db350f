import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import foldwise as fw
from foldwise.selection.splitting.copies import find_copies


def fold_of(splitter, X, y=None, groups=None):
    folds = np.full(X.shape[0], -1)
    for number, (train, test) in enumerate(splitter.split(X, y, groups)):
        assert not set(train) & set(test)
        folds[test] = number
    return folds


@given(st.integers(10, 200), st.integers(2, 10), st.integers(1, 4), st.integers(0, 99))
def test_stratified_folds_hold_every_row_once_and_each_class_evenly(rows, size, classes, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(rows, 2)), random.integers(classes, size=rows)
    folds = fold_of(fw.Folds(size, seed=seed, stratify=True), X, y)
    for members in (folds, *(folds[y == label] for label in np.unique(y))):
        assert np.ptp(np.bincount(members, minlength=size)) <= 1


@given(st.integers(5, 40), st.integers(0, 99))
def test_a_group_is_never_split(count, seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(count), random.integers(1, 12, count)))
    folds = fold_of(fw.Folds(5), random.normal(size=(len(groups), 2)), groups=groups.astype(str))
    assert len(set(zip(groups, folds, strict=True))) == count
    assert set(folds) == set(range(5))


def test_the_seed_alone_decides_the_shuffle(rng):
    X = rng.normal(size=(50, 2))
    assert fold_of(fw.Folds(), X).tolist() == fold_of(fw.Folds(), X + 1).tolist()
    assert fold_of(fw.Folds(), X).tolist() != fold_of(fw.Folds(seed=1), X).tolist()


def test_a_share_makes_one_validation_split(rng):
    assert (fold_of(fw.Folds(0.25), rng.normal(size=(80, 2))) == 0).sum() == 20


def test_time_folds_train_only_on_the_past(rng):
    time = rng.integers(30, size=200)
    splits = list(fw.TimeFolds(4, time).split(rng.normal(size=(200, 2))))
    assert len(splits) == 4
    assert all(time[train].max() < time[test].min() for train, test in splits)


def test_too_few_groups_are_named_as_the_cause(rng):
    with pytest.raises(fw.InputError, match="5 folds from 3 separate groups"):
        fold_of(fw.Folds(), rng.normal(size=(30, 2)), groups=np.arange(30) % 3)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_copies_are_found_in_any_form_of_table(form, rng):
    X, y = rng.normal(size=(60, 9)), rng.integers(2, size=60)
    rows = np.r_[:60, 5, 5, 17]
    assert find_copies(form(X[rows]), y[rows]).tolist() == rows.tolist()


@pytest.mark.parametrize(("columns", "levels"), [(1, 20), (3, 4), (8, 2), (12, 2)])
def test_repeats_that_chance_explains_are_not_copies(columns, levels, rng):
    assert find_copies(rng.integers(levels, size=(1000, columns)), rng.integers(2, size=1000)) is None


@pytest.mark.parametrize("cv", [5, 0.3, "time", fw.Folds(3, repeats=2)])
def test_copies_share_a_fold_whatever_its_kind(cv, rng):
    rows = rng.permutation(np.tile(np.arange(100), 2))
    X, y = rng.normal(size=(100, 3))[rows], rng.normal(size=100)[rows]
    for split in fw.plan(fw.Ridge(), {}, X, y, cv=cv).scheme.splits:
        assert not set(rows[split.tests[0]]) & set(rows[split.training(200)])


@pytest.mark.parametrize("odd", [np.nan, 1e100])
def test_a_missing_or_huge_cell_does_not_make_sparse_rows_copies(odd, rng):
    X = sparse.random_array((200, 500), density=0.05, rng=rng).toarray()
    X[:100, 0], X[199] = odd, X[0]
    assert fw.Folds(5).deal(sparse.csr_array(X), None, None, None).copies == 1
