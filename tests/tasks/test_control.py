import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw


class Scripted(gym.Env):
    """One state. `rule(action, random)` gives the reward, terminated and truncated."""

    def __init__(self, rule, observations=None, actions=None, state=0):
        self.rule, self.state, self.taken = rule, state, 0
        self.observation_space = spaces.Discrete(1) if observations is None else observations
        self.action_space = actions or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.state, {}

    def step(self, action):
        assert action in self.action_space
        self.taken += 1
        return self.state, *self.rule(action, self.np_random), {}


class Guess(gym.Env):
    """Pays for naming the sign of a number in large units. It reuses the array that it shows."""

    observation_space, action_space = spaces.Box(-1e4, 1e4, (1,), np.float64), spaces.Discrete(2)

    def __init__(self):
        self.shown = np.zeros(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown[:] = self.np_random.uniform(-1e4, 1e4)
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == (self.shown[0] > 0)), True, False, {}


def bandit():
    return Scripted(lambda action, random: (action + random.normal(), True, False))


@pytest.mark.parametrize("seed", range(3))
def test_it_walks_the_cliffs_edge(seed):
    env = gym.make("CliffWalking-v1")
    agent = fw.FittedQ(random_state=seed).learn(env, 3000)
    found = agent.evaluate(env, 10)
    assert (found.value, found.low, found.high, found.unfinished) == (-13, -13, -13, 0)
    assert "-13 in all 10 episodes" in repr(found)
    assert agent.q_values(36)[0] == pytest.approx(-(1 - 0.99**13) / 0.01)


def test_a_table_nears_the_values_of_the_true_model_on_a_slippery_lake():
    env, values = gym.make("FrozenLake-v1"), np.zeros(16)
    for _ in range(500):
        values = np.array(
            [
                max(
                    sum(p * (r + 0.95 * values[to] * (not end)) for p, to, r, end in way)
                    for way in ways.values()
                )
                for ways in env.unwrapped.P.values()
            ]
        )
    agent = fw.FittedQ(discount=0.95, random_state=0).learn(env, 30_000)
    for state in (0, 4, 9, 14):
        assert agent.q_values(state).max() == pytest.approx(values[state], abs=0.05)


def test_it_balances_the_pole():
    env = gym.make("CartPole-v1")
    assert fw.FittedQ(random_state=0).learn(env).evaluate(env, 10).value >= 475


@pytest.mark.parametrize("regressor", ["table", fw.DecisionTreeRegressor()])
@pytest.mark.parametrize(("terminated", "worth"), [(True, [0, 1]), (False, [1, 2])])
def test_the_future_counts_after_truncation_and_not_after_termination(regressor, terminated, worth):
    env = Scripted(lambda action, _: (action, terminated, True))
    agent = fw.FittedQ(regressor, discount=0.5, iterations=30).learn(env, 100)
    np.testing.assert_allclose(agent.q_values(0), worth, atol=1e-6)


def test_random_actions_do_not_lower_a_regressors_values():
    env = Scripted(lambda action, _: (action, False, False))
    agent = fw.FittedQ(fw.Ridge(1e-9), discount=0.5, exploration=1, iterations=30, random_state=0)
    np.testing.assert_allclose(agent.learn(env, 200, max_steps=7).q_values(0), [1, 2], atol=1e-6)


@pytest.mark.parametrize(
    "regressor",
    [
        None,
        fw.KNeighborsRegressor(),
        fw.DecisionTreeRegressor(),
        make_pipeline(PolynomialFeatures(3), "passthrough", fw.LinearRegression()),
    ],
)
def test_any_regressor_learns_repeats_and_is_saved(regressor, tmp_path):
    agent = fw.FittedQ(regressor, iterations=1, random_state=0).learn(Guess(), 600)
    assert agent.evaluate(Guess(), 50).value > 0.9
    fw.save(agent, tmp_path / "agent.fw")
    for copy in (
        clone(agent).learn(Guess(), 600),
        pickle.loads(pickle.dumps(agent)),
        fw.load(tmp_path / "agent.fw"),
    ):
        np.testing.assert_array_equal(copy.q_values([123.0]), agent.q_values([123.0]))


