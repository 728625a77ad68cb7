"""The commands that make, run and read studies."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from sedstudy import api
from sedstudy.cli import arguments, study_views, terminal, views
from sedstudy.errors import Interrupted, Unfinished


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
    """Check, search, confirm, ablate and report. The same line again resumes or extends."""
    try:
        study = api.launch(
            space, data, out, overrides or (), address, terminal.progress(), harmless_edit
        )
    except (Unfinished, KeyboardInterrupt) as stop:
        reason = str(stop) or "Stopped. Every finished epoch is kept."
        kind = Interrupted if isinstance(stop, Interrupted | KeyboardInterrupt) else Unfinished
        raise kind(f"{reason}\nTo go on: sedstudy {shlex.join(sys.argv[1:])}") from None
    terminal.show(study_views.outcome(study, api.status(study.folder.path)))


def check(
    space: arguments.Space,
    data: arguments.Data = None,
    overrides: arguments.Overrides = None,
    address: arguments.Address = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Check the space and the data, and summarise them. Nothing trains."""
    terminal.print_result(
        api.check(space, data, overrides or (), address, terminal.progress()), views.check, as_json
    )


def train(
    space: arguments.Space,
    data: arguments.Data = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. [default: studies/<space name>-train]")
    ] = None,
    overrides: arguments.Overrides = None,
    all_data: Annotated[
        bool, typer.Option("--all-data", help="Trains a study's trial on validation too.")
    ] = False,
    as_json: arguments.AsJson = False,
) -> None:
    """Train the space's baseline in this process, without Ray or Optuna."""
    result = api.train(space, data, out, overrides or (), terminal.progress(), all_data)
    terminal.print_result(result, views.single_run, as_json)


def status(
    folder: arguments.Folder,
    as_json: arguments.AsJson = False,
    watch: Annotated[bool, typer.Option("--watch", help="Follows a running study.")] = False,
) -> None:
    """Show the recommendation, the progress and the front."""
    if watch:
        terminal.watch(lambda: api.status(folder), as_json)
    else:
        terminal.print_result(api.status(folder), study_views.status, as_json)


def test(
    folder: arguments.Folder, data: arguments.Data = None, as_json: arguments.AsJson = False
) -> None:
    """Freeze the shortlist and score it on the test split."""
    terminal.print_result(
        api.test(folder, data, terminal.progress()), study_views.held_out, as_json
    )


def ablate(
    folder: arguments.Folder,
    trial: Annotated[int | None, typer.Option(help="[default: the recommended one]")] = None,
    runs: Annotated[int | None, typer.Option(help="The most runs to train. [default: 32]")] = None,
    data: arguments.Data = None,
    address: arguments.Address = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Measure each of a trial's changes from the baseline."""
    result = api.ablate(folder, trial, runs, data, address, terminal.progress())
    terminal.print_result(result, study_views.ablation, as_json)


def report(
    folder: arguments.Folder,
    listen: Annotated[
        bool, typer.Option("--listen", help="Adds a page with the audio of the worst mistakes.")
    ] = False,
    data: arguments.Data = None,
) -> None:
    """Rewrite DIR/report from what is on disk."""
    print(api.report(folder, terminal.progress(), listen, data))
