"""The curse of dimensionality: the same rows cover less and less of the space."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

ROWS, CELLS, SEED = 30, 6, 0  # So many cells along each axis.
DIMENSIONS, GOAL = [1, 2, 3, 4, 5], 0.9  # Each dimension more takes about five times as long.

random = np.random.default_rng(SEED)


def rows_needed(dimensions):
    """For the nearest neighbour to explain `GOAL` of the variance of a smooth function."""
    new, rows = random.random((2000, dimensions)), 4
    while True:
        X = random.random((rows, dimensions))
        model = fw.KNeighborsRegressor(1).fit(X, np.sin(6 * X).sum(axis=1))
        if model.score(new, np.sin(6 * new).sum(axis=1)) > GOAL:
            return rows
        rows = round(1.2 * rows)


cells = random.integers(CELLS, size=(ROWS, 3))
needed = np.array([rows_needed(dimensions) for dimensions in DIMENSIONS])

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplot_mosaic("123;BBB", figsize=(9, 5.8), width_ratios=(1, 1, 1.7))
covered = []
for dimensions, name in enumerate(["A line", "A square", "A cube, layer by layer"], 1):
    filled, ax = np.zeros((CELLS,) * dimensions), axes[str(dimensions)]
    filled[tuple(cells[:, :dimensions].T)] = 1
    covered.append(filled.mean())
    for at, layer in enumerate(filled if dimensions == 3 else [np.atleast_2d(filled)]):
        x, y = (
            (CELLS + 1) * (at % 3) + np.arange(CELLS + 1),
            (CELLS + 1) * (at // 3) + np.arange(len(layer) + 1),
        )
        ax.pcolormesh(x, -y, layer, cmap="Blues", vmin=-0.15, vmax=1.3, edgecolors="white", linewidth=0.5)
    ax.set_title(f"{name}\n{filled.sum():.0f} of {filled.size} cells")
    ax.set_aspect(1, "datalim")
    ax.set_axis_off()
figure.suptitle(f"The cells that {ROWS} rows reach", size=11)
ax = axes["B"]
ax.bar_label(ax.bar(DIMENSIONS, needed, 0.6, log=True), fmt="{:,.0f}")
ax.set(xlabel="Dimensions", ylabel="Rows (log scale)", xticks=DIMENSIONS, ylim=(1, 4 * needed.max()))
ax.yaxis.set_major_formatter("{x:,.0f}")
ax.set_title(f"Rows that the nearest neighbour needs to explain {GOAL:.0%} of a smooth function")

if __name__ == "__main__":
    plt.show()
