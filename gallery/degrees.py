"""Polynomials of three degrees on the same points."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw

DEGREES = [1, 2, 9]
ROWS, NOISE, SEED = 10, 0.25, 2


def truth(X):
    return 2 * X[:, 0] ** 2 + 0.6 * X[:, 0]


random = np.random.default_rng(SEED)
X = np.linspace(-1, 1, ROWS)[:, None] + random.uniform(-0.05, 0.05, (ROWS, 1))
y = truth(X) + NOISE * random.normal(size=ROWS)
new_X = np.linspace(X.min(), X.max(), 1000)[:, None]
new_y = truth(new_X) + NOISE * random.normal(size=len(new_X))

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(1, len(DEGREES), figsize=(9, 4), sharey=True, squeeze=False)
training, held_out = {}, {}
for ax, degree in zip(axes.flat, DEGREES, strict=True):
    model = make_pipeline(PolynomialFeatures(degree), fw.LinearRegression()).fit(X, y)
    training[degree] = np.mean((model.predict(X) - y) ** 2)
    held_out[degree] = np.mean((model.predict(new_X) - new_y) ** 2)
    ax.plot(new_X, truth(new_X), "--", color="grey", label="True function")
    ax.plot(new_X, model.predict(new_X), label="Fitted polynomial")
    ax.plot(X, y, "ko", label="Training rows")
    errors = f"error: training {training[degree]:.2f}, held out {held_out[degree]:.2f}"
    ax.set(title=f"Degree {degree}\n{errors}", xlabel="x", ylim=(y.min() - 1, y.max() + 3.5))
axes[0, 0].set_ylabel("y")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)

if __name__ == "__main__":
    plt.show()
