"""Logistic regression, lasso and support vector machines: searches and single fits, beside each peer.

For a fit, the gap is how far the peer's objective lies above ours, as a share of ours: negative is in the
peer's favour. A peer "to the optimum" has the loosest tolerance, by powers of ten, that brings it within
1e-6.
"""

from contextlib import suppress
from functools import partial
from importlib import import_module

import numpy as np
from harness import OURS, Race, main
from inputs import fashion, noisy, scattered
from sklearn import linear_model, svm
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from threadpoolctl import threadpool_limits

import foldwise as fw

FOLDS = KFold(5, shuffle=True, random_state=0)


def peer(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def on_one_thread(function):
    """On two cores, BLAS threads and OpenMP threads can get in each other's way."""

    def limited():
        with threadpool_limits(1, "blas"):
            return function()

    return limited


def logistic_search(data):
    (X, y), grid = data(), {"C": np.logspace(-3, 3, 20)}
    options = {"cv": FOLDS, "scoring": "neg_log_loss"}

    def built_in(solver, jobs):
        model = linear_model.LogisticRegressionCV(
            Cs=grid["C"], solver=solver, n_jobs=jobs, use_legacy_attributes=False, **options
        )
        return model.fit(X, y).scores_.mean(axis=0).max()

    contenders = {
        OURS: lambda: fw.GridSearchCV(fw.LogisticRegression(), grid, **options).fit(X, y).best_score_,
        "GridSearchCV": lambda: (
            GridSearchCV(linear_model.LogisticRegression(), grid, n_jobs=2, **options).fit(X, y).best_score_
        ),
        "LogisticRegressionCV": partial(built_in, "lbfgs", 2),
        "LogisticRegressionCV, Newton": partial(built_in, "newton-cholesky", 2),
    }
    return Race(contenders, lambda ours, theirs: ours - theirs, X.nbytes)


def lasso_search(data, decades):
    """The gap is in the best mean squared error."""
    X, y = data()
    alphas = np.abs((y - y.mean()) @ X).max() / len(y) * np.logspace(0, -decades, 100)

    def by_skglm():
        model, errors = peer("skglm.Lasso")(), []
        for train, test in FOLDS.split(X):
            path = model.path(np.asfortranarray(X[train]), y[train], alphas)[1]
            errors.append(((X[test] @ path[:-1] + path[-1] - y[test, None]) ** 2).mean(axis=0))
        model.set_params(alpha=alphas[np.mean(errors, axis=0).argmin()]).fit(X, y)
        return np.mean(errors, axis=0).min()

    def by_glum():
        peer("glum.GeneralizedLinearRegressorCV")(l1_ratio=1, alphas=alphas, cv=FOLDS, n_jobs=2).fit(X, y)

    search = fw.GridSearchCV(fw.Lasso(), {"alpha": alphas}, cv=FOLDS, scoring="neg_mean_squared_error")
    built_in = linear_model.LassoCV(alphas=alphas, cv=FOLDS, n_jobs=2)
    contenders = {
        OURS: lambda: -search.fit(X, y).best_score_,
        "LassoCV": on_one_thread(lambda: built_in.fit(X, y).mse_path_.mean(axis=1).min()),
        "skglm": by_skglm,
        "glum": by_glum,
    }
    return Race(contenders, lambda ours, theirs: theirs - ours, X.nbytes)


def svc_search(data):
    X, y = data()
    grid = {"C": np.geomspace(0.1, 100, 7), "gamma": np.geomspace(0.15, 1.5, 3) / X.shape[1]}
    contenders = {
        OURS: lambda: fw.GridSearchCV(fw.SVC(), grid, cv=FOLDS).fit(X, y).best_score_,
        "GridSearchCV": lambda: GridSearchCV(svm.SVC(), grid, cv=FOLDS, n_jobs=2).fit(X, y).best_score_,
    }
    return Race(contenders, lambda ours, theirs: ours - theirs, X.nbytes)


def objective(model, X, y):
    if hasattr(model, "support_"):
        if len(model.intercept_) > 1:
            return np.abs(model.dual_coef_).sum()
        b, vectors = model.dual_coef_[0], X[model.support_]
        gain = np.abs(b).sum() if y.dtype.kind == "i" else b @ y[model.support_] - 0.1 * np.abs(b).sum()
        return b @ rbf_kernel(vectors, gamma=model.gamma) @ b / 2 - gain
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X), normalize=False) + np.square(model.coef_).sum() / 2
    return np.square(y - model.predict(X)).mean() / 2 + model.alpha * np.abs(model.coef_).sum()


