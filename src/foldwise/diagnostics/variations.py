"""A fitted model's capacity parameters, turned up or down."""

from numbers import Integral, Real
from typing import Any

from foldwise.selection.results.simplicity import CAPACITY

_TURNED = ("degree", "max_depth", "min_samples_leaf", "n_neighbors", "alpha", "C", "gamma")


def variations(model: Any, direction: int) -> list[dict[str, list[Any]]]:
    """A grid that changes one parameter at a time: for more capacity if `direction` is 1, or less if -1."""
    params, grid = model.get_params() if hasattr(model, "get_params") else {}, []
    for name, value in params.items():
        owner, _, short = name.rpartition("__")
        step = params.get(owner, model)
        kernel = getattr(step, "kernel", None)
        if (
            short not in _TURNED
            or (kernel and short == "degree" and kernel != "poly")
            or (kernel == "linear" and short == "gamma")
            or (short == "alpha" and hasattr(step, "l1_ratio") and isinstance(getattr(step, "C", None), Real))
        ):
            continue
        value = getattr(step, "gamma_", value) if short == "gamma" else value
        if values := _turned(short, value, direction * CAPACITY[short] > 0):
            grid.append({name: values})
    return grid


def _turned(name: str, value: Any, upwards: bool) -> list[Any]:
    if name == "max_depth" and value is None:
        return [] if upwards else [2, 4, 6, 10]
    if name == "degree" and isinstance(value, Integral):
        return [int(value) + 1] if upwards else list(range(1, int(value)))
    if name in ("alpha", "C", "gamma") and isinstance(value, Real):
        start = min(max(float(value), 1e-6), 1e6)
        return [
            float(f"{start * factor ** (1 if upwards else -1):.3g}")
            for factor in (4, 20, 100, 1e3, 1e4, 1e6)[: 6 if name == "alpha" or not upwards else 3]
        ]
    if isinstance(value, Integral):
        counts = {max(round(int(value) * factor ** (1 if upwards else -1)), 1) for factor in (1.5, 3, 8, 20)}
        return sorted(counts - {int(value)})
    return []