@pytest.mark.parametrize("regressor", [None, fw.Ridge()])
@pytest.mark.parametrize(
    ("space", "state"),
    [
        (spaces.Discrete(3, start=-5), -4),
        (spaces.MultiDiscrete([[2, 3]], start=[[7, 0]]), np.array([[8, 2]])),
        (spaces.MultiBinary(2), np.array([0, 1])),
        (spaces.Tuple([spaces.Discrete(9), spaces.Discrete(2)]), (4, True)),
        (spaces.Box(0, 1, (2, 2)), np.ones((2, 2))),
    ],
)
def test_each_kind_of_space_works_with_actions_that_do_not_start_at_zero(space, state, regressor):
    env = Scripted(lambda action, _: (action == 11, True, False), space, spaces.Discrete(3, start=10), state)
    assert fw.FittedQ(regressor, iterations=1, random_state=0).learn(env, 50).act(state) == 11


@pytest.mark.parametrize("make", [bandit, Guess])
def test_one_step_is_enough_to_act_on(make):
    agent, env = fw.FittedQ().learn(make(), 1), make()
    values = agent.q_values(state := env.reset(seed=0)[0])
    assert np.isnan(values).sum() == 1
    assert np.isfinite(values[agent.act(state)])


def test_learn_continues_even_after_loading_and_fit_starts_again(tmp_path):
    env = bandit()
    agent = fw.FittedQ(random_state=0).learn(env, 700)
    fw.save(agent, tmp_path / "agent.fw")
    seen = agent.learn(env, 300).transitions_
    assert agent.steps_ == env.taken == len(set(seen["rewards"])) == 1000
    means = [seen["rewards"][seen["actions"] == action].mean() for action in (0, 1)]
    np.testing.assert_allclose(agent.q_values(0), means)
    assert fw.load(tmp_path / "agent.fw").learn(env, 300).table_ == agent.table_
    assert agent.fit(env, 10).steps_ == 10


def test_the_last_steps_choose_an_earlier_fit_over_a_worse_last_one():
    class Souring(fw.Ridge):
        def fit(self, X, y):
            return super().fit(X, y if len(y) < 300 else -y)

    agent = fw.FittedQ(Souring(), exploration=1, iterations=1, random_state=0)
    assert agent.learn(Guess(), 1500).evaluate(Guess()).value < 0.2  # Too few steps for two long episodes.
    assert agent.fit(Guess(), 1500, max_steps=1).evaluate(Guess()).value > 0.8
    assert agent.steps_ == len(agent.transitions_["rewards"]) == 1500


def test_a_regressor_keeps_only_its_memory():
    agent = fw.FittedQ(fw.Ridge(), memory=100, iterations=1).learn(Guess(), 600)
    assert (agent.steps_, len(agent.transitions_["rewards"])) == (600, 100)


def test_a_saved_agent_acts_without_gymnasium(tmp_path):
    fw.save(fw.FittedQ(random_state=0).learn(bandit(), 200), tmp_path / "agent.fw")
    code = (
        "import sys; sys.modules['gymnasium'] = None; import foldwise as fw\n"
        "agent = fw.load(sys.argv[1]); print(agent.act(0)); agent.learn(None)"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "agent.fw"], capture_output=True, text=True)
    assert done.stdout == "1\n"
    assert "extra 'control'" in done.stderr


def test_state_that_does_not_fit_together_is_refused():
    agent = fw.FittedQ().learn(bandit(), 20)
    agent.transitions_["actions"] += 2
    with pytest.raises(ValueError, match="out of range"):
        agent.check_fitted_state()


