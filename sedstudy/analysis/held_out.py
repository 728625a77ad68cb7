"""The shortlist for the test split, and each use of that split."""

import dataclasses
from typing import Any

from sedstudy.analysis.study import Study
from sedstudy.search.judging import Comparison, judge
from sedstudy.stats.intervals import RunScores
from sedstudy.store.held_out import TestedRun, Use
from sedstudy.store.runs import RunRecord


def shortlisted_runs(study: Study) -> list[RunRecord]:
    """Lists the complete runs of the baseline and the finalists, or else of the front."""
    plan = study.ledger.confirmation if study.is_confirmed else None
    numbers = [study.baseline_number, *(plan.compared if plan else study.front_numbers)]
    runs = []
    for number in dict.fromkeys(numbers):
        runs.append(study.records[number])
        if plan:
            runs += study.fresh_runs(number)
    return [run for run in runs if run.state == "complete"]


def current_use(study: Study) -> Use | None:
    """Finds the latest use that scored the shortlist as it now stands."""
    current = {run.name for run in shortlisted_runs(study)}
    for use in reversed(study.test_uses):
        runs = [study.run(frozen.trial, frozen.seed) for frozen in use.shortlist.runs]
        if {run and run.name for run in runs} == current:
            return use
    return None


def name_of_split(use: Use) -> str:
    """The test split in words, which say so if it lacked some of its listed clips."""
    coverage = use.shortlist.coverage
    return f"the test split{coverage.caveat if coverage else ''}"


def comparisons_of(study: Study, use: Use) -> list[Comparison]:
    """Compares the finalists with the baseline on one use. The search's own runs are left out."""
    plan = use.shortlist.confirmation
    if plan is None or not use.results:
        return []
    scores = {
        (run.trial, run.seed): RunScores(run.metrics, run.resamples)
        for run in use.results
        if run.seed is not None
    }
    # Whatever an earlier use showed has had its chance on these recordings too.
    seen = {run.trial for other in study.test_uses[: use.number] for run in other.shortlist.runs}
    return judge(plan, scores, study.objectives, rivals=len(seen - {plan.baseline}), folds=1)


def _without_resamples(run: TestedRun) -> dict[str, Any]:
    described = dataclasses.asdict(run)
    del described["resamples"]
    return described


def describe_use(study: Study, use: Use) -> dict[str, Any]:
    """Puts one use as `test --json` prints it."""
    shortlist = dataclasses.asdict(use.shortlist)
    searched = study.records[: use.shortlist.search_trials]
    return {
        "use": use.number,
        "uses": len(study.test_uses),
        "split": name_of_split(use),
        **{key: shortlist[key] for key in ("frozen", "search_trials", "confirmation", "coverage")},
        "baseline": max(trial.trial for trial in searched if trial.is_baseline),
        "objectives": study.objectives,
        "runs": [_without_resamples(run) for run in use.results],
        "ensembles": [_without_resamples(run) for run in use.ensembles],
        "comparisons": [one.row for one in comparisons_of(study, use)],
    }
