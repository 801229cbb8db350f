"""The command line. It has no logic of its own, and imports the library only once a command runs."""

import sys

from foldwise.cli.commands import app
from foldwise.cli.terminal import complain
from foldwise.core.errors import InputError, MissingExtraError


def main() -> None:
    try:
        app(prog_name="foldwise")
    except (InputError, MissingExtraError) as error:
        complain(str(error))
        sys.exit(2)
