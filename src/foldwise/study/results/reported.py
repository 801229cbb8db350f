"""What the results of `fit` and `explore` share: where they came from, and their files."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from foldwise.core.files import replacing
from foldwise.core.fitting import parameters_of
from foldwise.core.threads import until
from foldwise.plotting.images import Plotted
from foldwise.report.page import Page, html_of
from foldwise.report.summary import json_of
from foldwise.store.archive import save
from foldwise.study.clock import Clock

FILES = ("model.fw", "summary.json", "report.html")


def file_name(source: Any) -> str | None:
    """Without its folders, which a report's readers need not learn."""
    return Path(source).name if isinstance(source, str | os.PathLike) else None


def stated(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a call that can change its result and are not at their defaults."""
    parameters = list(parameters_of(function).values())[1:]
    return {
        one.name: arguments[one.name]
        for one in parameters
        if one.name not in ("n_jobs", "progress", "executor")
        and arguments[one.name] not in (one.default, [], {})
    }


class Reported(Plotted):
    is_readable = True

    def page(self) -> Page:
        raise NotImplementedError

    def save_report(self, path: str | os.PathLike[str], budget: float | None = None) -> None:
        """One HTML file that opens offline.

        Figures that a `budget` in seconds leaves no time for are left out.
        """
        with until(Clock(budget).end):
            page = html_of(self.page())
        with replacing(Path(path)) as draft:
            draft.write_text(page, encoding="utf-8")


class Delivery(Reported):
    """A result that has a `model`."""

    def summary(self) -> dict[str, Any]:
        raise NotImplementedError

    def save(self, folder: str | os.PathLike[str], budget: float | None = None) -> list[Path]:
        """Write `model.fw` and `summary.json`, both or neither, and then the report as `save_report` does."""
        model, summary, report = paths = [Path(folder, name) for name in FILES]
        with replacing(summary) as draft:
            draft.write_text(json_of(self.summary()) + "\n", encoding="utf-8")
            save(self.model, model)  # type: ignore[attr-defined]
        report.unlink(missing_ok=True)  # An earlier model's report must not outlive a failure of this one.
        self.save_report(report, budget)
        return paths
