"""Random pixels beside real images: real ones fill a tiny part of the space."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import foldwise as fw

SIDE, DRAWS, SEED = 5, 20_000, 0  # So many images are shown along each side.

random = np.random.default_rng(SEED)
X, digits = load_digits(return_X_y=True)
images = {"Random images": random.integers(0, 17, (DRAWS, 64)), "Real digits": random.permutation(X)}
neighbours = fw.KNeighborsClassifier(1).fit(X, digits)
distances = {
    "Random images": neighbours.kneighbors(images["Random images"])[0][:, 0],
    "Real digits": neighbours.kneighbors()[0][:, 0],  # To the nearest other digit.
}

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, (*sheets, right) = plt.subplots(1, 3, figsize=(9, 3.4), width_ratios=(1, 1, 1.2))
for ax, name, colour in zip(sheets, images, ["C1", "C0"], strict=True):
    tiles = np.pad(images[name][: SIDE**2].reshape(SIDE, SIDE, 8, 8), [(0, 0), (0, 0), (1, 1), (1, 1)])
    ax.imshow(np.hstack(np.hstack(tiles)), interpolation="nearest")
    ax.set_title(name)
    ax.set_axis_off()
    heights, *_ = right.hist(distances[name], np.arange(0, 80), density=True, color=colour)
    right.text(
        np.median(distances[name]),
        1.06 * heights.max(),
        f"{len(images[name]):,}\n{name.lower()}",
        ha="center",
    )
right.set(xlabel="Distance to the nearest real digit", ylabel="Share of the images", ymargin=0.3)

if __name__ == "__main__":
    plt.show()
