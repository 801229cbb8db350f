"""Gradient descent beside stochastic gradient descent, on the same loss."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw
from foldwise.recipe import SGD

ROWS, BATCH, RATE, SEED = 2000, 10, 0.15, 0
STEPS, WEIGHTS, NOISE = 80, [2.0, -0.7], 1.0

random = np.random.default_rng(SEED)
X = random.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], ROWS)
y = X @ WEIGHTS + NOISE * random.normal(size=ROWS)
best = fw.LinearRegression().fit(X, y).coef_


def loss(weights):
    return np.mean((weights @ X.T - y) ** 2, axis=-1)


def descend(batch):
    """The weights after each step. With every row in the batch, this is plain gradient descent."""
    plain = SGD(RATE, batch_size=batch, momentum=0, schedule="constant", average=False)
    model, path = fw.RecipeRegressor(optimizer=plain), [np.zeros(2)]
    for _ in range(STEPS):
        rows = random.choice(ROWS, batch, replace=False)
        path.append(model.partial_fit(X[rows], y[rows]).coef_)
    return np.array(path)


paths = {batch: descend(batch) for batch in (ROWS, BATCH)}

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2))
seen = np.vstack([best, *paths.values()])
plane = np.meshgrid(*np.linspace(seen.min(axis=0) - 0.3, seen.max(axis=0) + 0.3, 40).T)
left.contour(*plane, loss(np.stack(plane, axis=-1)), 12, colors="lightgrey", linewidths=1)
for batch, name, marker, layer in [(ROWS, "Gradient descent", "o-", 3), (BATCH, "SGD", "^-", 2)]:
    style = {"markersize": 3, "linewidth": 1.2, "zorder": layer}
    left.plot(*paths[batch].T, marker, label=f"{name}: {batch:,} rows a step", **style)
    right.semilogx(batch * np.arange(1, STEPS + 1), loss(paths[batch][1:]), marker, **style)
left.plot(*best, "k*", markersize=12, zorder=4, label="Least loss")
left.annotate("Start", (0, 0), (0, -14), textcoords="offset points", ha="center")
left.set(title=f"{STEPS} steps each: SGD wanders ...", xlabel="$w_1$", ylabel="$w_2$")
right.axhline(loss(best), color="black", linestyle=":")
right.set(title="... but reads far fewer rows", xlabel="Rows read", ylabel="Mean squared error on all rows")
figure.legend(loc="outside lower center", ncols=3)

if __name__ == "__main__":
    plt.show()
