"""An object whose constructor's arguments are its settings, so that a grid can set them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from sklearn.base import BaseEstimator

from foldwise.core.rules import Rule


class Configured(BaseEstimator):  # type: ignore[misc]
    rules: ClassVar[Mapping[str, Rule]] = {}
    """One for each parameter."""

    if TYPE_CHECKING:

        def __getattr__(self, parameter: str) -> Any: ...

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's arguments as they are, as scikit-learn asks."""
        self.__dict__.update({name: arguments[name] for name in self.rules})

    def _forget(self) -> None:
        """Drop what an earlier `fit` learned."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def check_parameters(self) -> None:
        for name, rule in self.rules.items():
            rule.check(type(self).__name__, name, value := getattr(self, name))
            if isinstance(value, Part):
                value.check_parameters()


class Part(Configured):
    """A setting with settings of its own, such as a loss. It is never fitted."""
