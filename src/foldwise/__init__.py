"""Which model, how well it will do on new data, and what to change.

Names are imported when first used, so that the command line starts without scikit-learn or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldwise.core.version import __version__ as __version__

_HOMES = {
    "core.errors": ["InputError"],
    "learners.constant": ["ConstantClassifier", "ConstantRegressor"],
    "learners.linear.estimators": ["LinearRegression", "Ridge"],
    "learners.neighbours.estimators": ["KNeighborsClassifier", "KNeighborsRegressor"],
    "learners.trees.estimators": ["DecisionTreeClassifier", "DecisionTreeRegressor"],
    "selection.folds": ["Folds", "TimeFolds"],
    "selection.result": ["SweepResult"],
    "selection.search": ["GridSearchCV", "cross_val_score"],
    "selection.sweeping": ["plan", "sweep"],
    "store.archive": ["load", "save"],
    "study.fitting": ["fit_table"],
    "study.result": ["Study"],
    "tables.model": ["TableModel"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return import_module("foldwise.testing")
        if name not in _HOME_OF:
            raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"foldwise.{_HOME_OF[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
