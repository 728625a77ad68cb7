"""Turns a space with `auto: true` into an ordinary one, from the data and the hardware."""

import dataclasses
from pathlib import Path
from typing import Any

from sedstudy.analysis.naming import show_duration
from sedstudy.config.space_file import SpaceFile
from sedstudy.execution.resources import Share
from sedstudy.progress import Progress
from sedstudy.study.estimating import time_run
from sedstudy.study.planning import dataset_of, join_data, space_of
from sedstudy.study.rules import Choices, choose_for

EPOCHS = 10
USUAL_STEPS = 800
STEPS = (100, 3000)
"""The fewest and the most that a time limit can lead to."""
RUNS_IN_A_STUDY = 30
"""A few trials for each worker, a race and the first look of a confirmation."""
START_AND_REPORT_SECONDS = 45
FILTERS = {"small": [16, 32, 32], "wide": [16, 48, 64], "large": [48, 96, 128]}


def resolved(
    file: SpaceFile, data: str | Path | None, share: Share, progress: Progress
) -> SpaceFile:
    """Fills in what the file leaves to the rules. It times a few steps if there is a time limit."""
    if not file.spec.auto:
        return file
    dataset = dataset_of(file, data, progress)
    choices = choose_for(dataset, _given_rate(file))
    sizes = (
        [FILTERS["wide"], FILTERS["large"]] if share.gpus else [FILTERS["small"], FILTERS["wide"]]
    )
    choices.parameters["model.filters"] = {"values": sizes}
    choices.baseline["model.filters"] = sizes[0]
    choices.explain(
        f"The network is sized for a {'GPU' if share.gpus else 'CPU'}.", "model.filters"
    )

    steps = USUAL_STEPS
    reason = f"Each run trains for {steps} steps."
    if within := file.spec.budget.within:
        draft = _with(file, choices, steps)
        cost = time_run(join_data(draft, space_of(draft), data, progress), share, progress)
        seconds = max(within - START_AND_REPORT_SECONDS, 0) * share.parallel / RUNS_IN_A_STUDY
        affordable = (seconds - cost.setup - cost.scoring) / (cost.epoch / cost.steps)
        steps = round(min(max(affordable, STEPS[0]), STEPS[1]) / 50) * 50
        reason = (
            f"Each run trains for {steps} steps, so that a study fits in {show_duration(within)}."
        )
    choices.explain(reason, "train.epochs", "train.steps_per_epoch")
    return _with(file, choices, steps)


def _given_rate(file: SpaceFile) -> int | None:
    """The baseline's sample rate, if the user has set one. Frames are counted in its samples."""
    name = "features.sample_rate"
    if not _is_set_by_the_user(file, name):
        return None
    rate = file.spec.baseline.get(name, file.spec.parameters[name])
    return rate if isinstance(rate, int) else None


def _with(file: SpaceFile, choices: Choices, steps: int) -> SpaceFile:
    """The rules take the place of the laptop's settings, but not of what the user has set."""
    length = {"train.epochs": EPOCHS, "train.steps_per_epoch": steps // EPOCHS}
    ruled: dict[str, Any] = {
        name: value
        for name, value in (choices.parameters | length).items()
        if not _is_set_by_the_user(file, name)
    }
    baseline = {name: value for name, value in choices.baseline.items() if name in ruled}
    changes = {
        "auto": False,
        "parameters": file.spec.parameters | ruled,
        "baseline": baseline | file.spec.baseline,
    }
    notes = [
        reason
        for reason, options in choices.reasons.items()
        if not any(_is_set_by_the_user(file, name) for name in options)
    ]
    return dataclasses.replace(file, spec=file.spec.model_copy(update=changes), notes=notes)


def _is_set_by_the_user(file: SpaceFile, name: str) -> bool:
    place = file.document.places.get(("parameters", name), "")
    return name in file.spec.parameters and not place.startswith(file.shipped_folder)
