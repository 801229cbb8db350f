"""A budget in seconds, and its shares."""

import math
import time

_SECONDS_PER_CELL, _FEWEST_ROWS = 2e-6, 5000


class Clock:
    """It starts now. A budget of None is no limit."""

    def __init__(self, budget: float | None) -> None:
        self.end = math.inf if budget is None else time.monotonic() + budget

    def after(self, share: float) -> float:
        """The time at which a share of what is left will have gone."""
        now = time.monotonic()
        return now + share * (self.end - now)

    def part(self, share: float) -> Clock:
        return Clock(share * (self.end - time.monotonic()))

    def most_rows(self, cells_per_row: int) -> float:
        """How many there is time to learn something from."""
        rows = (self.end - time.monotonic()) / (_SECONDS_PER_CELL * (cells_per_row + 10))
        return rows if rows == math.inf else max(int(rows), _FEWEST_ROWS)
