"""Checks on the arrays that users pass, made once at the public boundary.

Plain float arrays take a short cut. Anything else, and every error message that scikit-learn users
know, goes through scikit-learn's own validation.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from foldwise.core.arrays import Array, Floats, Matrix, read_only
from foldwise.core.errors import InputError
from foldwise.core.threads import each, slices

MOST_DENSIFIED_CELLS = 2**28
_CELLS_PER_TASK = 2**19
_FRAME_TYPES = {np.dtype(name) for name in ("float64", "float32", "int64")}


def as_floats(X: Any) -> Matrix:
    """A float32 or float64 array in any order, or a CSR matrix."""
    if hasattr(X, "iloc") and X.ndim == 2 and set(X.dtypes.values) <= _FRAME_TYPES:
        X = X.to_numpy()
    is_plain = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    if not (is_plain and X.ndim == 2 and all(X.shape) and X.dtype in (np.float64, np.float32)):
        X = check_array(
            X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X"
        )
    return X


def as_matrix(X: Any, keep_sparse: bool) -> Matrix:
    """A read-only, row-major float32 or float64 array, or a float64 CSR matrix."""
    if sparse.issparse(X := as_floats(X)):
        return _canonical(X) if keep_sparse else densify(_canonical(X))
    if X.flags.c_contiguous:
        return read_only(X)
    copy = np.empty(X.shape, X.dtype)
    each(lambda rows: np.copyto(copy[rows], X[rows]), slices(len(X), 2**15 // X.shape[1] + 8))
    return read_only(copy)


def _canonical(X: Matrix) -> Matrix:
    if type(X) is sparse.csr_array and X.dtype == np.float64 and X.has_canonical_format:
        return X
    is_canonical = X.has_canonical_format
    X = sparse.csr_array(X, dtype=np.float64, copy=not is_canonical)
    X.has_canonical_format = is_canonical  # Or the cells would be searched again.
    X.sum_duplicates()
    return X


def densify(X: Matrix) -> Array:
    rows, columns = X.shape
    if rows * columns > MOST_DENSIFIED_CELLS:
        raise InputError(
            f"This learner makes sparse input dense, up to {MOST_DENSIFIED_CELLS:,} cells, and X is "
            f"{rows:,} x {columns:,}. Use a linear model, or reduce the columns first (TruncatedSVD)."
        )
    return read_only(X.toarray(order="C"))


def check_finite(X: Matrix, allow_missing: bool = False) -> None:
    cells = X.data if sparse.issparse(X) else X.ravel("K")

    def is_bad(part: slice) -> bool:
        return bool(np.isinf(cells[part]).any() if allow_missing else not np.isfinite(cells[part]).all())

    if any(each(is_bad, slices(len(cells), _CELLS_PER_TASK))):
        assert_all_finite(cells, allow_nan=allow_missing, input_name="X")


def column_names(X: Any) -> Array | None:
    """A frame's column names, if all are strings."""
    names = getattr(X, "column_names", None) or getattr(X, "columns", ())
    names = names.tolist() if hasattr(names, "tolist") else list(names)
    return np.array(names, dtype=object) if names and all(isinstance(n, str) for n in names) else None


def as_target(y: Any, rows: int, learner: Any, several: bool) -> tuple[Array, Array | None]:
    """Float targets and None, or for a classifier the class positions and the classes."""
    if y is None:
        raise InputError(f"{type(learner).__name__} requires y to be passed, but the target y is None.")
    target, classes = as_labels(y) if isinstance(learner, ClassifierMixin) else (as_values(y, several), None)
    if len(target) != rows:
        raise InputError(f"Found input variables with inconsistent numbers of samples: {[rows, len(target)]}")
    return read_only(target), classes


def as_labels(y: Any) -> tuple[Array, Array]:
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU"):
        if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
            raise InputError(
                f"y should be a 1d array, got an array of shape {y.shape} instead. foldwise does not support "
                "several targets here: wrap the classifier in MultiLabelClassifier or MultiOutputClassifier."
            )
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    if y.dtype.kind in "iu" and len(y) and y.min() >= 0 and y.max() <= len(y):
        present = np.bincount(y.astype(np.intp, copy=False)) > 0
        return (present.cumsum() - 1)[y], np.flatnonzero(present).astype(y.dtype)
    classes = np.unique(y)
    return np.searchsorted(classes, y), classes


def as_values(y: Any, several: bool) -> Floats:
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype == np.float64 and np.isfinite(y).all()):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return np.ascontiguousarray(y if several or y.ndim == 1 else column_or_1d(y, warn=True))


def as_label_sets(y: Any) -> Floats:
    """Rows x labels, with 1 where a row has the label."""
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.dtype.kind in "US" or not np.isin(y, (0, 1)).all():
        raise InputError("Several labels are given as a matrix of 0 and 1, with a column for each label.")
    return np.asarray(y, np.float64)


def as_sequences(values: Any) -> Array:
    """A vector of objects, even where all the sequences have one length."""
    sequences = np.fromiter(values, object)
    if strays := [one for one in sequences if not hasattr(one, "__len__")]:
        raise InputError(f"Each target must be a string or a list of tokens. Got {strays[0]!r}.")
    return sequences


def as_weights(weight: Any, rows: int) -> Floats | None:
    if weight is None:
        return None
    if np.isscalar(weight):
        weight = np.full(rows, weight)
    weight = check_array(weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight")
    if weight.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weight.shape}, but there are {rows} rows.")
    if weight.min() < 0:
        raise InputError("Negative values in data passed to sample_weight. Weights must be zero or more.")
    check_some_weight(weight.max())
    return read_only(weight)


def check_some_weight(total: float) -> None:
    if not total > 0:
        raise InputError("Sample weights must contain at least one non-zero number in the training rows.")
