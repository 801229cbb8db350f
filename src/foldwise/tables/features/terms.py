"""Free text as a sparse matrix of which words, pairs of words and runs of letters each cell holds.

Columns are hashes, so nothing is learned here: a cell gives the same row alone as in any table.
"""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils import murmurhash3_32

from foldwise.core.arrays import Matrix
from foldwise.tables.values.words import words_of

BLOCK = 2**20
"""The width of each of a column's parts."""
_MIXER = 0x9E3779B1


def hashed(cells: pl.Series, parts: tuple[str, ...]) -> list[Matrix]:
    """For each part, (rows, BLOCK) of zeros and ones. Each distinct word is hashed and spelt once."""
    lists = words_of(cells)
    rows = np.repeat(np.arange(len(lists)), lists.list.len().to_numpy())
    words = lists.explode().drop_nulls()
    vocabulary = words.unique(maintain_order=True).to_list()
    codes = words.cast(pl.Enum(vocabulary)).to_physical().to_numpy()
    keys = np.array([murmurhash3_32(word, positive=True) for word in vocabulary], np.uint64)[codes]
    paired = rows[1:] == rows[:-1]
    pairs = (keys[:-1] * np.uint64(_MIXER) + keys[1:])[paired] >> np.uint64(7)
    blocks = [_marks(np.r_[rows, rows[1:][paired]], np.r_[keys, pairs] % BLOCK, (len(lists), BLOCK))]
    if "letters" in parts:
        speller = HashingVectorizer(
            analyzer="char_wb", ngram_range=(3, 5), n_features=BLOCK, alternate_sign=False, norm=None
        )
        spelt = speller.transform([*vocabulary, ""])
        blocks.append(sparse.csr_array(_marks(rows, codes, (len(lists), spelt.shape[0])) @ spelt).sign())
    return blocks


def _marks(rows: Any, columns: Any, shape: tuple[int, int]) -> Matrix:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns.astype(np.intp))), shape=shape).sign()
