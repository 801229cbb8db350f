import itertools
import pickle

import numpy as np
import pycrfsuite
import pytest
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import foldwise as fw
from foldwise.tasks.tagging.likelihood import Likelihood
from foldwise.tasks.tagging.sentences import numbered_tags, with_vocabulary


def corpus(count=40, tags=3, longest=4, seed=0):
    """Tags that tend to cycle, with noisy cues. A word may have no feature, or one feature twice."""
    rng, X, y = np.random.default_rng(seed), [], []
    for _ in range(count):
        path = (rng.integers(tags) + rng.choice([0, 1, 1, 1], rng.integers(1, longest + 1)).cumsum()) % tags
        X.append([[f"f{tag + shift}" for shift in rng.integers(0, 3, rng.integers(4))] for tag in path])
        y.append([f"t{tag}" for tag in path])
    return X, y


def every_tagging(model, sentence):
    state = np.array(
        [[sum(model.weights(f).get(tag, 0.0) for f in word) for tag in model.classes_] for word in sentence]
    )
    paths = np.array(list(itertools.product(range(len(model.classes_)), repeat=len(sentence))))
    scores = state[np.arange(len(sentence)), paths].sum(1)
    return paths, scores + model.transitions_[paths[:, :-1], paths[:, 1:]].sum(1)


@pytest.mark.parametrize(("tags", "longest"), [(1, 3), (3, 6), (16, 3), (19, 3)])
@pytest.mark.parametrize("all_pairs", [False, True])
def test_taggings_marginals_and_objective_equal_enumeration(tags, longest, all_pairs):
    X, y = corpus(60, tags, longest)
    model = fw.SequenceTagger(0.3, all_pairs=all_pairs).fit(X, y)
    objective = 0.3 * (np.sum(model.pair_weights_**2) + np.sum(model.transitions_**2))
    for sentence, true, best, marginals in zip(
        X, y, model.predict(X), model.predict_marginals(X), strict=True
    ):
        paths, scores = every_tagging(model, sentence)
        named = model.classes_[paths]
        assert scores[(named == best).all(1)].item() == pytest.approx(scores.max(), abs=1e-12)
        expected = [np.bincount(column, softmax(scores)) for column in paths.T]
        np.testing.assert_allclose(marginals, expected, atol=1e-12)
        objective += logsumexp(scores) - scores[(named == true).all(1)].item()
    assert model.objective_ == pytest.approx(objective, abs=1e-9)


@pytest.mark.parametrize("tags", [3, 17])
def test_the_gradient_equals_finite_differences(tags, rng):
    X, y = corpus(40, tags)
    sentences, _ = with_vocabulary(X)
    likelihood = Likelihood(sentences, numbered_tags(y, sentences)[0], all_pairs=False)
    point = rng.normal(size=(1, len(likelihood.counts)))
    slopes = [
        (likelihood.evaluate(point + step, None)[0] - likelihood.evaluate(point - step, None)[0]) / 2e-5
        for step in 1e-5 * np.eye(point.size)
    ]
    np.testing.assert_allclose(likelihood.evaluate(point, None)[1][0], np.ravel(slopes), atol=1e-6)


@pytest.mark.parametrize("all_pairs", [False, True])
def test_it_finds_the_weights_that_crfsuite_does(all_pairs, tmp_path):
    X, y = corpus(150, 5, 8)
    trainer, theirs = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    trainer.set_params({"c2": 0.5, "delta": 1e-10, "feature.possible_transitions": True})
    trainer.set("feature.possible_states", all_pairs)
    for sentence, tags in zip(X, y, strict=True):
        trainer.append(sentence, tags)
    trainer.train(str(tmp_path / "model"))
    theirs.open(str(tmp_path / "model"))
    ours = fw.SequenceTagger(0.5, all_pairs=all_pairs, tol=1e-7).fit(X, y)
    weights = {(f, tag): weight for f in ours.vocabulary_ for tag, weight in ours.weights(f).items()}
    assert weights == pytest.approx(theirs.info().state_features, abs=1e-3)
    assert ours.objective_ == pytest.approx(trainer.logparser.last_iteration["loss"], rel=1e-7)


def test_it_tags_english_as_well_as_crfsuite(shared):
    text = (shared / "data/sequences/english_pud_tags.tsv").read_text(encoding="utf-8")
    X, y = [], []
    for block in text.strip().split("\n\n"):
        words, tags = zip(*(line.split("\t") for line in block.split("\n")), strict=True)
        low = ["<s>", *map(str.lower, words), "</s>"]
        facts = [
            (1, w[-2:], w[-3:], w.istitle(), w.isdigit(), *low[at : at + 3]) for at, w in enumerate(words)
        ]
        X.append([[f"{kind}={fact}" for kind, fact in enumerate(word)] for word in facts])
        y.append(tags)
    assert fw.SequenceTagger().fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.92


