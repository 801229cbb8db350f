"""What a user of pandas and scikit-learn would write in place of each command. `commands.py` times it."""

import json
import sys
from pathlib import Path

import joblib
import pandas as pd


def read(file):
    return pd.read_parquet(file) if file.endswith(".parquet") else pd.read_csv(file)


def twin(name, params):
    """None where scikit-learn has no such learner. Forests get 40 trees, the fewest that `fit` grows."""
    from sklearn import ensemble, linear_model, neighbors, svm, tree

    if name == "L1 LogisticRegression":
        return linear_model.LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-3, **params)
    if name.startswith("RandomForest"):
        name = name.replace("RandomForest", "ExtraTrees") if params.pop("splitter") == "random" else name
        params["n_estimators"] = 40
    params |= {"early_stopping": False, "max_features": 0.4} if name.startswith("Hist") else {}
    params |= {"probability": True} if name == "SVC" else {}
    modules = [module for module in (ensemble, linear_model, neighbors, svm, tree) if hasattr(module, name)]
    return getattr(modules[0], name)(**params) if modules else None


def fit(file, summary):
    """Over the candidates that `fit` finished, but each booster only at its best number of rounds."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    summary, learners = json.loads(Path(summary).read_text()), {}
    for row in summary["leaderboard"]:
        key = row["model"], str(row["params"] | {"max_iter": None})
        learners.setdefault(key, twin(row["model"], row["params"]))
    grid = {"learn": [learner for learner in learners.values() if learner is not None]}
    scoring = "neg_log_loss" if summary["task"] == "classification" else "neg_root_mean_squared_error"
    pipeline, table = Pipeline([("scale", StandardScaler()), ("learn", grid["learn"][0])]), read(file)
    search = GridSearchCV(pipeline, grid, cv=5, scoring=scoring, n_jobs=2)
    joblib.dump(search.fit(table.drop(columns="y"), table["y"]).best_estimator_, "model.joblib")


def predict(file):
    model, X = joblib.load("model.joblib"), read(file).drop(columns="y")
    predicted = pd.DataFrame({"prediction": model.predict(X)})
    if hasattr(model, "predict_proba"):
        predicted[[f"p_{label}" for label in model.classes_]] = model.predict_proba(X)
    predicted.to_csv("theirs.csv", index=False)


def evaluate(file):
    from sklearn.metrics import log_loss, root_mean_squared_error

    model, X = joblib.load("model.joblib"), read(file)
    y = X.pop("y")
    has_classes = hasattr(model, "predict_proba")
    score = (
        log_loss(y, model.predict_proba(X)) if has_classes else root_mean_squared_error(y, model.predict(X))
    )
    print(json.dumps({"estimate": {"value": score}}))


def explore(file):
    """Components, k-means for each k, distances to 4,000 rows, and a map of 5,000, as `explore` has."""
    from matplotlib.figure import Figure
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.metrics import silhouette_score
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import scale

    X = scale(read(file))
    X = PCA(min(50, *X.shape)).fit_transform(X)
    some = X[:5000]
    models = [KMeans(k, random_state=0).fit(some) for k in range(2, 21)]
    best = max(models, key=lambda model: silhouette_score(some, model.labels_, sample_size=1000))
    oddness = NearestNeighbors(algorithm="brute").fit(X[:4000]).kneighbors(X)[0].mean(axis=1)
    pd.DataFrame({"cluster": best.predict(X), "oddness": oddness}).to_csv("theirs.csv")
    figure = Figure()
    figure.subplots().scatter(*TSNE(max_iter=600, n_jobs=2).fit_transform(some).T, c=best.labels_)
    figure.savefig("theirs.png")


globals()[sys.argv[1]](*sys.argv[2:])
