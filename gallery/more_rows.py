"""Error and the best capacity against the number of rows, with the Bayes error."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw

SIZES = [15, 30, 60, 150, 400, 1200, 4000]
NOISE, FIXED_DEGREE, SEED = 0.4, 2, 0

random = np.random.default_rng(SEED)
X = random.uniform(-1, 1, (round(1.2 * max(SIZES)), 1))
y = 2 * X[:, 0] + 1.5 * np.exp(-8 * (X[:, 0] - 0.2) ** 2) + NOISE * random.normal(size=len(X))
bayes_error = NOISE**2  # What the true function itself would score.

polynomial = make_pipeline(PolynomialFeatures(), fw.LinearRegression())
name, options = "polynomialfeatures__degree", {"sizes": SIZES, "metric": "mse", "cv": 20}
chosen = fw.learning_curve(polynomial, {name: range(1, 16)}, X, y, **options)
fixed = fw.learning_curve(polynomial, {name: [FIXED_DEGREE]}, X, y, **options)
best_degrees = [params[name] for params in chosen.best_params]

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), width_ratios=(3, 2))
chosen.plot(left)
left.plot(fixed.sizes, fixed.held_out, "^-", color="C2", label=f"Held out, at degree {FIXED_DEGREE}")
left.axhline(bayes_error, color="black", linestyle=":", label="Bayes error")
left.set(title="Error falls to the Bayes error", ylabel="Mean squared error", ylim=(0, None))
left.grid(False)
left.legend(loc="lower center", ncols=2)
right.semilogx(chosen.sizes, best_degrees, "o-")
right.set(title="The best capacity grows", xlabel="Training rows", ylabel="Best degree", ylim=(0, None))
right.xaxis.set_major_formatter("{x:g}")
right.locator_params(axis="y", integer=True)

if __name__ == "__main__":
    plt.show()
