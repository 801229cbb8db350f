"""A progress bar on standard error, which appears only once the work has lasted long enough to need one."""

import os
import sys
import threading
from typing import Any, Self

COMPILING = "foldwise.compiling"
"""The logger that is told of each kernel that has to be compiled."""
_PATIENCE = 0.5


class Progress:
    """`show=None` draws it only on a terminal."""

    def __init__(self, show: bool | None, label: str = "Fitting") -> None:
        self.label = label
        self.total = self.done = 0
        self._show = sys.stderr is not None and sys.stderr.isatty() if show is None else show
        self._lock, self._finished = threading.Lock(), threading.Event()
        self._drawer = threading.Thread(target=self._draw, daemon=True) if self._show else None

    def advance(self, count: int) -> None:
        with self._lock:
            self.done += count

    def __enter__(self) -> Self:
        if self._drawer:
            self._drawer.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._finished.set()
        if self._drawer:
            self._drawer.join()

    def _draw(self) -> None:
        if self._finished.wait(_PATIENCE):
            return
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True, color_system=None if os.environ.get("NO_COLOR") else "auto")
        columns = (
            self.label,
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn() if self.total else progress.TimeElapsedColumn(),
        )
        options = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
        with progress.Progress(*columns, console=console, transient=console.is_terminal, **options) as bar:  # type: ignore[arg-type]
            task, finished = bar.add_task(""), False
            while not finished:
                finished = self._finished.wait(0.1)
                bar.update(task, total=self.total or None, completed=self.done, refresh=True)
