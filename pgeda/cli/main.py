"""The command line. Each command imports what it needs when it runs, so that help and errors are instant."""

import os
import sys
import warnings

import typer

from pgeda.cli import models, solve, studies
from pgeda.models.errors import InputError

app = typer.Typer(
    help="Estimation-of-distribution algorithms whose search distributions are pgmpy models.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    solve.solve,
    models.verify,
    models.compare,
    models.learn,
    models.sample,
    studies.study,
    studies.reproduce,
):
    app.command()(command)


def _fail(message: object) -> int:
    print("pgeda: error:", *str(message).split(), file=sys.stderr)
    return 2


def run(arguments: list[str]) -> int:
    """The exit status of a command. Bad input gives one line and 2."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"pgeda: warning: {message}", file=sys.stderr)  # type: ignore[assignment]
            return app(arguments or ["--help"], "pgeda", standalone_mode=False) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        return _fail("this needs more memory than there is")
    except Exception as error:
        if hasattr(error, "format_message"):  # A mistake in the arguments.
            return _fail(error.format_message())
        if isinstance(error, InputError):
            return _fail(error)
        raise


def main() -> None:
    sys.exit(run(sys.argv[1:]))
