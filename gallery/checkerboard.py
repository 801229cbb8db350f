"""A local learner needs an example in every square. One with the right features does not."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise as fw

SQUARES, FEW, MANY, SEED = 8, 30, 1000, 0  # So many squares along each side.


def wave(X, squares):
    return np.sin(np.pi * squares * X).prod(axis=1, keepdims=True)


X = np.random.default_rng(SEED).random((MANY, 2))
new = np.reshape(np.meshgrid(*2 * [(np.arange(240) + 0.5) / 240]), (2, -1)).T
y, truth = wave(X, SQUARES)[:, 0] > 0, wave(new, SQUARES)[:, 0] > 0

# This model is told that the pattern repeats, but must find out how often.
periodic = make_pipeline(FunctionTransformer(wave), fw.LogisticRegression(C=100, fit_intercept=False))
periods = {"functiontransformer__kw_args": [{"squares": squares} for squares in range(1, 31)]}
models = [
    ("Nearest neighbour", FEW, fw.KNeighborsClassifier(1).fit(X[:FEW], y[:FEW])),
    ("Nearest neighbour", MANY, fw.KNeighborsClassifier(1).fit(X, y)),
    ("Periodic feature", FEW, fw.sweep(periodic, periods, X[:FEW], y[:FEW]).model),
]

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(1, 3, figsize=(9, 3.8), sharey=True)
right, edges = [], np.linspace(0, 1, SQUARES + 1)
for ax, (name, rows, model) in zip(axes, models, strict=True):
    predicted = model.predict(new)
    right.append(predicted == truth)
    ax.contourf(
        predicted.reshape(240, 240), [-1, 0.5, 2], colors=["C0", "C1"], alpha=0.3, extent=(0, 1, 0, 1)
    )
    ax.plot(*X[:rows][~y[:rows]].T, "o", *X[:rows][y[:rows]].T, "^", markersize=min(5, 50 / rows**0.5))
    ax.set(title=f"{name}, {rows:,} rows\n{right[-1].mean():.0%} right", xlabel="$x_1$", aspect=1)
    ax.set(xticks=edges, yticks=edges, xticklabels=[], yticklabels=[])
    ax.grid(color="white")
axes[0].set_ylabel("$x_2$")

if __name__ == "__main__":
    plt.show()
