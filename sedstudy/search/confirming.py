"""The confirmation phase: the finalists and the baseline, again on the same fresh seeds."""

from collections.abc import Sequence

from sedstudy.config.space_file import Confirm
from sedstudy.search.jobs import DIVERGED, Run
from sedstudy.search.journal import Trial
from sedstudy.search.pareto import Objectives, best_points, costs_of
from sedstudy.store.study_folder import StudyFolder


def fresh_seeds(search_seed: int, confirm: Confirm) -> list[int]:
    """More seeds extend the list, so runs that are done stay useful."""
    return list(range(search_seed + 1, search_seed + 1 + confirm.seeds))


def choose_finalists(
    trials: Sequence[Trial], objectives: Objectives, confirm: Confirm
) -> list[int]:
    if confirm.top == "all":
        return [
            trial.number
            for trial in trials
            if trial.state in ("complete", "pruned") and not trial.is_baseline
        ]
    complete = [trial for trial in trials if trial.state == "complete"]
    baseline = [index for index, trial in enumerate(complete) if trial.is_baseline]
    costs = costs_of([trial.metrics for trial in complete], objectives)
    return [
        complete[index].number
        for index in best_points(costs, objectives, confirm.top, without=baseline)
    ]


def is_settled(folder: StudyFolder, run: Run) -> bool:
    """A run that diverged would diverge again. One that crashed is tried again at the next launch."""
    stored = folder.run(*run)
    return stored.is_complete() or (stored.error() or "").startswith(DIVERGED)
