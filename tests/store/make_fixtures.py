"""Save a model of each family in the current format, with its predictions.

Existing files are never replaced.
"""

import json
from pathlib import Path

import gymnasium
import numpy as np
import polars as pl
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import foldwise as fw
from foldwise.learners.blend import Blend
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.learners.logged import LogTarget
from foldwise.store.archive import FORMAT
from foldwise.tables.features.shapes import Bends, NormalScores, TargetOrder


def models(random):
    """Names, fitted models, and rows to predict."""
    X = random.normal(size=(40, 2)).round(2)
    y = X[:, 0] + X[:, 1] ** 2 + 0.2 * random.normal(size=40)
    labels, rows = np.array(["low", "mid", "high"])[np.digitize(y, [0, 1.2])], X[:5].tolist()
    settings = {"Lasso": {"alpha": 0.05}, "ElasticNet": {"alpha": 0.05}, "SVC": {"probability": True}}
    settings |= {
        name: {"hidden_layer_sizes": (4, 3), "random_state": 0} for name in ("MLPClassifier", "MLPRegressor")
    }
    settings["RecipeRegressor"] = {
        "loss": fw.recipe.Quantile(0.8),
        "penalty": fw.recipe.L1(),
        "optimizer": fw.recipe.SGD(),
    }
    for kind in ("Classifier", "Regressor"):
        settings[f"RandomForest{kind}"] = {"n_estimators": 3, "random_state": 0}
        settings[f"HistGradientBoosting{kind}"] = {"max_iter": 3, "min_samples_leaf": 5}
    settings |= {name: {"random_state": 0} for name in ("FastICA", "KMeans", "TSNE")}
    settings |= {
        "GaussianMixture": {"n_components": 2, "random_state": 0},
        "AnomalyDetector": {"false_alarm_rate": 0.1},
    }
    settings["FactorAnalysis"] = {"n_components": 1}
    for name in fw.__all__:
        if hasattr(getattr(fw, name), "family"):
            model = getattr(fw, name)(**settings.get(name, {}))
            yield (
                name,
                model.fit(X, X > 0 if "MultiLabel" in name else labels if is_classifier(model) else y),
                rows,
            )
    yield "polynomial", make_pipeline(PolynomialFeatures(), StandardScaler(), fw.Ridge()).fit(X, y), rows
    yield "nystrom", make_pipeline(NystromFeatures(0.3, 10), fw.Ridge()).fit(X, y), rows
    shaped = [
        make_pipeline(NormalScores(), Bends(), LogTarget(fw.Ridge(), 9.0)),
        make_pipeline(TargetOrder([1]), fw.DecisionTreeRegressor(max_depth=2)),
    ]
    yield "blend", Blend(shaped, [0.75, 0.25]).fit(X, y), rows
    table = {
        "size": [None, *(f"{size:.2f} kg" for size in X[1:, 0])],
        "side": np.where(X[:, 1] ** 2 > 0.5, "outer", "inner").tolist(),
        "day": [f"{day}/03/2024" for day in random.integers(1, 29, 40)],
    }
    for name, target in (("table of values", y), ("table of classes", labels)):
        model = fw.fit_table(pl.DataFrame(table | {"target": target}), "target").model
        yield name, model, {column: cells[:5] for column, cells in table.items()}
    yield from other_tasks(random, X, y)


def other_tasks(random, X, y):
    words = ["".join(random.choice(list("abc"), 3)) for _ in X]
    notes = [
        f"the {word} was {'good' if high else 'bad'} on day {day}"
        for day, (word, high) in enumerate(zip(words, y > 1, strict=True))
    ]
    table = pl.DataFrame(
        {"x": X[:, 0], "note": notes, "bag": np.arange(40) // 2, "a": y > 1, "b": X[:, 0] > 0}
    )
    for name, frame, target, options in (
        ("table of text", table.select("x", "note", "a"), "a", {}),
        ("table of labels", table.select("x", "a", "b"), ["a", "b"], {}),
        ("table of bags", table.select("x", "bag", y=pl.col("b").max().over("bag")), "y", {"bag": "bag"}),
    ):
        yield (
            name,
            fw.fit_table(frame, target, effort="quick", **options).model,
            frame[:5].to_dict(as_series=False),
        )
    bags, sentences = X.reshape(20, 2, 2), [[[letter] for letter in word] for word in words]
    yield (
        "MultiInstanceClassifier",
        fw.MultiInstanceClassifier().fit(list(bags), y[::2] > 1),
        bags[:3].tolist(),
    )
    yield (
        "SequenceTagger",
        fw.SequenceTagger().fit(sentences, [list(word.upper()) for word in words]),
        sentences[:3],
    )
    signals = [np.eye(3)[["abc".index(letter) for letter in word]].repeat(6, axis=0) for word in words]
    small = {"width": 16, "max_epochs": 60, "random_state": 0}
    yield "Transcriber", fw.Transcriber(**small).fit(signals, words), [one.tolist() for one in signals[:3]]
    yield "Translator", fw.Translator(**small).fit(words, [word.upper() for word in words]), words[:3]
    yield "FittedQ", fw.FittedQ(random_state=0).learn(gymnasium.make("CliffWalking-v1"), 300), [36, 24]


def answers(model, rows):
    if hasattr(model, "act"):
        return {"act": [model.act(row) for row in rows]}
    if hasattr(model, "sequence_metric"):
        return {"predict": [" ".join(one) for one in model.predict(rows)]}
    if isinstance(rows, dict):
        return model.predict_table(pl.DataFrame(rows)).to_dict(as_series=False)
    methods = ("predict", "predict_proba", "decision_function", "transform", "score_samples")
    return {name: getattr(model, name)(rows).ravel().tolist() for name in methods if hasattr(model, name)}


if __name__ == "__main__":
    folder = Path(__file__).parent / "fixtures" / f"format-{FORMAT}"
    for name, model, rows in models(np.random.default_rng(0)):
        if not (path := folder / f"{name.replace(' ', '-')}.fw").exists():
            fw.save(model, path)
            path.with_suffix(".json").write_text(
                json.dumps({"rows": rows, "answers": answers(model, rows)}) + "\n"
            )
