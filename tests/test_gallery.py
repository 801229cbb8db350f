"""Each picture's lesson, as docs/gallery.md words it, holds for its script's own variables."""

import ast
import os
import runpy
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist, pdist
from scipy.stats import chi2, spearmanr
from sklearn.base import clone

import foldwise as fw

ROOT = Path(__file__).parents[1]
REDRAW = runpy.run_path(str(ROOT / "gallery" / "redraw.py"))
NAMES = REDRAW["NAMES"]


@pytest.fixture
def run(request, tmp_path, monkeypatch):
    """The variables of the script that the test is named after. It must not warn, write or clip a label."""
    [name] = [name for name in NAMES if request.node.name.startswith(f"test_{name}_")]
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="error", category=UserWarning):
        run = SimpleNamespace(**REDRAW["redraw"](name, tmp_path))
    assert os.listdir() == [f"{name}.png"]
    assert all(run.figure.bbox_inches.contains(*corner) for corner in run.figure.get_tightbbox().corners())
    return run


@pytest.mark.parametrize("name", NAMES)
def test_every_script_is_shown_and_tested_and_uses_only_public_names(name):
    page, source = ((ROOT / path).read_text("utf-8") for path in ("docs/gallery.md", f"gallery/{name}.py"))
    assert f"](figures/{name}.png)" in page
    assert f"](../gallery/{name}.py)" in page
    assert any(test.startswith(f"test_{name}_") for test in globals())
    modules = {node.module for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)}
    assert {module for module in modules if module.startswith("foldwise")} <= {"foldwise.recipe"}


def test_the_figures_are_small_and_each_has_a_script():
    figures = list((ROOT / "docs" / "figures").glob("*.png"))
    assert sorted(figure.stem for figure in figures) == NAMES
    assert max(figure.stat().st_size for figure in figures) < 60_000


def test_a_script_run_from_any_folder_writes_nothing(tmp_path):
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONPATH": paths}
    subprocess.run(
        [sys.executable, ROOT / "gallery/pca_rotation.py"], cwd=tmp_path, env=environment, check=True
    )
    assert not os.listdir(tmp_path)


def test_fitted_line_is_at_the_bottom_of_the_bowl(run):
    assert run.fitted == pytest.approx(run.x @ run.y / (run.x @ run.x))
    assert run.loss(run.fitted) <= min(run.losses)


def test_degrees_too_low_underfit_and_too_high_overfit(run):
    assert run.training[1] > run.training[2] > 1e-12 > run.training[9]
    assert min(run.held_out[1], run.held_out[9]) > 4 * run.held_out[2]


def test_capacity_lowers_training_error_but_held_out_error_turns(run):
    curve, best = run.curve, run.curve.held_out.argmin()
    assert (np.diff(curve.training) < 0).all()
    assert min(curve.held_out[[0, -1]]) > curve.high[best]
    assert (np.diff(curve.gap[best:]) > 0).all()


def test_more_rows_reach_the_bayes_error_only_with_more_capacity(run):
    assert (np.diff(run.chosen.held_out) < 0).all()
    assert [run.chosen.training[-1], run.chosen.held_out[-1]] == pytest.approx([run.bayes_error] * 2, 0.05)
    assert run.fixed.held_out[-1] > 1.5 * run.bayes_error
    assert run.best_degrees == sorted(run.best_degrees)
    assert run.best_degrees[-1] > 3 * run.best_degrees[0]


def test_weight_decay_shrinks_the_weights_and_is_best_in_between(run):
    assert run.lengths["Too strong"] < run.lengths["Right"] < run.lengths["Too weak"] / 100
    assert min(run.held_out["Too strong"], run.held_out["Too weak"]) > 4 * run.held_out["Right"]


def test_bias_and_variance_trade_off(run):
    parts = run.parts  # From the most capacity to the least.
    assert parts.bias[0] < 0.01 < 0.2 < parts.bias[-1]
    assert parts.variance[0] == pytest.approx(parts.noise, 0.15)
    assert parts.variance[0] > 10 * parts.variance[-1]
    assert min(parts.error[[0, -1]]) > 1.5 * parts.error.min()
    assert parts.error == pytest.approx(parts.bias + parts.variance + parts.noise, 0.1)


def test_posterior_is_the_closed_form_and_narrows_round_the_truth(run):
    for rows, model in zip(run.SIZES, run.models, strict=True):
        precision = run.X[:rows].T @ run.X[:rows] / run.NOISE**2 + np.eye(2) / run.PRIOR_STD**2
        assert model.sigma_ == pytest.approx(np.linalg.inv(precision), 1e-3)
        miss = model.coef_ - [run.INTERCEPT, run.SLOPE]
        assert miss @ precision @ miss < chi2(2).ppf(0.95)
    spreads = np.array([np.sqrt(model.sigma_[1, 1]) for model in run.models])
    assert (spreads[1:] < spreads[:-1] / 2).all()
    assert spreads[0] > abs(run.models[0].coef_[1])


