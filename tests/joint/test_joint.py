import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats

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


@pytest.mark.parametrize("stray", [9999, 1e39])
def test_a_stray_value_does_not_spoil_the_filled_cells(stray, rng):
    a = rng.normal(50, 10, 300)
    b = np.append([stray, *[np.nan] * 9], 2 * a[10:] + rng.normal(size=290))
    filled = fw.impute_table(pl.DataFrame({"a": a, "b": b})).frame["b"]
    np.testing.assert_allclose(filled[:10], [stray, *2 * a[1:10]], atol=3)


def test_filling_keeps_zones_decimals_durations_and_signs_and_skips_a_mostly_empty_column(rng):
    x = rng.integers(100, 900, 60)
    frame = pl.DataFrame(
        {"x": x, "price": [f"${n * 3:,}.50" for n in x], "share": [f"{n / 10}%" for n in x]}
    ).with_columns(
        when=pl.from_epoch("x", "d").cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
        exact=pl.col("x").cast(pl.Decimal(30, 2)) + 10**17,
        wait=pl.duration(seconds="x"),
        pool=pl.Series(["good", "poor", *[None] * 8] * 6),
    )
    first = pl.int_range(pl.len()) == 0
    made = fw.impute_table(frame.with_columns(pl.when(~first).then(pl.col("price", "share", "wait"))))
    assert made.frame[1:].equals(frame[1:])
    assert made.frame.schema == frame.schema
    assert (made.frame[0, "price"][0], made.frame[0, "share"][-1], made.frame[0, "pool"]) == (
        "$",
        "%",
        "good",
    )
    assert abs(made.frame[0, "wait"].total_seconds() - x[0]) < 30
    assert "Not filled: 'pool'" in made.notes[-1]


def test_new_rows_have_no_values_that_a_column_of_codes_or_a_wide_gap_lacks(rng):
    coins, near = rng.choice([1, 5, 10, 25, 50, 100, 500], 300), np.append(9999, rng.normal(100, 1, 299))
    new = fw.sample_table(pl.DataFrame({"coin": coins, "near": near}), 3000).frame
    assert set(new["coin"]) <= set(coins)
    assert not new["near"].is_between(110, 9990).any()


def test_sparse_rows_keep_the_false_alarm_rate_and_an_odd_cell_is_explained(rng, tmp_path):
    X = sparse.random_array((4000, 300), density=0.05, format="csr", rng=rng)
    X.data[::50] = np.nan
    fw.save(fw.AnomalyDetector(0.05).fit(X[:2000]), tmp_path / "detector.fw")
    detector = fw.load(tmp_path / "detector.fw")
    assert sparse.issparse(detector.normal_[-1])
    assert np.mean(detector.predict(X[2000:]) == -1) == pytest.approx(0.05, abs=0.02)
    odd = X[2000:2001].toarray() + 9 * np.eye(300)[7]
    assert detector.predict(odd) == -1
    assert detector.explain(odd)[0, 7] > 0.8
    np.testing.assert_allclose(detector.score_samples(sparse.csr_array(odd)), detector.score_samples(odd))
