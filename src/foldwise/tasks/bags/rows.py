"""Check a list of bags, and lay their rows end to end."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import slices
from foldwise.core.validation import as_matrix, column_names
from foldwise.tasks.examples import is_list

_CELLS_PER_TASK = 2**19
_FORM = "X must be a list of bags, each a 2-D array of rows"
_WAY_OUT = "To cut a table into bags, use [X[ids == one] for one in np.unique(ids)]."


class Bags(NamedTuple):
    """The rows of all bags, one bag after another."""

    X: Floats
    sizes: Rows
    names: Array | None


def as_bags(X: Any) -> Bags:
    if len(getattr(X, "shape", ())) == 2 or not is_list(X):
        raise InputError(f"{_FORM}. {_WAY_OUT}")
    if not (given := list(X)):
        raise InputError("X has no bags.")
    bags, names = [], column_names(given[0])
    for number, bag in enumerate(given):
        bags.append(_checked(bag, number))
        if (width := bags[-1].shape[1]) != bags[0].shape[1]:
            raise InputError(
                f"Bag {number} has {width} columns, and bag 0 has {bags[0].shape[1]}. They must match."
            )
        if names_differ(names, column_names(bag)):
            raise InputError(f"Bag {number} must have the columns of bag 0, in the same order.")
    rows = np.concatenate(bags, dtype=np.float64)
    sizes = np.array([len(bag) for bag in bags])
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(
            f"Bag {np.searchsorted(sizes.cumsum(), row, 'right')} holds NaN or infinity in column {column}. "
            "Fill it in, or leave the row out."
        )
    return Bags(rows, sizes, names)


def _checked(bag: Any, number: int) -> Array:
    try:
        shape = bag.shape if hasattr(bag, "shape") else np.shape(bag)
        if len(shape) == 2 and shape[0]:
            return np.asarray(as_matrix(bag, keep_sparse=False))
    except (ValueError, TypeError) as error:
        raise InputError(f"Bag {number} is not a table of numbers. {error}") from error
    if shape[:1] == (0,):
        raise InputError(f"Bag {number} is empty. Leave it out: a bag needs at least one row.")
    raise InputError(f"{_FORM}, but bag {number} has the shape {shape}. {_WAY_OUT}")


def names_differ(names: Array | None, others: Array | None) -> bool:
    return not (names is None or others is None or np.array_equal(names, others))


def starts_of(sizes: Rows) -> Rows:
    return np.asarray(sizes.cumsum() - sizes)


def batches(sizes: Rows, width: int) -> list[tuple[slice, slice]]:
    """Runs of whole bags, and their rows, that about fill the cache at `width` cells a row."""
    edges = np.append(0, sizes.cumsum())
    firsts = [part.start for part in slices(edges[-1], _CELLS_PER_TASK // width)]
    cuts = np.unique(np.searchsorted(edges, [*firsts, edges[-1]]))
    return [(slice(a, b), slice(edges[a], edges[b])) for a, b in pairwise(cuts)]
