"""The shortlist for the test split, and each use of that split."""

import dataclasses
from pathlib import Path
from typing import Any

from sedstudy.analysis.study import Study
from sedstudy.files import read_json
from sedstudy.search.jobs import Run


def shortlisted_runs(study: Study) -> list[Run]:
    """The baseline, and the finalists with their confirmation runs, or else the front."""
    plan = (
        study.confirmation_plan
        if study.is_confirmed
        else {"finalists": study.front_numbers, "seeds": []}
    )
    return [
        Run(number, seed)
        for number in dict.fromkeys([study.baseline_number, *plan["finalists"]])
        for seed in (None, *plan["seeds"])
        if study.folder.run(number, seed).is_complete()
        and (seed is not None or study.records[number].state == "complete")
    ]


def frozen_runs(use: Path) -> dict[Run, dict[str, Any]]:
    return {
        Run(entry["trial"], entry["seed"]): entry
        for entry in read_json(use / "shortlist.json")["runs"]
    }


def current_use(study: Study) -> Path | None:
    """The latest use that scored the shortlist as it now stands."""
    runs = set(shortlisted_runs(study))
    return next(
        (use for use in reversed(study.folder.test_uses()) if frozen_runs(use).keys() == runs), None
    )


def describe_use(study: Study, use: Path) -> dict[str, Any]:
    """A run's `seed` is None for the search's own weights, which the comparisons leave out."""
    frozen, runs = read_json(use / "shortlist.json"), read_json(use / "results.json", [])
    scores = {
        (run["trial"], run["seed"]): run["metrics"] for run in runs if run["seed"] is not None
    }
    uses = study.folder.test_uses()
    seen = {run.trial for earlier in uses[: uses.index(use)] for run in frozen_runs(earlier)}
    return {
        "use": uses.index(use) + 1,
        "uses": len(uses),
        "frozen": frozen["frozen"],
        "search_trials": frozen["search_trials"],
        "confirmation": frozen["confirmation"],
        "baseline": max(
            trial.number for trial in study.records[: frozen["search_trials"]] if trial.is_baseline
        ),
        "objectives": study.objectives,
        "runs": runs,
        "comparisons": [
            dataclasses.asdict(one)
            for one in study.compare(scores, frozen["confirmation"] if runs else None, seen)
        ],
    }
