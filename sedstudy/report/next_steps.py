"""For each trial, what the page shows when it is clicked: its settings, runs and commands."""

import shlex
from typing import Any

from sedstudy.analysis.design import choices_of
from sedstudy.analysis.naming import show_value
from sedstudy.analysis.study import Study
from sedstudy.store.runs import RunRecord

MAX_TRIALS_WITH_FILES = 200


def trials_with_files(study: Study) -> list[int]:
    """The trials that get a space file of their own under `finalists/`."""
    planned = [run.trial for run in study.planned_runs]
    numbers = dict.fromkeys([study.baseline_number, *study.front_numbers, *planned])
    return [number for number in numbers if number < len(study.records)][:MAX_TRIALS_WITH_FILES]


def space_file_of(trial: int) -> str:
    """Its path within the report's folder."""
    return f"finalists/trial-{trial:04d}.yaml"


def trial_cards(study: Study) -> dict[int, dict[str, Any]]:
    """Describes every trial in plain texts, by its number."""
    runs: dict[int, list[RunRecord]] = {trial.trial: [] for trial in study.records}
    for run in study.ledger:
        if run.purpose != "ablation":
            runs[run.trial].append(run)
    with_files = set(trials_with_files(study))
    cards = {}
    for trial in study.records:
        choices = choices_of(study, trial)
        cards[trial.trial] = {
            "settings": [f"{name}: {show_value(value)}" for name, value in choices.items()],
            "runs": [_describe_run(study, run) for run in runs[trial.trial]],
            "commands": commands_for(study, trial.trial, trial.trial in with_files),
        }
    return cards


def _describe_run(study: Study, run: RunRecord) -> str:
    scores = [f"{name} {run.metrics[name]:.3f}" for name in study.objectives if run.metrics]
    outcome = ", ".join(scores) or run.state
    if run in study.collapsed_runs:
        outcome += " (collapsed)"
    return f"{run.purpose}, seed {run.seed}: {outcome}"


def commands_for(study: Study, trial: int, has_file: bool) -> dict[str, str]:
    """The command lines that go on from a trial, by what they do."""
    folder = str(study.folder.path)
    number = str(trial)
    lines = {}
    if study.typical_run(trial).state == "complete":
        lines["Export it"] = ["export", folder, "--trial", number, "--out", "model.safetensors"]
    if has_file:
        space = str(study.folder.report / space_file_of(trial))
        lines["Train it again"] = ["train", "--space", space]
    if trial != study.baseline_number and not study.fresh_runs(trial):
        confirm = f"confirm.trials=[{trial}]"
        space = str(study.folder.report / "space.yaml")
        lines["Confirm it"] = ["launch", "--space", space, "--out", folder, "--set", confirm]
    if trial != study.baseline_number:
        lines["Measure each of its changes"] = ["ablate", folder, "--trial", number]
    if trial == study.recommended and "test" in study.data.parts and not study.test_uses:
        lines["Score the test split"] = ["test", folder]
    return {purpose: shlex.join(["sedstudy", *words]) for purpose, words in lines.items()}