def test_transitions_carry_a_cue_along_a_very_long_sentence():
    X, y = [[["start"]] + [[]] * 5] * 20, [[0, 1, 2] * 2] * 20
    model, long = fw.SequenceTagger(1e-6).fit(X, y), [[["start"]] + [[]] * 29_999]
    assert model.predict(long) == [[0, 1, 2] * 10_000]
    np.testing.assert_allclose(model.predict_marginals(long)[0].sum(1), 1)


def test_unseen_features_are_ignored():
    X, y = corpus()
    model, noisy = fw.SequenceTagger().fit(X, y), [[["new", *word] for word in sentence] for sentence in X]
    assert model.predict(noisy) == model.predict(X)
    np.testing.assert_array_equal(
        np.vstack(model.predict_marginals(noisy)), np.vstack(model.predict_marginals(X))
    )
    assert model.weights("new") == {}


def test_words_with_no_features_at_all_are_tagged_by_transitions():
    assert fw.SequenceTagger().fit([[[], []]] * 3, [["a", "b"]] * 3).predict([[["x"], []]]) == [["a", "b"]]


def test_threads_do_not_change_the_result():
    X, y = corpus(1500, 4, 15)
    one, two = (fw.SequenceTagger(n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    np.testing.assert_array_equal(one.pair_weights_, two.pair_weights_)
    assert two.predict(X) == [one.predict([sentence])[0] for sentence in X]


def test_a_sweep_equals_refitting():
    X, y = corpus(60)
    folds = [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(30))]
    result = fw.sweep(fw.SequenceTagger(), {"alpha": [0.1, 10]}, X, y, cv=folds)
    for alpha, losses in zip([0.1, 10], result.losses, strict=True):
        model = fw.SequenceTagger(alpha)
        tagged = model.fit(X[30:], y[30:]).predict(X[:30]) + model.fit(X[:30], y[:30]).predict(X[30:])
        assert losses.tolist() == [np.sum(np.array(a) != b) for a, b in zip(tagged, y, strict=True)]


def test_it_clones_pickles_and_saves(tmp_path):
    X, y = corpus()
    model = fw.SequenceTagger().fit(X, y)
    fw.save(model, tmp_path / "tagger.fw")
    for copy in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model)), fw.load(tmp_path / "tagger.fw")):
        assert copy.predict(X) == model.predict(X)


@pytest.mark.parametrize("name", ["first_pair_", "pair_tags_", "pair_weights_", "transitions_", "classes_"])
def test_state_that_does_not_fit_together_is_refused(name):
    model = fw.SequenceTagger().fit(*corpus())
    value = getattr(model, name)
    setattr(model, name, value + 1 if value.dtype == np.intp else value[1:])
    with pytest.raises(ValueError, match=r"out of range|an array is not"):
        model.check_fitted_state()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([], [], "X is empty"),
        ("a cat", [["N"]], "X must be a list of sentences"),
        (["a cat"], [["D", "N"]], r"X\[0\] is 'a cat', not a list"),
        ([[["a"]], []], [["D"], []], r"X\[1\] is an empty sentence"),
        ([[["a"]], [["a"], "cat"]], [["D"], ["D", "N"]], r"X\[1\]\[1\] is 'cat', not a list"),
        ([[{"word": "a"}]], [["D"]], "list of feature strings"),
        ([[[], ["a", 1.5]]], [["D", "N"]], r"X\[0\]\[1\] holds 1.5"),
        ([[["a"]]], None, "y must be a list of tag lists"),
        ([[["a"]]], [["D"], ["D"]], "X has 1 sentences and y has 2"),
        ([[["a"], ["cat"]]], [["D"]], r"X\[0\] has 2 words and y\[0\] has 1 tags"),
        ([[["a"], ["cat"]]], ["DN"], r"y\[0\] is 'DN', not a list"),
        ([[["a"], ["cat"]]], [["D", None]], r"y\[0\]\[1\] is None"),
        ([[["a"], ["cat"]]], [[1, "N"]], "all strings or all ints"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(fw.InputError, match=message):
        fw.SequenceTagger().fit(X, y)


def test_predict_refuses_a_lone_sentence_and_an_unfitted_model():
    X, y = corpus()
    with pytest.raises(fw.InputError, match="X is a list of sentences"):
        fw.SequenceTagger().fit(X, y).predict([["f1"], ["f2"]])
    with pytest.raises(NotFittedError):
        fw.SequenceTagger().predict(X)


def test_stopping_short_is_told():
    with pytest.warns(ConvergenceWarning):
        fw.SequenceTagger(1e-4, max_iter=1).fit(*corpus(100, 8))
