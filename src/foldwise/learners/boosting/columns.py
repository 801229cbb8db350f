"""A training set's columns as boosting lays them out, and its trees back in the data's own terms."""

import numpy as np

from foldwise.compiled.eights import EIGHT
from foldwise.compiled.vector import aligned, padded
from foldwise.core.arrays import Array, Rows
from foldwise.core.threads import each, slices
from foldwise.learners.boosting.splits import CATEGORY, NUMBER, UNUSED, Binned
from foldwise.learners.boosting.state import Grown
from foldwise.learners.ensembles.bins import Bins
from foldwise.learners.ensembles.ensemble import Ensemble


class Columns:
    """A training set's columns, binned."""

    def __init__(self, X: Array, rows: Rows, most_bins: int, categorical: Array) -> None:
        self.bins = bins = Bins.of(X, rows, most_bins, categorical)
        order, width = np.lexsort((-bins.counts, categorical)), padded(X.shape[1], EIGHT)
        self.at_place = np.append(order, np.zeros(width - len(order), np.intp))
        # A row lies in as few cache lines as it can.
        stride = padded(width, 64) if width > 32 else 2 ** (width - 1).bit_length()
        codes = aligned(len(rows) * stride, np.uint8).reshape(-1, stride)
        by_place = np.empty((len(order), len(rows)), np.uint8)
        bins.encode(X, rows, np.argsort(order), codes)
        each(
            lambda part: np.copyto(by_place[:, part], codes[part, : len(order)].T),
            slices(len(rows), 2**17 // width),
        )
        # With one code throughout, each addition to a spare place would wait for the one before.
        codes[:, len(order) : width] = codes[:, [len(order) // EIGHT * EIGHT % width]]
        kinds, counts = np.full(width, UNUSED), np.zeros(width, np.intp)
        kinds[: len(order)] = np.where(categorical[order], CATEGORY, NUMBER)
        counts[: len(order)] = bins.counts[order]
        missing = np.zeros(width, bool)
        missing[: len(order)] = (by_place.min(axis=1) == 0) & ~categorical[order]
        starts = np.append(0, counts.reshape(-1, EIGHT).max(axis=1).cumsum())
        self.binned = Binned(codes, by_place, kinds, counts, starts, missing.reshape(-1, EIGHT).max(axis=1))

    def ensemble(self, grown: Grown) -> Ensemble:
        """With the data's own columns and values in place of places and codes."""
        count, edges = grown.starts[-1], self.bins.edges
        routes, cuts = grown.routes[:count].copy(), grown.cuts[:count].astype(np.intp)
        routes[:, 2] = columns = self.at_place[routes[:, 2]]
        threshold = np.where(cuts > 0, edges[columns, cuts - 1], -np.inf)
        listing = np.flatnonzero(self.bins.categorical[columns] & (routes[:, 0] != routes[:, 1]))
        lengths = np.zeros(count + 1, np.intp)
        nodes, codes = np.nonzero(np.unpackbits(grown.lefts[listing], axis=1, bitorder="little"))
        threshold[listing] = np.nan
        lengths[listing + 1] = np.bincount(nodes, minlength=len(listing))
        categories = edges[columns[listing[nodes]], codes - 1]
        return Ensemble(
            grown.starts, routes, threshold, lengths.cumsum(), categories, grown.value[:count, None].copy()
        )
