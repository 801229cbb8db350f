"""A fitted line beside its loss curve."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

ROWS, SLOPE, NOISE, SEED = 20, 1.5, 0.3, 0
GUESSES = [0.5, 2.8]  # Other slopes to compare.

random = np.random.default_rng(SEED)
x = random.uniform(-1, 1, ROWS)
y = SLOPE * x + NOISE * random.normal(size=ROWS)
fitted = fw.LinearRegression(fit_intercept=False).fit(x[:, None], y).coef_[0]


def loss(slope):
    return np.mean((y - slope * x) ** 2)


slopes = np.linspace(min(fitted, *GUESSES) - 0.4, max(fitted, *GUESSES) + 0.4, 200)
losses = [loss(slope) for slope in slopes]

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8))
left.vlines(x, y, fitted * x, color="grey", linewidth=1)
left.plot(x, y, "ko", zorder=3)
right.plot(slopes, losses, "k")
for at, slope in enumerate([fitted, *GUESSES]):
    label = f"{'Guess' if at else 'Fitted'}: w = {slope:.2f}"
    left.plot([-1, 1], [-slope, slope], ["-", "--", ":"][at % 3], color=f"C{at}", label=label)
    right.plot(slope, loss(slope), "os^"[at % 3], color=f"C{at}", markersize=10, label=label)
left.set(title="Each slope w gives a line y = wx ...", xlabel="x", ylabel="y", xticks=[-1, 0, 1])
right.set(title="... and a loss", xlabel="Slope w", ylabel="Mean squared error", ylim=(0, None))
left.legend()
right.legend(loc="upper center")

if __name__ == "__main__":
    plt.show()
