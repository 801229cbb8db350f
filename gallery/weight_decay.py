"""One polynomial of high degree, with weight decay too strong, right and too weak."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw

STRONG, WEAK = 100.0, 1e-10  # Cross-validation chooses the one between them.
DEGREE, ROWS, NOISE, SEED = 9, 10, 0.25, 2


def truth(X):
    return 2 * X[:, 0] ** 2 + 0.6 * X[:, 0]


random = np.random.default_rng(SEED)
X = np.linspace(-1, 1, ROWS)[:, None] + random.uniform(-0.05, 0.05, (ROWS, 1))
y = truth(X) + NOISE * random.normal(size=ROWS)
new_X = np.linspace(X.min(), X.max(), 1000)[:, None]
new_y = truth(new_X) + NOISE * random.normal(size=len(new_X))

model = make_pipeline(PolynomialFeatures(DEGREE), fw.Ridge())
result = fw.sweep(model, {"ridge__alpha": np.geomspace(WEAK, STRONG, 25)}, X, y, cv="loo")
decays = {"Too strong": STRONG, "Right": result.best_params["ridge__alpha"], "Too weak": WEAK}

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(1, 3, figsize=(9, 4), sharey=True)
held_out, lengths = {}, {}
for ax, (name, decay) in zip(axes, decays.items(), strict=True):
    model.set_params(ridge__alpha=decay).fit(X, y)
    held_out[name] = np.mean((model.predict(new_X) - new_y) ** 2)
    lengths[name] = np.linalg.norm(model[-1].coef_)
    ax.plot(new_X, truth(new_X), "--", color="grey", label="True function")
    ax.plot(new_X, model.predict(new_X), label=f"Polynomial of degree {DEGREE}")
    ax.plot(X, y, "ko", label="Training rows")
    figures = f"‖w‖ = {lengths[name]:.3g}, held-out error {held_out[name]:.2f}"
    ax.set(title=f"{name}: λ = {decay:.3g}\n{figures}", xlabel="x", ylim=(y.min() - 1, y.max() + 3.5))
axes[0].set_ylabel("y")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)

if __name__ == "__main__":
    plt.show()
