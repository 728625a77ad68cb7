"""Compares any configurations of a study with each other."""

from collections.abc import Sequence

from sedstudy.analysis.study import Study
from sedstudy.errors import InputError
from sedstudy.scoring.evaluating import check_metrics
from sedstudy.stats.systems import Compared, Setting, compare_systems
from sedstudy.store.runs import RunRecord


def compare_trials(study: Study, trials: Sequence[int], metrics: Sequence[str] | None) -> Compared:
    """Compares each trial with the first, on fresh seeds if they all have some.

    Raises:
        InputError: If a trial is unknown, is named twice or has no complete run.
    """
    if len(trials) < 2 or len(set(trials)) < len(trials):
        raise InputError("--trials takes two or more different trials, as in --trials 3 1.")
    reruns = [run for run in study.ledger.reruns.values() if run.purpose == "confirmation"]
    failed = {run.trial for run in reruns if run.state == "failed"}
    for trial in trials:
        if not 0 <= trial < len(study.records):
            raise InputError(
                f"The study has no trial {trial}. Its last is {len(study.records) - 1}."
            )
        if trial in failed:
            raise InputError(f"A run of trial {trial} failed, so its others are the lucky ones.")
    names = check_metrics(metrics or list(study.objectives))
    runs = [[run for run in study.confirmation_runs if run.trial == trial] for trial in trials]
    notes = []
    folds = study.data.folds
    if min(map(len, runs)) < 2:
        runs = [[_search_run(study, trial)] for trial in trials]
        folds = 1
        notes.append("Not every one of these trials is confirmed, so the search's runs are used.")
    for name in names:
        if any(name not in run.metrics for own in runs for run in own):
            raise InputError(f"The study's runs were not scored on {name}.")
    shared = min(map(len, runs))
    has_equal_seeds = len({tuple(run.seed for run in own[:shared]) for own in runs}) == 1
    paired = shared > 1 and (has_equal_seeds or folds > 1)
    systems = {
        f"trial {trial}": [study.scores_of(run) for run in (own[:shared] if paired else own)]
        for trial, own in zip(trials, runs, strict=True)
    }
    compared = compare_systems(systems, names, Setting(paired, folds, len(study.records) - 1))
    return Compared(compared.rows, [*notes, *compared.notes])


def _search_run(study: Study, trial: int) -> RunRecord:
    run = study.records[trial]
    if run.state != "complete":
        raise InputError(f"Trial {trial} is {run.state}, so it has no final score to compare.")
    return run
