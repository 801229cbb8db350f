"""A support vector machine with a Gaussian kernel, and its support vectors."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import foldwise as fw

C, GAMMA = 3.0, 1.5
ROWS, NOISE, SEED = 120, 0.13, 0

X, y = make_moons(ROWS, noise=NOISE, random_state=SEED)
model = fw.SVC(C=C, gamma=GAMMA).fit(X, y)
plane = np.meshgrid(*np.linspace(X.min(axis=0) - 0.3, X.max(axis=0) + 0.3, 200).T)
scores = model.decision_function(np.reshape(plane, (2, -1)).T).reshape(200, 200)

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, ax = plt.subplots(figsize=(6.4, 4.6))
ax.contourf(*plane, scores, [-np.inf, 0, np.inf], colors=["C0", "C1"], alpha=0.12)
lines = ax.contour(*plane, scores, [-1, 0, 1], colors="black", linestyles=["--", "-", "--"], linewidths=1)
ax.plot(*X[y == 0].T, "o", *X[y == 1].T, "^")
[rings] = ax.plot(*model.support_vectors_.T, "ko", markersize=12, fillstyle="none")
ax.set(title=f"{len(model.support_)} of {ROWS} rows decide the boundary", xlabel="$x_1$", ylabel="$x_2$")
margin, boundary, _ = lines.legend_elements()[0]
labels = ["Boundary", "Edge of the margin", "Support vector"]
figure.legend([boundary, margin, rings], labels, loc="outside lower center", ncols=3)

if __name__ == "__main__":
    plt.show()
