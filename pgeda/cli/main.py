"""The command line. Each command imports what it needs when it runs, so that help and errors are instant."""

import gc
import os
import sys
import threading
import warnings
from typing import Annotated

import typer

from pgeda import __version__
from pgeda._core.errors import InputError
from pgeda.cli import compare, learn, predict, query, sample, score, solve, studies, suggest, verify
from pgeda.cli.processes import INTERRUPTED, STDERR, STDOUT, TERMINATED, stopping_on_sigterm

_BAD_INPUT = 2  # The usual exit status for a mistake in the arguments.
_COLLECTIONS_PER_FULL_ONE = 100  # With Python's 10, all that imports and compiling make is scanned again and again.

app = typer.Typer(
    help="Estimation-of-distribution algorithms whose search distributions are pgmpy models.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    solve.solve,
    suggest.suggest,
    verify.verify,
    compare.compare,
    learn.learn,
    query.query,
    predict.predict,
    score.score,
    sample.sample,
    studies.study,
    studies.reproduce,
):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"pgeda {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """The options before the command."""


def _fail(message: object) -> int:
    from pgeda.models.complaints import for_the_shell

    print(f"pgeda: error: {for_the_shell(str(message))}", file=sys.stderr)
    return _BAD_INPUT


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"pgeda: warning: {message}", file=sys.stderr)


def _status(arguments: list[str]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = app(arguments or ["--help"], "pgeda", standalone_mode=False)
        sys.stdout.flush()  # A full disk may show only now.
        return status or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return 0
    except InputError as error:
        return _fail(error)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        return _fail("this needs more memory than there is")
    except Exception as error:
        if hasattr(error, "format_message"):  # A mistake in the arguments.
            return _fail(error.format_message())
        raise


def run(arguments: list[str]) -> int:
    """The exit status of a command. Bad input gives a line per problem and 2, Ctrl-C 130, and SIGTERM 143."""
    terminated = threading.Event()
    with stopping_on_sigterm(terminated.set):
        status = _status(arguments)
    return TERMINATED if terminated.is_set() else status


def _skip_last_collections() -> None:
    """Collecting numba's objects at exit takes up to a second. After users' code it is needed, to flush their files."""
    user_code = sys.modules.get("pgeda.io.user_code")
    if user_code is None or not user_code.LATEST_LOADS:
        gc.freeze()


def main() -> None:
    youngest, middle, _ = gc.get_threshold()
    gc.set_threshold(youngest, middle, _COLLECTIONS_PER_FULL_ONE)
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # The pipe is closed or the disk is full. Python would complain of it again as it ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), STDOUT)
    else:  # The buffers of an objective's C code, and its exit handlers, write only as the process ends.
        os.dup2(STDERR, STDOUT)
    _skip_last_collections()
    sys.exit(status)
