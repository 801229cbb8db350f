"""A tree builds a diagonal from steps."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

ROWS, SEED = 400, 1

X = np.random.default_rng(SEED).random((ROWS, 2))
new = np.reshape(np.meshgrid(np.linspace(0, 1, 300), np.linspace(0, 1, 301)), (2, -1)).T
y, truth = X[:, 1] > X[:, 0], new[:, 1] > new[:, 0]
tree, line = fw.DecisionTreeClassifier().fit(X, y), fw.LogisticRegression(C=1e4).fit(X, y)
models = {f"A tree of {tree.get_n_leaves()} leaves": tree, "Logistic regression": line}

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(1, 2, figsize=(8, 4.4), sharey=True)
for ax, (name, model) in zip(axes, models.items(), strict=True):
    predicted = model.predict(new).reshape(301, 300)
    ax.contourf(predicted, [-1, 0.5, 2], colors=["C0", "C1"], alpha=0.15, extent=(0, 1, 0, 1))
    ax.contour(predicted, [0.5], colors="black", linewidths=1.2, extent=(0, 1, 0, 1))
    ax.plot(*X[~y].T, "o", *X[y].T, "^", markersize=3)
    ax.set(title=f"{name}: {1 - model.score(new, truth):.1%} wrong", xlabel="$x_1$", aspect=1)
axes[0].set_ylabel("$x_2$")

if __name__ == "__main__":
    plt.show()
