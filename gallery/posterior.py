"""The posterior over a line's intercept and slope, narrowing with data."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

SIZES = [2, 15, 200]
INTERCEPT, SLOPE, NOISE, PRIOR_STD, SEED = -0.5, 1.0, 0.5, 1.0, 0

random = np.random.default_rng(SEED)
x = random.uniform(-1, 1, max(SIZES))
y = INTERCEPT + SLOPE * x + NOISE * random.normal(size=len(x))
X = np.column_stack([np.ones(len(x)), x])  # A column of ones puts the intercept in the posterior too.

# BayesianRidge would learn the noise and the prior from the rows. Very firm beliefs about both fix them.
known = {"alpha_1": 1e6, "alpha_2": 1e6 * NOISE**2, "lambda_1": 1e6, "lambda_2": 1e6 * PRIOR_STD**2}
models = [fw.BayesianRidge(fit_intercept=False, **known).fit(X[:rows], y[:rows]) for rows in SIZES]
turn = np.linspace(0, 2 * np.pi, 100)
circle = np.sqrt(-2 * np.log(0.05)) * np.array([np.cos(turn), np.sin(turn)])  # Holds 95% of a Gaussian.

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(2, len(SIZES), figsize=(9, 5.4), sharex="row", sharey="row", squeeze=False)
for (top, bottom), rows, model in zip(axes.T, SIZES, models, strict=True):
    for intercept, slope in random.multivariate_normal(model.coef_, model.sigma_, 20):
        [line] = top.plot([-1, 1], [intercept - slope, intercept + slope], "C0", alpha=0.4, linewidth=1)
    top.plot(x[:rows], y[:rows], "ko", markersize=min(5, 30 / rows**0.5))
    top.set(title=f"{rows} rows", xlabel="x")
    ellipse = model.coef_[:, None] + np.linalg.cholesky(model.sigma_) @ circle
    [region] = bottom.fill(*ellipse, facecolor=("C0", 0.3), edgecolor="C0")
    [cross] = bottom.plot(INTERCEPT, SLOPE, "x", color="C1", markeredgewidth=2, markersize=7)
    bottom.set_xlabel("Intercept")
axes[0, 0].set_ylabel("y")
axes[1, 0].set_ylabel("Slope")
labels = ["A line drawn from the posterior", "95% of the posterior", "True weights"]
figure.legend([line, region, cross], labels, loc="outside lower center", ncols=3)

if __name__ == "__main__":
    plt.show()
