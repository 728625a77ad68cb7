"""One use of the test split."""

import dataclasses
from pathlib import Path
from typing import Any

from sedstudy.analysis.study import Study
from sedstudy.files import read_json


def describe_use(study: Study, use: Path) -> dict[str, Any]:
    """A run's `seed` is None for the search's own weights, which the comparisons leave out."""
    frozen, runs = read_json(use / "shortlist.json"), read_json(use / "results.json", [])
    scores = {(run["trial"], run["seed"]): run["metrics"] for run in runs if run["seed"] is not None}
    return {
        "use": study.folder.test_uses().index(use) + 1,
        "uses": len(study.folder.test_uses()),
        "frozen": frozen["frozen"],
        "search_trials": frozen["search_trials"],
        "confirmation": frozen["confirmation"],
        "baseline": study.baseline_number,
        "objectives": study.objectives,
        "runs": runs,
        "comparisons": [
            dataclasses.asdict(one) for one in study.compare(scores, frozen["confirmation"] if runs else None)
        ],
    }
