"""The one-hot code of k-means beside a distributed code, for pictures made of strokes."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

STROKES, ROWS, NOISE, SEED = 3, 800, 0.1, 0  # Up to four strokes.

strokes = np.zeros((4, 7, 7))
strokes[0, 1, 1:6] = strokes[1, 2:5, 1] = strokes[2, 5, 1:6] = strokes[3, 2:5, 5] = 1
present = np.arange(2**STROKES)[:, None] >> np.arange(STROKES) & 1  # Every combination of strokes.
kinds = present @ strokes[:STROKES].reshape(STROKES, -1)
random = np.random.default_rng(SEED)
X = random.choice(kinds, ROWS) + NOISE * random.normal(size=(ROWS, 49))

clusters = fw.KMeans(len(kinds), n_init=10, random_state=SEED).fit(X)
one_hot = clusters.one_hot(kinds)
order = np.argsort(one_hot.argmax(axis=0))
factors = fw.FastICA(STROKES, random_state=SEED).fit(X)
signs = np.sign(factors.mixing_.sum(axis=0))  # A factor's sign is arbitrary: let "on" mean more ink.
distributed = signs * factors.transform(kinds) > 0

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(1, 2, figsize=(8, 5.2), width_ratios=(len(kinds) + 1.3, STROKES + 1.3))
panels = [
    ("One-hot (k-means)", one_hot[:, order], clusters.cluster_centers_[order]),
    ("Distributed (ICA)", distributed, (signs * factors.mixing_).T),
]
for ax, (name, code, units) in zip(axes, panels, strict=True):
    ax.pcolormesh(code, cmap="Blues", vmin=-0.1, vmax=1.3, edgecolors="white")
    places = [(-1.2, row + 0.1) for row in range(len(kinds))] + [(at + 0.1, -1.2) for at in range(len(units))]
    for (x, y), picture in zip(places, [*kinds, *units], strict=True):
        ax.imshow(
            picture.reshape(7, 7), extent=(x, x + 0.8, y + 0.8, y), vmin=0, vmax=max(picture.max(), 0.3)
        )
        ax.add_patch(plt.Rectangle((x, y), 0.8, 0.8, fill=False, edgecolor="grey"))
    ax.set(xlim=(-1.3, len(units)), ylim=(len(kinds), -1.3), xticks=[], yticks=[], frame_on=False)
    ax.set(title=f"{name}: {len(units)} units", ylabel="Input", xlabel="Units (dark is on)")

if __name__ == "__main__":
    plt.show()
