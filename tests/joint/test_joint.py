import numpy as np
import polars as pl
import pytest
from scipy import stats

import foldwise as fw


def mixed(rng, rows):
    """A frame, and each row's true log density."""
    is_cat = rng.random(rows) < 0.3
    size = rng.normal(10 + 4 * is_cat)
    cost = rng.normal(2 * size, 1.5)
    logs = (
        np.log(np.where(is_cat, 0.3, 0.7))
        + stats.norm.logpdf(size, 10 + 4 * is_cat)
        + stats.norm.logpdf(cost, 2 * size, 1.5)
    )
    return pl.DataFrame({"kind": np.where(is_cat, "cat", "dog"), "size": size, "cost": cost}), logs


def test_a_chain_nears_the_true_density_and_draws_like_it(rng, tmp_path):
    (train, _), (new, logs) = mixed(rng, 1500), mixed(rng, 5000)
    fw.save(fw.ChainDensity().fit(train), tmp_path / "chain.fw")
    chain = fw.load(tmp_path / "chain.fw")
    assert logs.mean() - 0.15 < chain.score(new) < logs.mean() + 0.01
    drawn = chain.sample(5000, 0)
    means = [
        one.group_by("kind").agg(pl.col("size", "cost").mean(), pl.len() / 500).sort("kind").drop("kind")
        for one in (drawn, new)
    ]
    np.testing.assert_allclose(*means, atol=0.5)
    assert np.isfinite(chain.score(new[:1].with_columns(kind=pl.lit("eel"), size=pl.lit(None, pl.Float64))))


def test_a_chains_density_integrates_to_one(rng):
    chain, grid = fw.ChainDensity().fit(rng.lognormal(size=(800, 1))), np.linspace(-5, 60, 200_001)
    assert np.trapezoid(np.exp(chain.score_samples(grid[:, None])), grid) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "standard_cauchy", "poisson"])
@pytest.mark.parametrize("shape", [(400, 3), (120, 60)])
def test_the_false_alarm_rate_holds_on_new_normal_rows(draw, shape, rng):
    rates = []
    for _ in range(25):
        X = getattr(rng, draw)(size=(shape[0] + 400, shape[1]))
        rates.append(np.mean(fw.AnomalyDetector(0.05).fit(X[400:]).predict(X[:400]) == -1))
    assert 0.03 < np.mean(rates) < 0.062


def test_a_row_of_ordinary_cells_that_do_not_go_together_is_flagged_and_explained(rng):
    X = rng.normal(size=(1000, 6))
    X[:, 1], X[:, 4] = X[:, 0] + 0.1 * X[:, 1], 1.7e9 + 1e7 * X[:, 4]
    detector, odd = fw.AnomalyDetector().fit(X), [[1.2, -1.2, 0, 0, 1.7e9, 0], [0, 0, 0, np.nan, 1.8e9, 0]]
    assert detector.predict(odd).tolist() == [-1, -1]
    assert detector.p_values(odd).max() < 0.01
    shares = detector.explain(odd)
    assert shares[0, :2].sum() > 0.9 < shares[1, 4]


def test_too_few_rows_for_the_rate_flag_nothing(rng):
    assert fw.AnomalyDetector(0.01).fit(rng.normal(size=(50, 2))).predict([[99, 99]]) == 1
