"""Libraries that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from foldwise.core.errors import MissingExtraError


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Round the imports that an extra provides, so that a missing one is told by the extra's name."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from foldwise's extra {name!r}. "
            f"In foldwise's folder, run: pip install '.[{name}]'",
            name=error.name,
        ) from error
