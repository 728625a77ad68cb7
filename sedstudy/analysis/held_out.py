"""The shortlist for the test split, and each use of that split."""

import dataclasses
from typing import Any

from sedstudy.analysis.intervals import Comparison
from sedstudy.analysis.study import Study
from sedstudy.store.held_out import Use
from sedstudy.store.runs import RunRecord


def shortlisted_runs(study: Study) -> list[RunRecord]:
    """Lists the complete runs of the baseline and the finalists, or else of the front."""
    plan = study.ledger.confirmation if study.is_confirmed else None
    numbers = [study.baseline_number, *(plan.finalists if plan else study.front_numbers)]
    runs = []
    for number in dict.fromkeys(numbers):
        runs.append(study.records[number])
        if plan:
            runs += [study.ledger[name] for name in study.planned_runs if name.trial == number]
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
    scores = {(run.trial, run.seed): run.metrics for run in use.results if run.seed is not None}
    earlier = study.test_uses[: use.number - 1]
    seen = {run.trial for other in earlier for run in other.shortlist.runs}
    return study.compare(scores, use.shortlist.confirmation if use.results else None, seen)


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
        "runs": [dataclasses.asdict(run) for run in use.results],
        "comparisons": [dataclasses.asdict(one) for one in comparisons_of(study, use)],
    }
