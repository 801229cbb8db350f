"""The commands and their options."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import foldwise
from foldwise.cli import terminal, unlabelled
from foldwise.cli.options import (
    Drop,
    File,
    Folder,
    Jobs,
    Json,
    Role,
    Seed,
    Sheet,
    check_folder,
    keep_safe,
    roles_of,
)
from foldwise.core.errors import InputError

if TYPE_CHECKING:
    from foldwise.study.results.studies import Studies
    from foldwise.study.results.study import Study
    from foldwise.tables.model import TableModel
    from foldwise.tables.models import TableModels

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(unlabelled.app)

Model = Annotated[Path, Argument(metavar="MODEL", help="A model.fw that fit wrote, or its folder.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"foldwise {foldwise.__version__}")
        raise typer.Exit


@app.callback()
def _foldwise(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which model to use for a table, how well it will do on new data, and what to change."""


@app.command(epilog="Example: foldwise demo")
def demo(out: Folder = Path("foldwise-demo")) -> None:
    """Fit a real table: how far diabetes progressed in 442 patients."""
    from foldwise.cli.ahead import compiling_ahead
    from foldwise.study.demo import TARGET, write_demo_table

    table = write_demo_table(out)
    with compiling_ahead(None):
        study = foldwise.fit_table(table, TARGET)
    _deliver(study, table, out, as_json=False)


@app.command(epilog="Example: foldwise fit houses.csv --target price")
def fit(
    file: File,
    target: Annotated[list[str], Option(metavar="COL", help="The column to predict. Repeatable.")],
    out: Folder = Path("foldwise-out"),
    task: Annotated[
        Literal["regression", "classification"] | None, Option(help="By default the target decides.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="By default rmse, or log_loss for classes.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL|none", help="Rows with the same value share a fold.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL|none", help="Train on the past, test on the future.")
    ] = None,
    bag: Annotated[
        str | None, Option(metavar="COL", help="Rows with the same value are one example, with one target.")
    ] = None,
    drop: Drop = None,
    role: Role = None,
    sheet: Sheet = None,
    effort: Annotated[
        Literal["quick", "standard", "thorough"], Option(help="A fixed amount of work, so a run repeats.")
    ] = "standard",
    budget: Annotated[
        float | None, Option(metavar="SECONDS", help="Finish within this time, with less work if need be.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run the fits on, as tcp://host:8786.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Choose a model for one column of a table, and say how well it will do."""
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"--budget takes a number of seconds above zero. Got {budget:g}.")
    end, fit_table = monotonic() + 0.95 * (budget or math.inf) - 0.7, foldwise.fit_table
    from foldwise.cli.ahead import compiling_ahead
    from foldwise.study.results.reported import FILES

    check_folder(out, file, FILES)
    with compiling_ahead(jobs):
        study = fit_table(
            file,
            target,
            task=task,
            metric=metric,
            group=group,
            time=time,
            bag=bag,
            drop=drop or (),
            roles=roles_of(role),
            sheet=sheet,
            effort=effort,
            # Loading the libraries and writing the report take some of it.
            budget=budget and round(max(end - monotonic() - min(budget / 6, 3), 0.01), 2),
            seed=seed,
            n_jobs=jobs,
            executor=cluster,
        )
    _deliver(study, file, out, as_json, budget and max(end - monotonic(), 1e-9))


@app.command(epilog="Example: foldwise predict foldwise-out/model.fw new.csv --out predictions.csv")
def predict(
    model: Model,
    file: File,
    out: Annotated[
        Path, Option(metavar="FILE", help="The CSV file to write, with a row for each of FILE's.")
    ],
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column into the output. Repeatable.")
    ] = None,
    sheet: Sheet = None,
) -> None:
    """Predict each row of a table with a saved model."""
    from foldwise.tables.predicting import predict_file

    keep_safe([file, _model_path(model)], [out])
    fitted = _table_model(model)
    with terminal.busy("Predicting"):
        count, notes = predict_file(fitted, file, out, keep or (), sheet)
    terminal.remark(notes)
    terminal.say(f"Wrote {count:,} prediction{'' if count == 1 else 's'} to {out}")


@app.command(epilog="Example: foldwise evaluate foldwise-out/model.fw test.csv")
def evaluate(model: Model, file: File, sheet: Sheet = None, as_json: Json = False) -> None:
    """Score a saved model on a table that has the target, beside what fit promised."""
    from foldwise.cli.of_evaluate import show_evaluations
    from foldwise.report.summary import json_of

    fitted = _table_model(model)
    found = fitted.evaluate(fitted.read(file, sheet))
    if as_json:
        print(json_of(asdict(found)))
    else:
        show_evaluations(found, file)


def _model_path(path: Path) -> Path:
    return path / "model.fw" if path.is_dir() else path


def _table_model(path: Path) -> TableModel | TableModels:
    from foldwise.tables.model import TableModel
    from foldwise.tables.models import TableModels

    model = foldwise.load(_model_path(path))
    if not isinstance(model, TableModel | TableModels):
        raise InputError(f"{path} holds a {type(model).__name__}, which takes arrays. Use it from Python.")
    return model


def _deliver(
    study: Study | Studies, file: Path, out: Path, as_json: bool, budget: float | None = None
) -> None:
    from foldwise.cli import of_fit

    with terminal.busy("Drawing the report"):
        written = study.save(out, budget)
    if as_json:
        print(json.dumps(study.summary(), indent=2))
    elif isinstance(study, foldwise.Studies):
        of_fit.show_studies(study, file, written)
    else:
        of_fit.show_study(study, file, written)
