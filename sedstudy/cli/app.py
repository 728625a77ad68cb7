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
from sedstudy.cli import terminal, views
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

Space = Annotated[
    str,
    typer.Option(
        "--space", metavar="FILE", help="A space file, or the name of one that ships with sedstudy."
    ),
]
Data = Annotated[
    Path | None,
    typer.Option("--data", help="A dataset file, a folder that holds one, or a DESED root."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Overrides a key of the space file."),
]
Address = Annotated[
    str | None,
    typer.Option("--address", metavar="HOST:PORT", help="A running Ray cluster's head, or 'auto'."),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Prints one JSON object.")]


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
    """Pruned, Pareto hyperparameter studies for sound event detection. Try: sedstudy launch --space demo.yaml"""


def _print(result: Any, view: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, indent=1, allow_nan=False))
    else:
        terminal.show(view(result))


@app.command()
def launch(
    space: Space,
    data: Data = None,
    out: Annotated[
        Path | None, typer.Option(help="The study's folder. [default: studies/<space name>]")
    ] = None,
    overrides: Overrides = None,
    address: Address = None,
) -> None:
    """Check, search, confirm and report. The same line again resumes or extends."""
    try:
        study = api.launch(space, data, out, overrides or (), address, terminal.progress())
    except (Unfinished, KeyboardInterrupt) as stop:
        reason = str(stop) or "Stopped. Every finished epoch is kept."
        kind = Interrupted if isinstance(stop, Interrupted | KeyboardInterrupt) else Unfinished
        raise kind(f"{reason}\nTo go on: sedstudy {shlex.join(sys.argv[1:])}") from None
    terminal.show(views.outcome(study, api.status(study.folder.path)))


@app.command()
def check(
    space: Space,
    data: Data = None,
    overrides: Overrides = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Check the space and the data, and summarise them. Nothing trains."""
    _print(
        api.check(space, data, overrides or (), address, terminal.progress()), views.check, as_json
    )


@app.command()
def train(
    space: Space,
    data: Data = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. [default: studies/<space name>-train]")
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Train the space's baseline in this process, without Ray or Optuna."""
    _print(
        api.train(space, data, out, overrides or (), terminal.progress()), views.single_run, as_json
    )


@app.command()
def status(
    folder: Folder,
    as_json: AsJson = False,
    watch: Annotated[bool, typer.Option("--watch", help="Follows a running study.")] = False,
) -> None:
    """Show progress and the current front."""
    if watch:
        terminal.watch(lambda: api.status(folder), as_json)
    else:
        _print(api.status(folder), views.status, as_json)


@app.command()
def test(folder: Folder, data: Data = None, as_json: AsJson = False) -> None:
    """Freeze the shortlist and score it on the test split."""
    _print(api.test(folder, data, terminal.progress()), views.held_out, as_json)


@app.command()
def report(folder: Folder) -> None:
    """Rewrite DIR/report from what is on disk."""
    print(api.report(folder, terminal.progress()))


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write.")],
    trial: Annotated[
        int | None, typer.Option(help="A complete trial. A folder from 'train' needs none.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Takes this confirmation run's weights.")] = None,
) -> None:
    """Write one trial as a self-contained model."""
    print(api.export(folder, trial, out, seed))


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A file from 'export'.")],
    audio: Annotated[list[Path], typer.Argument(help="Files or folders.")],
    out: Annotated[Path, typer.Option(metavar="EVENTS.tsv", help="The table of events to write.")],
    scores: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also writes a score file per clip here.")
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
    predicted = api.predict(
        model, audio, out, scores, embeddings, allow_plugins, terminal.progress(), overwrite
    )
    print(out)
    if predicted.unreadable:
        raise InputError(
            f"{len(predicted.unreadable)} of the files could not be read, as named above. The others are written."
        )


@app.command()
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
        typer.Option(help="A table gives F1s and error rates; a folder of them gives PSDS."),
    ] = None,
    segment: Annotated[float, typer.Option(help="Seconds per segment.")] = 1.0,
    threshold: Annotated[
        float | None, typer.Option(help="Turns scores into detections for the F1s. [default: 0.5]")
    ] = None,
    annotators: Annotated[
        str, typer.Option(metavar="majority|each", help="What a truth with annotators means.")
    ] = "majority",
    official: Annotated[
        bool, typer.Option("--official", help="Compares with psds_eval and sed_eval.")
    ] = False,
    as_json: AsJson = False,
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
        official=official,
    )
    for note in result.notes:
        terminal.note(note)
    _print(result.to_json(), views.evaluation, as_json)
    if any(opinion["status"] == "fault" for opinion in result.official or ()):
        raise Unfinished(
            "FAULT: the official tools differ, and no rule explains it. Please report this with the input."
        )


@app.command()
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
    # Imports and label tables make millions of objects that all stay. Looking for cycles among them, again and again
    # and once more at exit, is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="sedstudy")
    except (InputError, Unfinished) as error:
        terminal.note(f"{'Error: ' * isinstance(error, InputError)}{error}")
        sys.exit(
            2 if isinstance(error, InputError) else 130 if isinstance(error, Interrupted) else 1
        )
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = (
            " Free some space, or move the cache with SEDSTUDY_CACHE, and run the same line again. "
            "Nothing finished is lost."
            if full
            else ""
        )
        terminal.note(
            f"Error: {error.filename}: {error.strerror}.{advice}"
            if error.filename
            else f"Error: {error}.{advice}"
        )
        sys.exit(2 if error.errno in _BAD_PATH_ERRORS else 1)