def to_the_optimum(make, ours, X, y):
    """`make` with the loosest tolerance that reaches our objective."""
    with suppress(TypeError):  # The harness reports a peer that cannot be made.
        for tol in (1e-4, 1e-5, 1e-6, 1e-7):
            if objective(make(tol=tol, max_iter=10_000).fit(X, y), X, y) <= ours + 1e-6 * abs(ours):
                break
    return partial(make, tol=tol, max_iter=10_000)


def makers(name, settings, X, y):
    module = "svm" if name.startswith("SV") else "linear_model"
    theirs = {
        label: partial(peer(f"{package}.{module}.{name}"), **settings)
        for label, package in (("scikit-learn", "sklearn"), ("intelex", "sklearnex"))
        if name != "Lasso" or package == "sklearn"
    }
    if name == "Lasso":
        theirs["intelex"] = partial(peer("daal4py.sklearn.linear_model.Lasso"), **settings)
        theirs["skglm"] = partial(peer("skglm.Lasso"), **settings)
        theirs["skglm"]().fit(X[:100], y[:100])  # It compiles in each process.
    if name == "LogisticRegression":
        best = objective(fw.LogisticRegression().fit(X, y), X, y)
        newton = {f"{label} newton-cg": partial(make, solver="newton-cg") for label, make in theirs.items()}
        theirs = {
            f"{label} to the optimum": to_the_optimum(make, best, X, y)
            for label, make in (theirs | newton).items()
        } | {"intelex by default": theirs["intelex"]}
    return {OURS: partial(getattr(fw, name), **settings), **theirs}


def single(name, data, **settings):
    """One fit, and one prediction of a fifth as many rows."""
    X, y = data()
    cut, y = X.shape[0] * 5 // 6, y if name in ("SVC", "LogisticRegression") else y.astype(float)
    train, new = (X[:cut], y[:cut]), X[cut:]
    settings |= {"gamma": 1 / X.var(axis=0).sum()} if name.startswith("SV") else {}

    def run(make):
        model = make().fit(*train)
        model.predict(new)
        return model

    def gap(ours, theirs):
        return (objective(theirs, *train) - objective(ours, *train)) / abs(objective(ours, *train))

    contenders = {label: partial(run, make) for label, make in makers(name, settings, *train).items()}
    contenders |= {
        label: on_one_thread(run) for label, run in contenders.items() if label.startswith("scikit-learn")
    }
    return Race(contenders, gap, X.data.nbytes)


CASES = {
    "Logistic search, 100,000 x 50": partial(logistic_search, partial(noisy, 100_000, 50, 2)),
    "Logistic search, 200 x 10": partial(logistic_search, partial(noisy, 200, 10, 2)),
    "Lasso search, 100,000 x 200, six decades": partial(lasso_search, partial(noisy, 100_000, 200), 6),
    "Lasso search, 500 x 5,000, six decades": partial(lasso_search, partial(noisy, 500, 5_000), 6),
    "Lasso search, 500 x 5,000, two decades": partial(lasso_search, partial(noisy, 500, 5_000), 2),
    "SVC search, 6,000 x 50": partial(svc_search, partial(noisy, 6_000, 50, 2)),
    "SVC search, 200 x 10": partial(svc_search, partial(noisy, 200, 10, 2)),
    "Logistic search at ten times the rows": partial(logistic_search, partial(noisy, 1_000_000, 50, 2)),
    "Lasso search at ten times the rows": partial(lasso_search, partial(noisy, 1_000_000, 200), 6),
    "SVC at ten times the rows": partial(single, "SVC", partial(noisy, 120_000, 50, 2)),
}
IMAGES = {"10,000 images": partial(fashion, 12_000)}
for name, settings, inputs in [
    (
        "LogisticRegression",
        {},
        {
            "200 x 10": partial(noisy, 240, 10, 2),
            "100,000 x 50": partial(noisy, 120_000, 50, 2),
            "sparse 50,000 x 20,000": partial(scattered, 60_000, 20_000, 2),
        },
    ),
    (
        "Lasso",
        {"alpha": 0.01},
        {
            "200 x 10": partial(noisy, 240, 10),
            "100,000 x 200": partial(noisy, 120_000, 200),
            "500 x 5,000": partial(noisy, 600, 5_000),
        },
    ),
    ("SVC", {}, {"200 x 10": partial(noisy, 240, 10, 2), "10,000 x 50": partial(noisy, 12_000, 50, 2)}),
    ("SVR", {}, {"200 x 10": partial(noisy, 240, 10), "10,000 x 50": partial(noisy, 12_000, 50)}),
]:
    CASES |= {
        f"{name}, {shape}": partial(single, name, data, **settings)
        for shape, data in (inputs | IMAGES).items()
    }

if __name__ == "__main__":
    main(CASES)
