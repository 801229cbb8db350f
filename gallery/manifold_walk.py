"""A walk along a learned manifold of images, beside the straight line between its ends."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import foldwise as fw

DIGIT, DEGREES, ROWS, STEPS, SEED = 3, 140, 300, 7, 0  # Near a full turn, one coordinate tears the curve.

ink = load_digits().images[DIGIT].ravel() ** 2
spots, pixels = (
    (side + 1j * side[:, None]).ravel() for side in (np.linspace(-0.8, 0.8, 8), np.linspace(-1, 1, 24))
)


def turned(angle):
    """The digit at an angle, with a soft dot for each spot of ink. Places are complex numbers."""
    return np.exp(-(np.abs(pixels[:, None] - spots * np.exp(1j * angle)) ** 2) / 0.025) @ ink / ink.max()


angles = np.radians(np.random.default_rng(SEED).uniform(-DEGREES / 2, DEGREES / 2, ROWS))
X = np.array([turned(angle) for angle in angles])

# Neither model sees an angle. One gives each image a single coordinate, and the other turns that into pixels.
code = fw.TSNE(1, perplexity=50, random_state=SEED).fit_transform(X)
decoder = fw.KNeighborsRegressor(5).fit(code, X)
walk = decoder.predict(np.linspace(code.min(), code.max(), STEPS)[:, None])
straight = np.linspace(walk[0], walk[-1], STEPS)
view = fw.PCA(2).fit(X)

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplot_mosaic("MA;MB", figsize=(9, 3.6), width_ratios=(1, 1.5))
axes["M"].plot(*view.transform(X).T, "o", color="silver", markersize=3)
for key, name, images, style in [
    ("A", "Along the manifold", walk, "C0o"),
    ("B", "Straight across", straight, "C1^--"),
]:
    axes["M"].plot(*view.transform(images).T, style, markersize=8, label=name, zorder=3 if key == "A" else 2)
    axes[key].imshow(np.hstack(images.reshape(-1, 24, 24)), vmin=0, vmax=X.max())
    axes[key].set_title(name, color=style[:2])
    axes[key].set_axis_off()
axes["M"].set(
    title=f"{ROWS} images of 576 pixels lie on a curve",
    xlabel="First principal component",
    ylabel="Second principal component",
)
axes["M"].legend(loc="center", handlelength=1)

if __name__ == "__main__":
    plt.show()
