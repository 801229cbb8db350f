"""The commands for a table with no target."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import foldwise
from foldwise.cli import terminal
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

app = typer.Typer()
Out = Annotated[
    Path, Option(metavar="FILE", help="The file to write: Parquet if it ends so, and otherwise CSV.")
]


@app.command(epilog="Example: foldwise explore customers.csv")
def explore(
    file: File,
    out: Folder = Path("foldwise-explore"),
    drop: Drop = None,
    role: Role = None,
    sheet: Sheet = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Find a table's dimensions, clusters and odd rows, and map it."""
    from foldwise.study.unlabelled.exploration import FILES

    check_folder(out, file, FILES)
    with terminal.busy("Exploring"):
        found = foldwise.explore_table(
            file, drop=drop or (), roles=roles_of(role), sheet=sheet, seed=seed, n_jobs=jobs
        )
        written = found.save(out)
    if as_json:
        print(json.dumps(found.summary(), indent=2))
    else:
        from foldwise.cli.of_explore import show_exploration

        show_exploration(found, file, written)


@app.command(epilog="Example: foldwise impute survey.csv --out filled.csv")
def impute(
    file: File, out: Out, drop: Drop = None, role: Role = None, sheet: Sheet = None, jobs: Jobs = None
) -> None:
    """Fill a table's missing cells, and leave every other cell as it was."""
    keep_safe([file], [out])
    with terminal.busy("Filling"):
        made = foldwise.impute_table(file, drop=drop or (), roles=roles_of(role), sheet=sheet, n_jobs=jobs)
    made.save(out)
    terminal.remark(made.notes)
    filled = ", ".join(f"{count:,} in {name}" for name, count in made.cells.items())
    terminal.say(f"Wrote {out}, with {f'cells filled: {filled}' if filled else 'no cell to fill'}")


@app.command(epilog="Example: foldwise sample customers.csv --rows 1000 --out new.csv")
def sample(
    file: File,
    out: Out,
    rows: Annotated[int | None, Option(metavar="N", min=1, help="By default as many as FILE has.")] = None,
    drop: Drop = None,
    role: Role = None,
    sheet: Sheet = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Draw new rows like a table's. This does not make them anonymous."""
    keep_safe([file], [out])
    with terminal.busy("Drawing rows"):
        made = foldwise.sample_table(
            file, rows, drop=drop or (), roles=roles_of(role), sheet=sheet, seed=seed, n_jobs=jobs
        )
    made.save(out)
    terminal.remark(made.notes)
    terminal.say(f"Wrote {made.frame.height:,} new row{'' if made.frame.height == 1 else 's'} to {out}")
