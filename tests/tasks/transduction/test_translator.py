import numpy as np
import pytest

import foldwise as fw
from foldwise.core.errors import InputError

pytest.importorskip("torch")

FRENCH = {"red": "rouge", "green": "vert", "big": "grand", "cat": "chat", "dog": "chien", "and": "et"}


def numbers(count, seed):
    random = np.random.default_rng(seed)
    return [random.integers(30, size=random.integers(6)).tolist() for _ in range(count)]


@pytest.fixture(scope="module")
def reverser():
    X = numbers(1000, 0)
    return fw.Translator(width=32, max_epochs=6, random_state=0).fit(X, [one[::-1] for one in X])


def test_it_learns_to_reverse_unseen_token_lists(reverser):
    X = numbers(100, 1)
    assert np.mean([found == one[::-1] for found, one in zip(reverser.predict(X), X, strict=True)]) >= 0.95
    assert reverser.loss_curve_[-1] < reverser.loss_curve_[0] / 5


def test_unknown_tokens_are_copied_and_not_remembered(reverser):
    assert reverser.predict([[1, "new", 2], [3, 4, 99]]) == [[2, "new", 1], [99, 4, 3]]
    assert sorted(reverser.tokens_) == list(range(30))


def test_an_empty_sequence_is_one_like_any_other(reverser):
    assert reverser.predict([[]]) == [[]]
    assert reverser.predict([]) == []


def test_a_prediction_does_not_depend_on_its_company(reverser):
    X = [*numbers(10, 2), list(range(25))]
    assert reverser.predict(X) == [reverser.predict([one])[0] for one in X]


def test_sentences_are_cut_into_subwords_and_come_back_as_strings():
    random = np.random.default_rng(0)
    sentences = [random.choice(list(FRENCH), random.integers(4, 6)) for _ in range(640)]
    X = [" ".join(words) + "!" for words in sentences]
    y = [" ".join(map(FRENCH.get, words)) + " !" for words in sentences]
    model = fw.Translator(width=32, max_epochs=8, random_state=0).fit(X[:600], y[:600])
    assert "chien " in model.tokens_
    assert np.mean(np.array(model.predict(X[600:])) == y[600:]) >= 0.9


@pytest.mark.parametrize(
    ("X", "y", "new"), [(["ab", "ba"], [["a", 1], [1]], ["z"]), ([[1, "a"], ["a"]], ["aa", "b"], [[5]])]
)
def test_predictions_have_the_form_and_the_tokens_of_y_when_x_has_another_form(X, y, new):
    model = fw.Translator(width=16, max_epochs=60, random_state=0).fit(X, y)
    assert model.predict(X) == y
    assert set(model.predict(new)[0]) <= {*y[0], *y[1]}
    with pytest.raises(InputError, match="was fitted on"):
        model.predict(y)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("ab", ["a", "b"], "X must be a list"),
        (["a"], None, "y must be a list"),
        (["a", "b"], ["a"], "X has 2 examples and y has 1"),
        ([], [], "nothing to learn"),
        (["a"], [""], "nothing to learn"),
        (["a", np.nan], ["a", "b"], r"X\[1\] is nan"),
        (["a", "b"], ["a", None], r"y\[1\] is None"),
        ([[0.5]], ["a"], "a token must be a string or an int"),
        (["a", ["b"]], ["a", "b"], "mixes strings and token lists"),
        (["a" * 6000], ["a"], "Cut long texts"),
    ],
)
def test_bad_input_is_told_by_its_cause(X, y, message):
    with pytest.raises(InputError, match=message):
        fw.Translator().fit(X, y)
