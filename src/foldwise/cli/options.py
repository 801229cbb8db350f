"""The options that several commands share, and the checks on them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from foldwise.core.errors import InputError

File = Annotated[
    Path, Argument(metavar="FILE", help="A table: CSV, TSV, Excel, Parquet, JSON lines or ARFF.")
]
Folder = Annotated[Path, Option(metavar="DIR", help="Where to write the results.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON, and nothing else.")]
Drop = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")]
Role = Annotated[
    list[str] | None,
    Option(metavar="COL=ROLE", help="Read a column as a number, category, date, text or id. Repeatable."),
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="Of whatever is drawn at random.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads. By default one for each core.")]


def roles_of(given: list[str] | None) -> dict[str, str]:
    if unclear := [one for one in given or [] if "=" not in one]:
        raise InputError(f"--role takes COL=ROLE, such as zip=category. Got {unclear[0]!r}.")
    return dict(one.rpartition("=")[::2] for one in given or [])


def keep_safe(inputs: list[Path], outputs: list[Path]) -> None:
    for given in inputs:
        if given.exists() and any(path.exists() and path.samefile(given) for path in outputs):
            raise InputError(f"The output would overwrite {given}. Choose another --out.")
        if any(path.suffix == ".parquet" and given.resolve() in path.resolve().parents for path in outputs):
            raise InputError(f"The output would become part of the table in {given}. Choose another --out.")


def check_folder(out: Path, file: Path, names: tuple[str, ...]) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out names a folder, but {out} is a file.")
    keep_safe([file], [out / name for name in names])
