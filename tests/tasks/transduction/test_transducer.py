import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import foldwise as fw
from foldwise.core.errors import DivergenceError, ParameterError

torch = pytest.importorskip("torch")


@pytest.fixture(params=[fw.Transcriber, fw.Translator])
def case(request):
    random = np.random.default_rng(0)
    y = [" ".join(random.choice(["a", "be"], 4)) for _ in range(40)]
    X = y if request.param is fw.Translator else [np.repeat(list(text.encode()), 3) for text in y]
    return request.param(width=16, max_epochs=2, random_state=0), X, y


def same_weights(first, second):
    return all(np.array_equal(weight, second.weights_[name]) for name, weight in first.weights_.items())


def test_fits_in_parallel_repeat_for_their_seeds_and_leave_pytorch_as_it_was(case):
    model, X, y = case

    def fit(seed):
        return clone(model).set_params(random_state=seed).fit(X, y)

    before, state = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(3)
    try:
        alone = [fit(0), fit(1)]
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(fit, [0, 1]))
        alone[0].predict(X[:2])
        with ThreadPoolExecutor(1) as pool:
            assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)
    assert all(map(same_weights, alone, together, strict=True))
    assert not same_weights(*alone)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_saved_or_pickled_model_predicts_the_same(case, tmp_path):
    model, X, y = case
    fw.save(model.fit(X, y), tmp_path / "model.fw")
    for copy in (fw.load(tmp_path / "model.fw"), pickle.loads(pickle.dumps(model))):
        assert same_weights(copy, model)
        assert copy.predict(X[:5]) == model.predict(X[:5])


def test_a_state_that_does_not_fit_together_is_refused(case):
    model, X, y = case
    model.fit(X, y)
    spoiled = {name: weight * np.nan for name, weight in model.weights_.items()}
    for change in ({"width_": 32}, {"tokens_": model.tokens_[1:]}, {"weights_": {}}, {"weights_": spoiled}):
        copy = pickle.loads(pickle.dumps(model))
        vars(copy).update(change)
        with pytest.raises(ValueError, match=r"array|weight|tokens"):
            copy.check_fitted_state()


def test_a_sweep_gives_an_interval(case):
    model, X, y = case
    result = fw.sweep(model, {"learning_rate": [1e-5, 0.02]}, X, y, cv=3)
    assert result.generalization.low <= result.generalization.value < result.generalization.high
    assert result.losses.shape == (2, 40)
    assert type(result.model.predict(X[:1])[0]) is str


def test_the_shortest_time_limit_still_gives_a_model_even_with_gradients_off(case):
    model, X, y = case
    with torch.no_grad():
        model.set_params(max_epochs=None, max_seconds=1e-6).fit(X, y)
    assert len(model.loss_curve_) == len(model.predict(X[:1])) == 1


def test_it_learns_on_a_processor_without_bfloat16(case, monkeypatch):
    monkeypatch.setattr("foldwise.tasks.transduction.networks.training.has_bfloat16", lambda: False)
    model, X, y = case
    curve = model.set_params(max_epochs=8).fit(X, y).loss_curve_
    assert curve[-1] < 0.8 * curve[0]


def test_misuse_is_told(case):
    model, X, y = case
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ParameterError, match="even"):
        clone(model).set_params(width=7).fit(X, y)
    with pytest.raises(DivergenceError, match="Lower learning_rate"):
        model.set_params(learning_rate=1e30).fit(X, y)


def test_without_the_extra_the_message_comes_on_fitting():
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "rapidfuzz", "sacrebleu"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import foldwise as fw
for model, X in ((fw.Translator(), ["a"]), (fw.Transcriber(), [[1.0]])):
    try:
        model.fit(X, ["b"])
    except ModuleNotFoundError as error:
        print(error)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.count("extra 'sequences'") == 2
