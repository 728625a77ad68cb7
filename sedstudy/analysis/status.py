"""A study's progress, and where its time went."""

import dataclasses
import statistics
from collections import Counter, defaultdict
from typing import Any

from sedstudy.analysis.design import choices_of
from sedstudy.analysis.study import Study
from sedstudy.search.jobs import Run

ACTIVITIES = {
    "train": "training",
    "forward": "validation forward pass",
    "score": "scoring",
    "save": "checkpoints and results",
    "setup": "setting up trials",
}
OTHER = "start-up, scheduling and idle workers"


def status_of(study: Study) -> dict[str, Any]:
    states = Counter(trial.state for trial in study.records)
    confirming = [
        run
        for run in study.histories
        if run.seed is not None and run not in study.confirmation_scores
    ]
    running = [Run(trial.number) for trial in study.records if trial.state == "running"]
    running += [
        run
        for run in confirming
        if study.folder.run(*run).error() is None and study.state != "finished"
    ]
    planned = study.manifest["search"]["trials"]
    ended = [Run(trial.number) for trial in study.records if trial.state != "running"]
    return {
        "name": study.manifest["name"],
        "folder": str(study.folder.path),
        "state": study.state,
        "objectives": study.objectives,
        "trials": {state: states[state] for state in ("complete", "pruned", "failed", "running")},
        "planned_trials": planned
        and max(planned, len(study.standing)) + len(study.records) - len(study.standing),
        "confirmation": {"done": _confirmed_runs(study), "planned": _planned_runs(study)},
        "provisional": not study.is_confirmed,
        "front": [_describe(study, Run(number)) for number in study.front_numbers],
        "baseline": _describe(study, Run(study.baseline_number)) if study.records else None,
        "running": [_describe(study, run) for run in running],
        "recent": [_describe(study, run) for run in ended[-5:]],
        "comparisons": [dataclasses.asdict(comparison) for comparison in study.comparison_records],
        "seconds": sum(launch["seconds"] for launch in study.launches),
        "seconds_left": None if study.state == "finished" else _seconds_left(study),
        "worker_seconds": worker_seconds(study),
        "pruning": pruning_savings(study),
    }


def _describe(study: Study, run: Run) -> dict[str, Any]:
    trial, history = study.records[run.trial], study.histories[run]
    metrics = study.latest_metrics(trial) if run.seed is None else {}
    return {
        "trial": run.trial,
        "seed": run.seed,
        "state": trial.state if run.seed is None else "running",
        "baseline": trial.is_baseline,
        "epochs": len(history),
        "planned_epochs": trial.attributes["epochs"],
        "parameters": choices_of(study, trial),
        "metrics": {name: metrics[name] for name in study.objectives if name in metrics},
    }


def worker_seconds(study: Study) -> dict[str, float]:
    """The workers' time by activity. All that no epoch accounts for is `OTHER`, work lost to a kill included."""
    spent: dict[str, float] = defaultdict(float)
    for history in study.trained.values():
        for record in history:
            for name, seconds in record["seconds"].items():
                spent[name] += seconds
    available = sum(launch["seconds"] * launch["parallel"] for launch in study.launches)
    return {label: round(spent[name], 2) for name, label in ACTIVITIES.items()} | {
        OTHER: round(max(available - sum(spent.values()), 0), 2)
    }


def pruning_savings(study: Study) -> dict[str, Any]:
    """The seconds are an estimate, at each pruned trial's own pace."""
    ended = [trial for trial in study.records if trial.state in ("complete", "pruned")]
    trained = {trial.number: study.histories[Run(trial.number)] for trial in ended}
    saved = [
        statistics.fmean(record["seconds"]["train"] for record in history)
        * (trial.attributes["epochs"] - len(history))
        for trial in ended
        if (history := trained[trial.number])
    ]
    return {
        "epochs_trained": sum(map(len, trained.values())),
        "epochs_without_pruning": sum(trial.attributes["epochs"] for trial in ended),
        "worker_seconds_saved": round(sum(saved), 2),
    }


def _planned_runs(study: Study) -> int:
    confirm = study.manifest["confirm"]
    if study.plan_is_current or not confirm:
        return len(study.planned_runs)
    trials = study.manifest["search"]["trials"] or len(study.records)
    return confirm["seeds"] * (
        trials if confirm["top"] == "all" else min(confirm["top"] + 1, trials)
    )


def _confirmed_runs(study: Study) -> int:
    if study.plan_is_current:
        return sum(run in study.confirmation_scores for run in study.planned_runs)
    return min(len(study.confirmation_scores), _planned_runs(study))


def _seconds_left(study: Study) -> float | None:
    """At the pace so far, and with the share of epochs that pruning has left so far."""
    epochs = sum(map(len, study.trained.values()))
    if not epochs or not study.launches:
        return None
    per_epoch = sum(map(study.seconds, study.histories)) / epochs / study.launches[-1]["parallel"]
    full, savings = (
        statistics.fmean(trial.attributes["epochs"] for trial in study.records),
        pruning_savings(study),
    )
    share = (
        savings["epochs_trained"] / savings["epochs_without_pruning"]
        if savings["epochs_without_pruning"]
        else 1
    )
    planned, hours = study.manifest["search"]["trials"], study.manifest["budget"]["hours"]
    limits = [] if planned is None else [(planned - len(study.standing)) * full * share * per_epoch]
    if hours is not None:
        limits.append(hours * 3600 - sum(launch["search_seconds"] for launch in study.launches))
    running = sum(
        trial.attributes["epochs"] - len(study.histories[Run(trial.number)])
        for trial in study.records
        if trial.state == "running"
    )
    confirmed = sum(
        len(history) for run, history in study.histories.items() if run.seed is not None
    )
    return round(
        max(min(limits, default=0), 0)
        + (running + max(_planned_runs(study) * full - confirmed, 0)) * per_epoch
    )
