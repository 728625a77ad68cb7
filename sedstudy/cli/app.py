"""The `sedstudy` command."""

import atexit
import errno
import gc
import signal
import sys
from typing import Annotated

import typer

from sedstudy import __version__, api
from sedstudy.cli import (
    arguments,
    model_commands,
    scoring_commands,
    study_commands,
    terminal,
    views,
)
from sedstudy.errors import InputError, Interrupted, Unfinished

_BAD_PATH_ERRORS = (
    errno.ENOENT,
    errno.EEXIST,
    errno.EACCES,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.ENAMETOOLONG,
    errno.EROFS,
)

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    rich_markup_mode=None,
)

for _command in (
    study_commands.init,
    study_commands.spaces,
    study_commands.launch,
    study_commands.check,
    study_commands.train,
    study_commands.status,
    study_commands.ablate,
    study_commands.test,
    study_commands.report,
    model_commands.export,
    model_commands.predict,
    scoring_commands.evaluate,
    scoring_commands.compare,
):
    app.command(cls=arguments.StrictCommand)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"sedstudy {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Hyperparameter studies for sound event detection. Try: sedstudy launch --space demo.yaml"""


@app.command(cls=arguments.StrictCommand)
def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Empties it. Do this while no study runs.")
    ] = False,
) -> None:
    """Show the size of the feature cache, or clear it."""
    if clear:
        api.clear_cache()
    terminal.show(views.cache(api.cache_size()))


def main() -> None:
    """Runs the command line, and turns each kind of error into its message and exit code."""
    # Imports and label tables make millions of objects that all stay. Looking for cycles among
    # them, again and again and once more at exit, is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="sedstudy")
    except InputError as error:
        terminal.note(f"Error: {error}")
        sys.exit(2)
    except Unfinished as error:
        terminal.note(str(error))
        sys.exit(130 if isinstance(error, Interrupted) else 1)
    except OSError as error:
        terminal.note(f"Error: {_describe(error)}")
        sys.exit(2 if error.errno in _BAD_PATH_ERRORS else 1)


def _describe(error: OSError) -> str:
    message = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        message += (
            " Free some space, or move the cache with SEDSTUDY_CACHE, and run the same line "
            "again. Nothing finished is lost."
        )
    return message
