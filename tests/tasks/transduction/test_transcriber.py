import numpy as np
import pytest
from sklearn.datasets import load_digits

import foldwise as fw
from foldwise.core.errors import InputError

pytest.importorskip("torch")


def strips(rows, count, random):
    digits, X, y = load_digits(), [], []
    for _ in range(count):
        chosen = random.choice(rows, random.integers(1, 6))
        X.append(
            np.hstack([np.pad(digits.images[row], [(0, 0), (0, random.integers(4))]) for row in chosen]).T
        )
        y.append("".join(map(str, digits.target[chosen])))
    return X, y


def tones(count, random):
    y = [random.integers(2, size=random.integers(4)).tolist() for _ in range(count)]
    notes = [np.append(np.sin(np.arange(30) * pitch), np.zeros(10)) for pitch in (0.5, 1.5)]
    return [500 + 100 * np.concatenate([np.zeros(15), *(notes[note] for note in tune)]) for tune in y], y


@pytest.fixture(scope="module")
def listener():
    return fw.Transcriber(width=32, max_epochs=12, random_state=0).fit(*tones(200, np.random.default_rng(0)))


def test_it_reads_strips_of_unseen_digits_with_at_most_five_percent_error():
    random = np.random.default_rng(0)
    train, test = np.split(random.permutation(1797), [1350])
    model = fw.Transcriber(width=64, max_epochs=8, random_state=0).fit(*strips(train, 900, random))
    assert model.score(*strips(test, 300, random)) >= 0.95


def test_a_long_one_dimensional_signal_is_read_in_frames_and_gives_token_lists(listener):
    X, y = tones(30, np.random.default_rng(1))
    assert listener.stride_ > 5
    assert listener.predict(X) == y


def test_an_empty_signal_has_an_empty_transcript(listener):
    X, y = tones(3, np.random.default_rng(1))
    assert listener.predict([[], *X]) == [[], *y]
    assert listener.predict([]) == []


def test_a_signal_with_other_features_is_refused(listener):
    with pytest.raises(InputError, match=r"X\[0\] has 2 features, where others have 1"):
        listener.predict([np.ones((5, 2))])


def test_a_string_may_use_every_frame():
    assert np.isfinite(fw.Transcriber(max_epochs=1).fit([np.arange(4)], ["aab"]).loss_curve_).all()


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        ([np.ones(3)], ["aab"], {}, r"y\[0\] is too long for its signal: it needs 4 frames.*Stretch"),
        ([np.ones(8)], ["abc"], {"stride": 4}, "Lower stride"),
        ([np.ones(3), []], ["a", "b"], {}, r"X\[1\] is an empty signal"),
        ([[1, 2, np.nan]], ["a"], {}, "NaN or infinity at step 2"),
        ([[1, None]], ["a"], {}, "NaN or infinity at step 1"),
        ([np.ones((8, 20)), np.ones((8, 30))], ["a", "b"], {}, r"image\.T"),
        ([np.ones((2, 2, 2))], ["a"], {}, "has shape"),
        (np.ones(2), ["a", "b"], {}, "list of signals"),
        (["text"], ["a"], {}, "use a Translator"),
        ([[[1], [1, 2]]], ["a"], {}, "not an array of numbers"),
        ([np.ones(3)], ["a", "b"], {}, "X has 1 examples and y has 2"),
        ([np.ones(3)], [7], {}, r"y\[0\] is 7"),
    ],
)
def test_bad_input_is_told_by_its_cause(X, y, settings, message):
    with pytest.raises(InputError, match=message):
        fw.Transcriber(**settings).fit(X, y)
