"""The command line. It has no logic of its own, and imports the library only once a command runs."""

import atexit
import gc
import sys

from foldwise.cli.commands import app
from foldwise.cli.terminal import complain, explaining_compilation
from foldwise.core.errors import InputError, MissingExtraError


def main() -> None:
    # Importing and compiling make millions of objects and little garbage, and all of it goes at the exit.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    try:
        with explaining_compilation():
            app(prog_name="foldwise")
    except (InputError, MissingExtraError) as error:
        complain(str(error))
        sys.exit(2)
