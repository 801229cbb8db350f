"""A figure eight lies in the plane, but has one dimension everywhere except where it crosses."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

ROWS, NOISE, NEIGHBOURS, SEED = 2500, 0.004, 70, 0
CLOSE_UPS = [(0.8, 0.48), (0.0, 0.0)]

random = np.random.default_rng(SEED)
angle = random.uniform(0, 2 * np.pi, ROWS)
X = np.column_stack([np.sin(angle), np.sin(2 * angle) / 2]) + NOISE * random.normal(size=(ROWS, 2))
dimension = fw.intrinsic_dimension(X, NEIGHBOURS)

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplot_mosaic("EA;EB", figsize=(9, 4.4), width_ratios=(4, 1))
for ax in axes.values():
    dots = ax.scatter(*X.T, 9, dimension.local, cmap="viridis", vmin=1, vmax=2, linewidths=0)
    ax.set_aspect(1)
for name, (x, y) in zip("AB", CLOSE_UPS, strict=True):
    axes[name].set(
        title=f"Close-up {name}", xlim=(x - 0.09, x + 0.09), ylim=(y - 0.09, y + 0.09), xticks=[], yticks=[]
    )
    axes[name].spines[:].set_visible(True)
    axes["E"].add_patch(plt.Rectangle((x - 0.09, y - 0.09), 0.18, 0.18, fill=False))
    axes["E"].text(x, y + 0.11, name, ha="center")
axes["E"].set(
    title=f"Two columns, but an estimated dimension of {dimension.value:.1f}",
    xlabel="$x_1$",
    ylabel="$x_2$",
    ylim=(-0.6, 0.7),
)
figure.colorbar(dots, ax=axes["E"], label="Local dimension", ticks=[1, 1.5, 2], shrink=0.7)

if __name__ == "__main__":
    plt.show()
