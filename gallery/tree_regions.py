"""A decision tree beside the regions that it makes."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import foldwise as fw

LEAVES, ROWS, NOISE, SEED = 7, 200, 0.1, 0

X, y = make_moons(ROWS, noise=NOISE, random_state=SEED)
model = fw.DecisionTreeClassifier(max_leaf_nodes=LEAVES).fit(X, y)
tree, regions = model.tree_, []

plt.style.use(Path(__file__).with_name("style.mplstyle"))
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.4))


def draw(node, depth, low, high):
    """Draw a node that covers the box from `low` to `high`, and all below it. Return its place."""
    if tree.children_left[node] < 0:
        regions.append((low, high, label := tree.value[node].argmax()))
        name, box = str(len(regions)), {"boxstyle": "circle", "facecolor": f"C{label}", "edgecolor": "white"}
        right.add_patch(plt.Rectangle(low, *(high - low), facecolor=(f"C{label}", 0.15), edgecolor="black"))
        for ax, place in [(left, (len(regions), -depth)), (right, (low[0] + 0.15, high[1] - 0.12))]:
            ax.text(*place, name, color="white", weight="bold", ha="center", va="center", bbox=box)
        return len(regions)
    column, cut = tree.feature[node], tree.threshold[node]
    is_cut = np.arange(2) == column
    yes = draw(tree.children_left[node], depth + 1, low, np.where(is_cut, cut, high))
    no = draw(tree.children_right[node], depth + 1, np.where(is_cut, cut, low), high)
    place, box = (yes + no) / 2, {"boxstyle": "round", "facecolor": "white"}
    left.plot([yes, place, no], [-depth - 1, -depth, -depth - 1], color="grey")
    left.text(place, -depth, f"$x_{column + 1}$ ≤ {cut:.2f}?", ha="center", va="center", bbox=box)
    left.text((place + yes) / 2, -depth - 0.45, "yes  ", ha="right")
    left.text((place + no) / 2, -depth - 0.45, "  no")
    return place


draw(0, 0, X.min(axis=0) - 0.4, X.max(axis=0) + 0.4)
left.set(title="Each question is a cut ...", xmargin=0.12, ymargin=0.1)
left.set_axis_off()
right.plot(*X[y == 0].T, "o", *X[y == 1].T, "^", markersize=3.5)
right.set(title="... and each leaf a region", xlabel="$x_1$", ylabel="$x_2$", xmargin=0, ymargin=0)

if __name__ == "__main__":
    plt.show()
