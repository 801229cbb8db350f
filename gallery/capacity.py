"""Training and held-out error against capacity, which here is a tree's depth."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

ROWS, NOISE, DEEPEST, SEED = 400, 0.5, 14, 0

random = np.random.default_rng(SEED)
X = random.uniform(-1, 1, (ROWS, 1))
y = np.sin(6 * X[:, 0]) + NOISE * random.normal(size=ROWS)
depths = {"max_depth": range(1, DEEPEST + 1)}
curve = fw.capacity_curve(fw.DecisionTreeRegressor(), depths, X, y, metric="mse")

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, ax = plt.subplots()
curve.plot(ax)
top = 1.15 * curve.high.max()
ax.axvline(curve.best, color="grey", linestyle=":")
for words, side, shift in [("← Underfitting", "right", -0.15), ("Overfitting →", "left", 0.15)]:
    ax.text(curve.best + shift, 0.95 * top, words, ha=side)
ends = curve.training[-2], curve.held_out[-2]
ax.annotate("", (DEEPEST - 1, ends[0]), (DEEPEST - 1, ends[1]), arrowprops={"arrowstyle": "<->"})
ax.text(DEEPEST - 1.2, np.mean(ends), "Generalization gap", ha="right")
ax.set(xlabel="Capacity: the tree's depth", ylabel="Mean squared error", ylim=(0, top))
ax.set_title(f"Held-out error is least at depth {curve.best}")
ax.legend(loc="lower left")

if __name__ == "__main__":
    plt.show()
