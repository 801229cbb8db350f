"""No free lunch: over all ways to label a cube's corners, every learner is right half of the time."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import foldwise as fw

TRAINING, SEED = 5, 0  # Train on 2 to 7 of the eight corners, and test on the others.

random = np.random.default_rng(SEED)
corners = random.permutation(np.arange(8)[:, None] >> np.arange(3) & 1) - 0.5
labellings = np.arange(256)[:, None] >> np.arange(8) & 1
labellings = labellings[np.ptp(labellings[:, :TRAINING], axis=1) == 1]  # Some learners refuse a single class.
cuts = random.normal(size=(5000, 3)) @ corners.T > random.normal(size=(5000, 1))
is_simple = np.array([(cuts == y).all(axis=1).any() for y in labellings])
learners = {
    "Nearest\nneighbour": fw.KNeighborsClassifier(1),
    "Tree": fw.DecisionTreeClassifier(),
    "Logistic\nregression": fw.LogisticRegression(C=100),
    "Kernel SVM": fw.SVC(C=100),
}


def accuracy(learner, y):
    return learner.fit(corners[:TRAINING], y[:TRAINING]).score(corners[TRAINING:], y[TRAINING:])


scores = np.array([[accuracy(learner, y) for y in labellings] for learner in learners.values()])

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True)
panels = {
    f"All {len(labellings)} labellings": scores,
    f"The {is_simple.sum()} that a plane can cut": scores[:, is_simple],
}
for ax, (name, chosen), colour in zip(axes, panels.items(), ["C0", "C1"], strict=True):
    ax.bar_label(ax.bar(list(learners), chosen.mean(axis=1), 0.6, color=colour), fmt="{:.0%}", padding=2)
    ax.axhline(0.5, color="black", linestyle=":", linewidth=1)
    ax.set(title=name, ylim=(0, 1))
axes[0].set_ylabel("Mean accuracy on unseen corners")
axes[0].yaxis.set_major_formatter("{x:.0%}")

if __name__ == "__main__":
    plt.show()
