"""The commands that score and compare any system."""

from pathlib import Path
from typing import Annotated

import typer

from sedstudy import api
from sedstudy.cli import arguments, terminal, views
from sedstudy.errors import InputError, Unfinished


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
    metrics: arguments.Metrics = None,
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
        metrics=metrics or (),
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
    terminal.print_result(result.to_json(), views.evaluation, as_json)
    if any(opinion["status"] == "fault" for opinion in result.official or ()):
        raise Unfinished(
            "FAULT: the official tools differ, and no rule explains it. "
            "Please report this with the input."
        )


def compare(
    systems: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME=RUNS... | DIR",
            help="Each system's runs, as in old='a/seed*', the reference first. Or a study.",
        ),
    ],
    trials: Annotated[
        int | None, typer.Option(metavar="N N...", help="A study's trials, the reference first.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(help="As for 'evaluate'.")] = None,
    durations: Annotated[Path | None, typer.Option(help="As for 'evaluate'.")] = None,
    metrics: arguments.Metrics = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help="Finds, in a clip's name, the recording it is from."),
    ] = None,
    segment: arguments.Segment = 1.0,
    threshold: arguments.Threshold = None,
    annotators: arguments.Annotators = "majority",
    heard: arguments.Heard = None,
    columns: arguments.Columns = None,
    detection_columns: arguments.DetectionColumns = None,
    label: arguments.Label = None,
    as_json: arguments.AsJson = False,
) -> None:
    """Compare systems, or trials of a study, over seeds and recordings together."""
    if trials is not None:
        folder, others = _study_and_trials(systems)
        compared = api.compare_trials(folder, [trials, *others], metrics)
    elif truth is None or durations is None:
        raise InputError("Give --truth and --durations for systems, or --trials for a study.")
    else:
        compared = api.compare(
            truth,
            durations,
            _runs_by_system(systems),
            metrics,
            segment=segment,
            threshold=0.5 if threshold is None else threshold,
            annotators=annotators,
            heard=heard,
            columns=arguments.pairs(columns, "--columns"),
            detection_columns=arguments.pairs(detection_columns, "--detection-columns"),
            label=label,
            group=group,
        )
    terminal.print_result(compared.to_json(), views.compared, as_json)


def _study_and_trials(words: list[str]) -> tuple[str, list[int]]:
    """An option takes one value, so the trials after the first arrive among the arguments."""
    folders = [word for word in words if not word.isdecimal()] or words[:1]
    if len(folders) > 1:
        raise InputError("Write it as: sedstudy compare DIR --trials 3 1")
    numbers = list(words)
    numbers.remove(folders[0])
    return folders[0], list(map(int, numbers))


def _runs_by_system(words: list[str]) -> dict[str, list[str]]:
    """A name that is given again, as a shell's braces give it, adds runs to its system."""
    systems: dict[str, list[str]] = {}
    for word in words:
        for name, runs in arguments.pairs([word], "The system").items():
            systems.setdefault(name, []).append(runs)
    return systems
