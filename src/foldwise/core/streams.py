"""What a family is given of rows that are too many to hold: a sample, sums, and passes over the rest."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from foldwise.core.arrays import Rows
    from foldwise.core.family import Blocks, Data


class Stream(NamedTuple):
    data: Data
    """A sample, with some rows of every block."""
    blocks: Blocks
    summaries: Sequence[Any]
    """`Family.summarize` of all the rows of each block."""
    total: Callable[[Sequence[int], Callable[[Data, Rows], Any]], Any]
    """One pass: a function of each chunk and its rows in some blocks, all `added`.

    It runs on other machines.
    """


def added(first: Any, second: Any) -> Any:
    """None is nothing, an error stands, a summary has `joined`, and lists and tuples add item by item."""
    if first is None or second is None:
        return second if first is None else first
    if errors := [one for one in (first, second) if isinstance(one, Exception)]:
        return errors[0]
    if hasattr(first, "joined"):
        return first.joined(second)
    if isinstance(first, list | tuple):
        return [added(*pair) for pair in zip(first, second, strict=True)]
    return first + second
