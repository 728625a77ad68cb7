"""The commands that make, run and read studies."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from sedstudy import api
from sedstudy.cli import arguments, study_views, terminal, views
from sedstudy.errors import Interrupted, Unfinished


def init(
    audio: Annotated[Path, typer.Argument(help="The folder of the recordings.")],
    labels: Annotated[
        Path | None, typer.Argument(help="Their table or folder of labels, if it is elsewhere.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("dataset.yaml"),
) -> None:
    """Draft a dataset file from recordings and their labels."""
    path = api.init(audio, labels, out)
    print(path.read_text("utf-8"), end="")
    line = shlex.join(["sedstudy", "launch", "--data", str(path), "--within", "10m"])
    terminal.note(f"Written to {path}. To go on: {line}")


def spaces(name: Annotated[str | None, typer.Argument(help="Prints this one.")] = None) -> None:
    """List the shipped spaces, or print one to edit."""
    if name:
        print(api.space_text(name), end="")
    else:
        terminal.show(views.spaces(api.spaces()))


def launch(
    space: arguments.SpaceOrAuto = None,
    data: arguments.Data = None,
    within: arguments.Within = None,
    out: Annotated[
        Path | None, typer.Option(help="The study's folder. [default: studies/<space name>]")
    ] = None,
    overrides: arguments.Overrides = None,
    address: arguments.Address = None,
    harmless_edit: Annotated[
        bool,
        typer.Option("--harmless-edit", help="States that edits of the plug-ins change no result."),
    ] = False,
    reuse: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Takes this study's runs where they are the same."),
    ] = None,
) -> None:
    """Check, search, confirm, ablate and report. The same line again resumes or extends."""
    try:
        study = api.launch(
            space,
            data,
            out,
            overrides or (),
            address,
            terminal.progress(),
            harmless_edit,
            reuse or (),
            within,
        )
    except (Unfinished, KeyboardInterrupt) as stop:
        reason = str(stop) or "Stopped. Every finished epoch is kept."
        kind = Interrupted if isinstance(stop, Interrupted | KeyboardInterrupt) else Unfinished
        raise kind(f"{reason}\nTo go on: sedstudy {shlex.join(sys.argv[1:])}") from None
    terminal.show(study_views.outcome(study, api.status(study.folder.path)))


def check(
    space: arguments.SpaceOrAuto = None,
    data: arguments.Data = None,
    within: arguments.Within = None,
    overrides: arguments.Overrides = None,
    address: arguments.Address = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Times a few steps, and gives the study's cost.")
    ] = False,
    as_json: arguments.AsJson = False,
) -> None:
    """Check the space and the data, and summarise them."""
    progress = terminal.progress()
    result = api.check(space, data, overrides or (), address, progress, estimate, within)
    terminal.print_result(result, views.check, as_json)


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
