"""Neighbours drown in useless columns, and the lasso does not."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

USELESS = [0, 1, 3, 10, 30, 100]
ROWS, NOISE, SEED = 300, 0.1, 0

random = np.random.default_rng(SEED)
X = random.normal(size=(ROWS, 1 + max(USELESS)))
y = X[:, 0] + NOISE * random.normal(size=ROWS)
learners = {
    "Lasso": (fw.Lasso(), {"alpha": [0.01, 0.03, 0.1]}),
    "Nearest neighbours": (fw.KNeighborsRegressor(), {"n_neighbors": [1, 5, 15, 45]}),
}

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, ax = plt.subplots()
scores, places = {}, range(len(USELESS))
for (name, (learner, grid)), marker in zip(learners.items(), "os", strict=True):
    found = [fw.sweep(learner, grid, X[:, : 1 + count], y, metric="r2").generalization for count in USELESS]
    scores[name], low, high = np.transpose([(one.value, one.low, one.high) for one in found])
    ax.plot(places, scores[name], marker=marker, label=name)
    ax.fill_between(places, low, high, alpha=0.15)
ax.set_xticks(places, USELESS)
ax.set(title="One column matters", xlabel="Useless columns beside it", ylabel="Held-out R²", ylim=(0, 1.05))
ax.legend(loc="lower left")

if __name__ == "__main__":
    plt.show()
