"""A study's progress, and where its time went."""

import statistics
from collections import Counter, defaultdict
from typing import Any

from sedstudy.analysis.ablation import ablations_of
from sedstudy.analysis.design import choices_of
from sedstudy.analysis.finding import answer
from sedstudy.analysis.study import Study
from sedstudy.search.confirming import seeds_each
from sedstudy.search.racing import DEFAULT_RUNS
from sedstudy.store.runs import RunRecord

ACTIVITIES = {
    "train": "training",
    "forward": "validation forward pass",
    "score": "scoring",
    "save": "checkpoints and results",
    "setup": "setting up trials",
}
OTHER = "start-up, scheduling and idle workers"
RECENT_TRIALS = 5


def status_of(study: Study) -> dict[str, Any]:
    """Describes a study as `status --json` prints it."""
    ledger = study.ledger
    finished = study.state == "finished"
    states = Counter(trial.state for trial in study.records)
    running = [] if finished else [run for run in ledger if run.state == "running"]
    ended = [trial for trial in study.records if trial.state != "running"]
    scored_parts = [role for role in ("validation", "test") if role in study.data.parts]
    return {
        "name": study.manifest.name,
        "folder": str(study.folder.path),
        "state": study.state,
        "recommended": study.recommended,
        "answer": answer(study),
        "objectives": study.objectives,
        "trials": {state: states[state] for state in ("complete", "pruned", "failed", "running")},
        "planned_trials": _planned_trials(study),
        "confirmation": {"done": _confirmed_runs(study), "planned": _planned_runs(study)},
        "ablation": {
            "done": len(ledger.complete(study.ablation_runs)),
            "planned": len(study.ablation_runs),
        },
        "provisional": not study.is_confirmed,
        "front": [_describe(study, study.records[number]) for number in study.front_numbers],
        "baseline": _describe(study, ledger.baseline) if study.records else None,
        "running": [_describe(study, run) for run in running],
        "recent": [_describe(study, run) for run in ended[-RECENT_TRIALS:]],
        "comparisons": [one.row for one in study.comparison_records],
        "ablations": [one.to_json() for one in ablations_of(study)],
        "collapsed": [run.name._asdict() for run in study.collapsed_runs],
        "coverage": {role: vars(study.data.parts[role].coverage) for role in scored_parts},
        "seconds": sum(launch.preparing_seconds + launch.seconds for launch in ledger.launches),
        "seconds_left": None if finished else _seconds_left(study),
        "worker_seconds": worker_seconds(study),
        "pruning": pruning_savings(study),
    }


def _describe(study: Study, run: RunRecord) -> dict[str, Any]:
    is_trial = run.purpose == "search"
    metrics = study.latest_metrics(study.typical_run(run.trial)) if is_trial else {}
    if run.state != "complete" and is_trial:
        metrics = study.latest_metrics(run)
    return {
        "trial": run.trial,
        "seed": None if is_trial else run.seed,
        "state": run.state,
        "collapsed": run in study.collapsed_runs,
        "baseline": run.is_baseline,
        "epochs": len(study.history(run)),
        "planned_epochs": run.epochs,
        "parameters": choices_of(study, run),
        "metrics": {name: metrics[name] for name in study.objectives if name in metrics},
    }


def worker_seconds(study: Study) -> dict[str, float]:
    """Divides the workers' time by activity. What no epoch accounts for is `OTHER`."""
    spent: dict[str, float] = defaultdict(float)
    for run in study.ledger:
        for epoch in study.own_epochs(run):
            for activity, seconds in epoch.seconds.items():
                spent[activity] += seconds
    available = sum(launch.seconds * launch.parallel for launch in study.ledger.launches)
    divided = {label: spent[activity] for activity, label in ACTIVITIES.items()}
    divided[OTHER] = max(available - sum(spent.values()), 0)
    return {label: round(seconds, 2) for label, seconds in divided.items()}


def pruning_savings(study: Study) -> dict[str, Any]:
    """Counts the epochs that pruning saved, and estimates their time at each trial's own pace."""
    ended = [trial for trial in study.records if trial.state in ("complete", "pruned")]
    saved = 0.0
    for trial in ended:
        if history := study.history(trial):
            pace = statistics.fmean(epoch.seconds["train"] for epoch in history)
            saved += pace * (trial.epochs - len(history))
    return {
        "epochs_trained": sum(len(study.history(trial)) for trial in ended),
        "epochs_without_pruning": sum(trial.epochs for trial in ended),
        "worker_seconds_saved": round(saved, 2),
    }


def _planned_trials(study: Study) -> int | None:
    planned = study.manifest.search.trials
    if planned is None:
        return None
    return len(study.records) + max(planned - len(study.ledger.distinct_trials), 0)


def _planned_runs(study: Study) -> int:
    confirm = study.manifest.confirm
    if study.ledger.confirmation_is_current or not confirm:
        return len(study.planned_runs)
    if confirm.is_sequential:
        return confirm.runs or DEFAULT_RUNS
    trials = study.manifest.search.trials or len(study.records)
    confirmed = trials if confirm.top == "all" else min(confirm.top + 1, trials)
    return seeds_each(confirm, max(confirmed, 1), study.data.folds) * confirmed


def _confirmed_runs(study: Study) -> int:
    if study.ledger.confirmation_is_current:
        return len(study.ledger.complete(study.planned_runs))
    return min(len(study.confirmation_runs), _planned_runs(study))


def _seconds_left(study: Study) -> float | None:
    """At the pace so far, and with the share of epochs that pruning has left so far."""
    ledger = study.ledger
    epochs_done = sum(len(study.own_epochs(run)) for run in ledger)
    if not epochs_done or not ledger.launches:
        return None
    seconds_per_epoch = sum(map(study.seconds, ledger)) / epochs_done / ledger.launches[-1].parallel
    epochs_per_run = statistics.fmean(trial.epochs for trial in study.records)

    search_limits = []
    if study.manifest.search.trials is not None:
        savings = pruning_savings(study)
        share = (savings["epochs_trained"] or 1) / (savings["epochs_without_pruning"] or 1)
        trials_left = study.manifest.search.trials - len(ledger.distinct_trials)
        search_limits.append(trials_left * epochs_per_run * share * seconds_per_epoch)
    if study.manifest.budget.hours is not None:
        searched = sum(launch.search_seconds for launch in ledger.launches)
        search_limits.append(study.manifest.budget.hours * 3600 - searched)
    new_trials = max(min(search_limits, default=0), 0)

    running = [trial for trial in study.records if trial.state == "running"]
    running_epochs = sum(trial.epochs - len(study.history(trial)) for trial in running)
    rerun_epochs_done = sum(len(study.history(run)) for run in ledger.reruns.values())
    reruns = _planned_runs(study) + len(study.ablation_runs)
    rerun_epochs = max(reruns * epochs_per_run - rerun_epochs_done, 0)
    return round(new_trials + (running_epochs + rerun_epochs) * seconds_per_epoch)
