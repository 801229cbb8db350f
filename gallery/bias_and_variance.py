"""Squared bias and variance against capacity, which here grows as fewer neighbours are averaged."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

NEIGHBOURS = [1, 2, 3, 5, 8, 13, 20, 30, 45, 60, 80, 100]
ROWS, NOISE, SEED = 600, 0.5, 0


def truth(X):
    return np.sin(6 * X[:, 0])


random = np.random.default_rng(SEED)
X = random.uniform(-1, 1, (ROWS, 1))
y = truth(X) + NOISE * random.normal(size=ROWS)
grid = {"n_neighbors": NEIGHBOURS}
parts = fw.bias_variance(fw.KNeighborsRegressor(), grid, X, y, true_function=truth, repeats=10)

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, ax = plt.subplots()
parts.plot(ax)
ax.axhline(parts.noise, color="black", linestyle=":", label="Noise")
ax.set(xlabel="Neighbours averaged (capacity grows to the right)", ylabel="Mean squared error")
ax.invert_xaxis()
ax.set_title("Error = squared bias + variance + noise")
ax.legend(loc="upper center", ncols=2)

if __name__ == "__main__":
    plt.show()
