"""The `sedstudy` command."""

import atexit
import errno
import gc
import json
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from sedstudy import __version__, api
from sedstudy.cli import arguments, terminal, views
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

command = app.command(cls=arguments.StrictCommand)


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


def _print(result: Any, view: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, indent=1, allow_nan=False))
    else:
        terminal.show(view(result))


@command
def launch(
    space: arguments.Space,
    data: arguments.Data = None,
    out: Annotated[
        Path | None, typer.Option(help="The study's folder. [default: studies/<space name>]")
    ] = None,
    overrides: arguments.Overrides = None,
    address: arguments.Address = None,
    harmless_edit: Annotated[
        bool,
        typer.Option("--harmless-edit", help="States that edits of the plug-ins change no result."),
    ] = False,
) -> None:
    """Check, search, confirm and report. The same line again resumes or extends."""
    try:
        study = api.launch(
            space, data, out, overrides or (), address, terminal.progress(), harmless_edit
        )
    except (Unfinished, KeyboardInterrupt) as stop:
        reason = str(stop) or "Stopped. Every finished epoch is kept."
        kind = Interrupted if isinstance(stop, Interrupted | KeyboardInterrupt) else Unfinished
        raise kind(f"{reason}\nTo go on: sedstudy {shlex.join(sys.argv[1:])}") from None
    terminal.show(views.outcome(study, api.status(study.folder.path)))


@command
def check(
    space: arguments.Space,
    data: arguments.Data = None,
    overrides: arguments.Overrides = None,
    address: arguments.Address = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Check the space and the data, and summarise them. Nothing trains."""
    _print(
        api.check(space, data, overrides or (), address, terminal.progress()), views.check, as_json
    )


@command
def train(
    space: arguments.Space,
    data: arguments.Data = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. [default: studies/<space name>-train]")
    ] = None,
    overrides: arguments.Overrides = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Train the space's baseline in this process, without Ray or Optuna."""
    _print(
        api.train(space, data, out, overrides or (), terminal.progress()), views.single_run, as_json
    )


@command
def status(
    folder: arguments.Folder,
    as_json: arguments.AsJson = False,
    watch: Annotated[bool, typer.Option("--watch", help="Follows a running study.")] = False,
) -> None:
    """Show progress and the current front."""
    if watch:
        terminal.watch(lambda: api.status(folder), as_json)
    else:
        _print(api.status(folder), views.status, as_json)


@command
def test(
    folder: arguments.Folder, data: arguments.Data = None, as_json: arguments.AsJson = False
) -> None:
    """Freeze the shortlist and score it on the test split."""
    _print(api.test(folder, data, terminal.progress()), views.held_out, as_json)


@command
def report(folder: arguments.Folder) -> None:
    """Rewrite DIR/report from what is on disk."""
    print(api.report(folder, terminal.progress()))


@command
def export(
    folder: arguments.Folder,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write.")],
    trial: Annotated[
        int | None, typer.Option(help="A complete trial. A folder from 'train' needs none.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Takes this confirmation run's weights.")] = None,
) -> None:
    """Write one trial as a self-contained model."""
    print(api.export(folder, trial, out, seed))


@command
def predict(
    model: Annotated[Path, typer.Argument(help="A file from 'export'.")],
    audio: Annotated[list[Path], typer.Argument(help="Files or folders.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="EVENTS.tsv", help="The table of events to write, or - to print it."),
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Writes a score file per clip here.")
    ] = None,
    embeddings: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The clips' arrays, for a model trained on arrays."),
    ] = None,
    allow_plugins: Annotated[
        bool, typer.Option("--allow-plugins", help="Imports the plug-ins that the model names.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replaces output files that exist.")
    ] = False,
) -> None:
    """Detect events in audio of any length."""
    if out is None and scores is None:
        raise InputError("Give --out for the events, --scores for the scores, or both.")
    predicted = api.predict(
        model, audio, out, scores, embeddings, allow_plugins, terminal.progress(), overwrite
    )
    if out != "-":
        print(out or scores)
    if predicted.unreadable:
        raise InputError(
            f"{len(predicted.unreadable)} of the files could not be read, as named above. "
            "The others are written."
        )


@command
def evaluate(
    truth: Annotated[
        Path, typer.Option(help="The true events: a table, or a folder of label files.")
    ],
    durations: Annotated[
        Path,
        typer.Option(help="A table of filename and duration, or the folder of the recordings."),
    ],
    scores: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A score file per clip. Gives every metric.")
    ] = None,
    detections: Annotated[
        Path | None,
        typer.Option(help="A table, a file per recording, or a folder of operating points."),
    ] = None,
    segment: arguments.Segment = 1.0,
    threshold: arguments.Threshold = None,
    annotators: arguments.Annotators = "majority",
    heard: arguments.Heard = None,
    columns: arguments.Columns = None,
    detection_columns: arguments.DetectionColumns = None,
    label: arguments.Label = None,
    official: Annotated[
        bool, typer.Option("--official", help="Compares with psds_eval and sed_eval.")
    ] = False,
    as_json: arguments.AsJson = False,
) -> None:
    """Score any system's output."""
    result = api.evaluate(
        truth,
        durations,
        scores,
        detections,
        segment=segment,
        threshold=threshold,
        annotators=annotators,
        heard=heard,
        columns=arguments.pairs(columns, "--columns"),
        detection_columns=arguments.pairs(detection_columns, "--detection-columns"),
        label=label,
        official=official,
    )
    for note in result.notes:
        terminal.note(note)
    _print(result.to_json(), views.evaluation, as_json)
    if any(opinion["status"] == "fault" for opinion in result.official or ()):
        raise Unfinished(
            "FAULT: the official tools differ, and no rule explains it. "
            "Please report this with the input."
        )


@command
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
