"""The commands that export a model and use it."""

from pathlib import Path
from typing import Annotated

import typer

from sedstudy import api
from sedstudy.cli import arguments, terminal
from sedstudy.errors import InputError


def export(
    folder: arguments.Folder,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A .safetensors or an .onnx file.")],
    trial: Annotated[
        str | None,
        typer.Option(metavar="N|best", help="A complete trial. A folder from 'train' needs none."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Takes this confirmation run's weights.")] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="all", help="Takes all of them, as one ensemble.")
    ] = None,
    precision: Annotated[
        float | None, typer.Option(help="Sets the thresholds to reach this on validation.")
    ] = None,
    recall: Annotated[float | None, typer.Option(help="The same for recall.")] = None,
    data: arguments.Data = None,
) -> None:
    """Write one trial as a self-contained model."""
    path = api.export(
        folder,
        trial,
        out,
        seed,
        seeds=seeds,
        precision=precision,
        recall=recall,
        data=data,
        progress=terminal.progress(),
    )
    print(path)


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
    format_name: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="dcase|raven|audacity",
            help="The last two write a file per recording into the folder --out.",
        ),
    ] = "dcase",
    threshold: Annotated[
        float | None, typer.Option(help="Takes the place of the model's thresholds.")
    ] = None,
) -> None:
    """Detect events in audio of any length."""
    if out is None and scores is None:
        raise InputError("Give --out for the events, --scores for the scores, or both.")
    predicted = api.predict(
        model,
        audio,
        out,
        scores,
        embeddings,
        allow_plugins,
        terminal.progress(),
        overwrite,
        format_name,
        threshold,
    )
    if out != "-":
        print(out or scores)
    if predicted.unreadable:
        raise InputError(
            f"{len(predicted.unreadable)} of the files could not be read, as named above. "
            "The others are written."
        )