def test_the_interval_is_students_over_episodes():
    agent = fw.FittedQ(random_state=0).learn(bandit(), 200)
    found = agent.evaluate(bandit(), 30)
    assert len(set(found.returns)) == 30
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(found.returns, 0).confidence_interval())
    assert found == agent.evaluate(bandit(), 30) != agent.evaluate(bandit(), 30, seed=1)
    one = agent.evaluate(bandit(), 1)
    assert (one.low, one.high) == (-np.inf, np.inf)


def test_endless_episodes_are_stopped_and_told():
    env = Scripted(lambda *_: (1, False, False))
    agent = fw.FittedQ().learn(env, 20)
    with pytest.warns(UserWarning, match="2 of 2 episodes were stopped after 1,000 steps"):
        assert agent.evaluate(env, 2).value == 1000
    assert repr(agent.evaluate(env, 2, max_steps=5)).endswith("2 of 2 unfinished")


def test_a_sweep_equals_training_each_run_and_pairs_the_runs():
    env, grid = gym.make("FrozenLake-v1"), {"discount": [0, 0.95]}
    result = fw.FittedQ(random_state=0).sweep(grid, env, 2000, runs=4)
    assert result.best_params == {"discount": 0.95}
    assert result.leaderboard()["params"].to_list() == ["discount=0.95", "discount=0"]
    seed, (worse, better) = result.model.random_state, result.returns.mean(axis=2)
    again = fw.FittedQ(discount=0.95, random_state=seed).learn(env, 2000).evaluate(env, 20, seed=seed)
    np.testing.assert_array_equal(again.returns, result.returns[1, better.argmax()])
    assert not np.array_equal(again.returns, result.generalization.returns)
    gap, test = result.compare({"discount": 0.95}, 0), stats.ttest_rel(better, worse)
    assert (gap.low, gap.high, gap.p_value) == pytest.approx((*test.confidence_interval(), test.pvalue))


def test_long_training_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr("foldwise.core.progress._PATIENCE", 0)
    fw.FittedQ().learn(bandit(), 2000, progress=True)
    assert "Learning" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fw.FittedQ().learn(gym.make("Pendulum-v1")), "Discrete actions"),
        (lambda: fw.FittedQ().learn(Scripted(None, spaces.Dict(a=spaces.Discrete(2)))), "FlattenObservation"),
        (lambda: fw.FittedQ().learn("CartPole-v1"), "gymnasium.make"),
        (lambda: fw.FittedQ("table").learn(Guess()), "needs discrete observations"),
        (lambda: fw.FittedQ(fw.SVC()).learn(Guess()), "a regressor"),
        (lambda: fw.FittedQ(discount=1).learn(Guess()), "discount"),
        (lambda: fw.FittedQ().learn(Guess(), 0), "steps"),
        (lambda: fw.FittedQ().learn(Scripted(lambda *_: (np.nan, True, False))), "reward of nan"),
        (lambda: fw.FittedQ().learn(bandit(), 5).learn(Guess()), "Use a new agent"),
        (lambda: fw.FittedQ().learn(bandit(), 5).evaluate(Guess()), "Use a new agent"),
        (lambda: fw.FittedQ().learn(bandit(), 5).act(1), "from 0 to 0"),
        (lambda: fw.FittedQ().learn(bandit(), 5).act((0, {})), "not made of numbers"),
        (lambda: fw.FittedQ().learn(Guess(), 5).act([1, 2]), "shape"),
        (lambda: fw.FittedQ().learn(Guess(), 5).act([np.nan]), "not finite"),
        (lambda: fw.FittedQ().sweep({"random_state": [0, 1]}, bandit()), "seed of its own"),
        (lambda: fw.FittedQ().sweep({}, bandit(), 5).estimate(3), "not a candidate"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(fw.InputError, match=message):
        call()


def test_a_new_agent_cannot_act():
    with pytest.raises(NotFittedError, match="learn"):
        fw.FittedQ().act(0)
