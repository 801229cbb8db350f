"""Least squares against NIST's certified values and the textbooks' tables."""

import re

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw

QR_DIGITS = {
    "Norris": 12.1,
    "Pontius": 12.2,
    "NoInt1": 14.7,
    "NoInt2": 15.0,
    "Filip": 7.5,
    "Longley": 10.9,
    "Wampler1": 9.3,
    "Wampler2": 13.7,
    "Wampler3": 9.1,
    "Wampler4": 7.8,
    "Wampler5": 5.9,
}


def nist(shared, name):
    """The fitted and the certified (estimate, standard error) of each coefficient."""
    lines = (shared / "data" / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:] for line in lines[30:60] if re.match(r"\s*B\d+\s", line)], float)
    table = np.loadtxt(lines[60:])
    y, X = table[:, 0], table[:, 1:]
    if name.startswith("NoInt"):
        model = fw.LinearRegression(fit_intercept=False).fit(X, y)
        return np.column_stack([model.coef_, model.coef_stderr_]), certified
    model = fw.LinearRegression().fit(X if X.shape[1] > 1 else X ** np.arange(1, len(certified)), y)
    fitted = [np.r_[model.intercept_, model.coef_], np.r_[model.intercept_stderr_, model.coef_stderr_]]
    return np.column_stack(fitted), certified


@pytest.mark.parametrize("name", QR_DIGITS)
def test_nist_coefficients_are_within_one_digit_of_householder_qr(shared, name):
    fitted, certified = nist(shared, name)
    digits = -np.log10(max(np.abs(fitted[:, 0] / certified[:, 0] - 1).max(), 1e-15))
    assert digits >= QR_DIGITS[name] - 1


@pytest.mark.parametrize("name", QR_DIGITS)
def test_nist_standard_errors_match(shared, name):
    fitted, certified = nist(shared, name)
    np.testing.assert_allclose(
        fitted[:, 1], certified[:, 1], rtol=1e-6, atol=1e-8 * (name in ("Wampler1", "Wampler2"))
    )


def test_prostate_coefficients_errors_and_test_loss(shared):
    table = np.loadtxt(shared / "data" / "textbook" / "prostate.data", skiprows=1)
    X, y, train = table[:, 1:9], table[:, 9], table[:, 10] == 1
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    model = fw.LinearRegression().fit(X[train], y[train])
    slopes = [0.679528, 0.263053, -0.141465, 0.210147, 0.305201, -0.288493, -0.021305, 0.266956]
    errors = [0.126629, 0.095628, 0.101342, 0.102219, 0.123600, 0.154529, 0.145247, 0.153614]
    assert [model.intercept_, *model.coef_] == pytest.approx([2.464933, *slopes], abs=1e-6)
    assert [model.intercept_stderr_, *model.coef_stderr_] == pytest.approx([0.089315, *errors], abs=1e-6)
    losses = (model.predict(X[~train]) - y[~train]) ** 2
    assert [losses.mean(), losses.std(ddof=1) / 30**0.5] == pytest.approx([0.521274, 0.178724], abs=1e-6)


def test_auto_leave_one_out_error_by_degree(shared):
    rows = [
        line.split() for line in (shared / "data" / "textbook" / "Auto.data").read_text().splitlines()[1:]
    ]
    table = np.array([[row[0], row[3]] for row in rows if row and row[3] != "?"], float)
    pipeline = make_pipeline(PolynomialFeatures(), fw.LinearRegression())
    grid = {"polynomialfeatures__degree": [1, 2, 3, 4, 5]}
    result = fw.sweep(pipeline, grid, table[:, 1:], table[:, 0], cv="loo", metric="mse")
    assert result.scores == pytest.approx([24.231514, 19.248213, 19.334984, 19.424430, 19.033214], abs=1e-6)
