"""A t-SNE map of handwritten digits, beside the best flat projection."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import foldwise as fw

ROWS, PERPLEXITY, SEED = 1000, 30, 0  # Up to 1,797 rows.
# Paul Tol's muted colours and black, since the style has too few for ten classes.
COLOURS = ["#332288", "#CC6677", "#117733", "#88CCEE", "#999933"]
COLOURS += ["#882255", "#44AA99", "#DDCC77", "#000000", "#AA4499"]

X, digits = (part[:ROWS] for part in load_digits(return_X_y=True))
maps = {
    "PCA": fw.PCA(2).fit_transform(X),
    "t-SNE": fw.TSNE(perplexity=PERPLEXITY, random_state=SEED).fit_transform(X),
}

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(1, 2, figsize=(9, 4.6))
agreement = {}
for ax, (name, places) in zip(axes, maps.items(), strict=True):
    nearest = fw.KNeighborsClassifier(1).fit(places, digits).kneighbors(return_distance=False)[:, 0]
    agreement[name] = np.mean(digits[nearest] == digits)
    for digit in range(10):
        ax.plot(*places[digits == digit].T, "o^"[digit // 5], color=COLOURS[digit], markersize=3, label=digit)
    ax.set(title=f"{name}: {agreement[name]:.0%} lie next to the same digit", xticks=[], yticks=[])
    ax.set(xlabel="First coordinate", ylabel="Second coordinate")
for digit in range(10):
    centre = np.median(maps["t-SNE"][digits == digit], axis=0)
    axes[1].text(
        *centre, digit, ha="center", va="center", bbox={"boxstyle": "circle,pad=0.15", "facecolor": "white"}
    )
figure.legend(
    *ax.get_legend_handles_labels(), loc="outside lower center", ncols=10, markerscale=2, handletextpad=0
)

if __name__ == "__main__":
    plt.show()