def test_support_vectors_alone_give_the_same_boundary(run):
    support, scores = run.model.support_, run.model.decision_function(run.X)
    assert len(support) < run.ROWS / 4
    assert np.abs(scores[support]).max() < 1.01
    alone = clone(run.model).fit(run.X[support], run.y[support])
    assert alone.decision_function(run.X) == pytest.approx(scores, abs=0.01)
    assert len(alone.set_params(C=run.C / 10).fit(run.X, run.y).support_) > len(support)


def test_tree_regions_tile_the_plane_and_hold_the_trees_predictions(run):
    inside = np.array([((low < run.X) & (high >= run.X)).all(axis=1) for low, high, _ in run.regions])
    assert len(inside) == run.LEAVES
    assert (inside.sum(axis=0) == 1).all()
    assert ([label for *_, label in run.regions] @ inside == run.model.predict(run.X)).all()


def test_diagonal_takes_a_tree_many_leaves_and_a_line_does_better(run):
    assert run.tree.get_n_leaves() > 12
    assert run.line.score(run.new, run.truth) > 0.99 > 0.97 > run.tree.score(run.new, run.truth)


def test_no_free_lunch_unless_the_labellings_are_simple(run):
    assert run.scores.mean(axis=1) == pytest.approx(0.5, abs=1e-12)
    assert run.scores[:, run.is_simple].mean(axis=1).min() > 0.6
    sides = (1 - 2 * run.labellings[:, :, None]) * np.column_stack([run.corners, np.ones(8)])
    separable = [linprog(np.zeros(4), side, -np.ones(8), bounds=(None, None)).success for side in sides]
    assert run.is_simple.tolist() == separable


def test_pca_rotation_keeps_distances_and_removes_the_correlation(run):
    assert pdist(run.Z) == pytest.approx(pdist(run.X))
    assert np.linalg.det(run.pca.components_) == pytest.approx(1)
    assert abs(np.corrcoef(run.Z.T)[0, 1]) < 1e-9
    assert run.Z[:, 0].var() > 0.9 * run.X.var(axis=0).sum()


def test_codes_are_all_equally_far_apart_unless_distributed(run):
    assert (run.one_hot[:, run.order] == np.eye(8)).all()
    assert run.distributed.shape == (8, 3)
    assert (pdist(run.distributed, "hamming") == pdist(run.present, "hamming")).all()


def test_tsne_map_keeps_digits_apart_where_pca_mixes_them(run):
    assert run.agreement["t-SNE"] > 0.95 > 0.65 > run.agreement["PCA"]


def test_descent_on_batches_is_noisy_but_gets_near_within_one_pass(run):
    full, noisy = (run.loss(run.paths[batch]) - run.loss(run.best) for batch in (run.ROWS, run.BATCH))
    assert (np.diff(full) < 0).all()
    assert np.mean(np.diff(noisy) > 0) > 0.2
    assert run.STEPS * run.BATCH < run.ROWS
    assert full[-1] < noisy[-20:].mean() < 0.03 * noisy[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_descent_on_all_rows_is_gradient_descent(run):
    plain = fw.RecipeRegressor(optimizer=fw.recipe.GradientDescent(run.RATE), max_iter=10).fit(run.X, run.y)
    assert run.paths[run.ROWS][10] == pytest.approx(plain.coef_, abs=1e-3)


def test_curse_multiplies_the_rows_needed_with_each_dimension(run):
    assert run.covered == pytest.approx([1, 1 / 2, 1 / 8], 0.15)
    assert run.needed[1:] / run.needed[:-1] == pytest.approx(5, abs=1)


def test_useless_columns_drown_neighbours_but_not_the_lasso(run):
    assert run.scores["Lasso"].min() > 0.97
    assert run.scores["Nearest neighbours"][0] > 0.95 > 0.4 > run.scores["Nearest neighbours"][-1]


def test_checkerboard_needs_a_row_in_every_square_or_the_right_feature(run):
    squares, new = (np.floor(run.SQUARES * rows) @ [1, run.SQUARES] for rows in (run.X, run.new))
    seen, (few, many, periodic) = np.isin(new, squares[: run.FEW]), run.right
    assert seen.mean() < 0.5
    assert few[seen].mean() > 0.8 > 0.5 > few[~seen].mean()
    assert np.isin(new, squares).all()
    assert many.mean() > 0.85
    assert periodic[~seen].all()


def test_figure_eight_has_one_dimension_except_at_the_crossing(run):
    radius = np.linalg.norm(run.X, axis=1)
    assert run.dimension.value == pytest.approx(1, abs=0.1)
    assert run.dimension.local[radius > 0.2].max() < 1.2 < 1.9 < run.dimension.local[radius < 0.02].mean()


def test_random_pixels_never_come_near_a_digit(run):
    assert run.distances["Random images"].min() > run.distances["Real digits"].max()


def test_manifold_walk_turns_the_digit_while_the_straight_line_leaves_the_data(run):
    assert abs(spearmanr(run.code[:, 0], run.angles).statistic) > 0.999
    along, across = cdist(run.walk, run.X), cdist(run.straight, run.X)
    assert abs(np.sign(np.diff(run.angles[along.argmin(axis=1)])).sum()) == run.STEPS - 1
    assert across.min(axis=1).max() > 10 * along.min(axis=1).max()
