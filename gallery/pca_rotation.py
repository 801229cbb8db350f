"""PCA rotates a cloud until its columns are uncorrelated."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

CORRELATION, ROWS, SEED = 0.85, 300, 0

X = np.random.default_rng(SEED).multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], ROWS)
pca = fw.PCA().fit(X)
Z = pca.transform(X)
lengths = 2 * np.sqrt(pca.explained_variance_)  # Two standard deviations.

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4.4))
for ax, rows, directions, name in [(left, X, pca.components_, "Before"), (right, Z, np.eye(2), "After")]:
    ax.plot(*rows.T, "o", markersize=3, alpha=0.45, markeredgewidth=0)
    for direction, length, colour in zip(directions, lengths, ["C1", "black"], strict=True):
        ax.arrow(*rows.mean(axis=0), *length * direction, width=0.06, color=colour, zorder=3)
    correlation = np.corrcoef(rows.T)[0, 1].round(2) + 0  # Adding zero drops the sign of -0.0.
    ax.set(title=f"{name}: correlation {correlation:.2f}", xlim=(-4.5, 4.5), ylim=(-4.5, 4.5), aspect=1)
left.set(xlabel="$x_1$", ylabel="$x_2$")
right.set(xlabel="$z_1$", ylabel="$z_2$")
labels = [
    f"Component {at}: {share:.0%} of the variance"
    for at, share in enumerate(pca.explained_variance_ratio_, 1)
]
figure.legend(right.patches, labels, loc="outside lower center", ncols=2)

if __name__ == "__main__":
    plt.show()
