"""Models as JSON values and a list of arrays, and back. Only the classes named here can be either."""

import dataclasses
import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from foldwise.core.arrays import Array
from foldwise.core.errors import InputError
from foldwise.core.learner import Learner
from foldwise.core.part import Configured, Part
from foldwise.core.required import require
from foldwise.learners.blend import Blend
from foldwise.learners.ensembles.ensemble import Ensemble
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.learners.logged import LogTarget
from foldwise.learners.trees.tree import Tree
from foldwise.stats.intervals import Estimate
from foldwise.tables.features.bags import EncodedBags, Pooled
from foldwise.tables.features.encoder import Encoder
from foldwise.tables.features.shapes import Bends, NormalScores, TargetOrder
from foldwise.tables.features.word_steps import Words, WordScores
from foldwise.tables.model import Margin, TableModel
from foldwise.tables.models import TableModels
from foldwise.tables.schema import Schema

_RECORDS: list[Any] = [Ensemble, Estimate, Margin, TableModel, TableModels, Tree]
# Of scikit-learn's, only steps whose whole state is documented attributes, which later versions will keep.
_SCALERS = [MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler]
_STEPS = [Bends, Encoder, NormalScores, NystromFeatures, PolynomialFeatures, TargetOrder, *_SCALERS]
_STEPS += [EncodedBags, Pooled, Words, WordScores]
_WRAPPERS = [Blend, LogTarget]
_WIDEST_TERMS = 10**7


def _estimator_named(name: str) -> Any:
    package = import_module("foldwise")
    found = getattr(package, name) if name in package.__all__ else None
    if isinstance(found, type) and issubclass(found, Configured):
        return found
    return next((step for step in (*_STEPS, *_WRAPPERS) if step.__name__ == name), None)


def _part_named(name: str) -> Any:
    found = getattr(import_module("foldwise.recipe"), name, None)
    return found if isinstance(found, type) and issubclass(found, Part) else None


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def encode(value: Any, arrays: list[Array], is_setting: bool = False) -> Any:
    """A JSON value. Arrays are appended to `arrays`, and named by their place in it.

    An estimator that is another's setting is stored unfitted.
    """

    def each_of(values: dict[str, Any], are_settings: bool = False) -> dict[str, Any]:
        return {name: encode(one, arrays, are_settings) for name, one in values.items()}

    kind = type(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return encode(value.item(), arrays)
    if kind is float and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [encode(item, arrays, is_setting) for item in value]
    if kind in (tuple, range, dict):
        items = [list(pair) for pair in value.items()] if kind is dict else list(value)
        return {"type": "dict" if kind is dict else "tuple", "items": encode(items, arrays)}
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"type": "objects", "items": encode(value.tolist(), arrays)}
    if kind is np.ndarray and not value.dtype.hasobject:
        arrays.append(value)
        return {"type": "array", "number": len(arrays) - 1}
    if kind is sparse.csr_array:
        return {
            "type": "sparse",
            "items": encode([value.data, value.indices, value.indptr, *value.shape], arrays),
        }
    if kind is Schema:
        return {"type": "Schema", "schema": value.to_json()}
    if kind is Pipeline:
        return {"type": "Pipeline", "steps": encode([list(step) for step in value.steps], arrays, is_setting)}
    if kind in _RECORDS:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"type": kind.__name__, "fields": each_of(fields)}
    if _part_named(kind.__name__) is kind:
        return {"type": "Part", "name": kind.__name__, "params": each_of(value.get_params(deep=False))}
    if _estimator_named(kind.__name__) is kind:
        blank = {"type": kind.__name__, "params": each_of(value.get_params(deep=False), are_settings=True)}
        if is_setting:
            return blank
        check_is_fitted(value)
        state = {name: one for name, one in vars(value).items() if _is_fitted_attribute(name)}
        return blank | {"state": each_of(state)}
    way_out = (
        "Save its best_estimator_." if hasattr(value, "best_estimator_") else "Use pickle for such models."
    )
    raise InputError(
        f"Cannot save a {kind.__module__}.{kind.__qualname__}: a model file holds foldwise's learners and "
        f"table models, pipelines, scalers and polynomial terms. {way_out}"
    )


def decode(stored: Any, array: Callable[[int], Array], is_setting: bool = False) -> Any:
    """The inverse of `encode`. It checks what it builds, and raises on anything that does not fit."""

    def each_of(values: dict[str, Any], are_settings: bool = False) -> dict[str, Any]:
        return {name: decode(one, array, are_settings) for name, one in values.items()}

    if isinstance(stored, list):
        return [decode(item, array, is_setting) for item in stored]
    if not isinstance(stored, dict):
        return stored
    match stored["type"]:
        case "float":
            return float(stored["value"])
        case "tuple":
            return tuple(decode(stored["items"], array))
        case "dict":
            return dict(decode(stored["items"], array))
        case "objects":
            return np.fromiter(decode(stored["items"], array), object)
        case "array":
            return array(stored["number"])
        case "sparse":
            return _sparse_rows(*decode(stored["items"], array))
        case "Part":
            return _part_named(stored["name"])(**each_of(stored["params"]))
        case "Schema":
            return Schema.from_json(stored["schema"])
        case "Pipeline":
            return Pipeline([(name, step) for name, step in decode(stored["steps"], array, is_setting)])
    for kind in _RECORDS:
        if kind.__name__ == stored["type"]:
            record = kind(**each_of(stored["fields"]))
            getattr(record, "check", lambda: None)()
            return record
    kind = _estimator_named(stored["type"])
    require(kind is not None, f"it holds a {stored['type']!r}, which this version of foldwise does not know")
    blank = kind(**each_of(stored["params"], are_settings=True))
    return blank if is_setting else _restored(blank, each_of(stored["state"]))


def _sparse_rows(cells: Array, columns: Array, starts: Array, height: int, width: int) -> Any:
    """SciPy's products check no bounds."""
    X = sparse.csr_array((cells, columns, starts), shape=(height, width))
    X.check_format(full_check=True)
    in_order = (X.indptr[1:] >= X.indptr[:-1]).all()
    require(X.dtype == np.float64 and in_order and X.has_canonical_format, "a sparse matrix is not one")
    return X


def _restored(estimator: Any, state: dict[str, Any]) -> Any:
    width = state.get("n_features_in_", None if isinstance(estimator, Learner) else 0)
    require(all(map(_is_fitted_attribute, state)) and type(width) is int, "a state is not one")
    if type(estimator) is PolynomialFeatures:
        require(
            0 < state["n_features_in_"] <= _WIDEST_TERMS and np.max(estimator.degree) <= 100, "too many terms"
        )
        estimator.fit(np.zeros((1, state["n_features_in_"])))
        require(
            estimator.n_output_features_ == state["n_output_features_"] <= _WIDEST_TERMS, "the terms differ"
        )
    elif type(estimator) in _SCALERS:
        shapes = {np.shape(value) for value in state.values() if isinstance(value, np.ndarray)}
        require(shapes <= {(state["n_features_in_"],)}, "a scaler is for other columns")
        require(np.all(np.asarray(state.get("scale_")) != 0), "a scaler divides by zero")
    vars(estimator).update(state)
    for check in ("check_parameters", "check_fitted_state"):
        getattr(estimator, check, lambda: None)()
    return estimator
