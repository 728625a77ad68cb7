"""Chooses the finalists from the search, and the leaders from the finalists."""

import math
from collections.abc import Sequence

import numpy as np

from sedstudy.config.space_file import Confirm
from sedstudy.search.pareto import Objectives, best_points, costs_of
from sedstudy.stats.intervals import TAIL, critical_t
from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import RunRecord


def choose_finalists(ledger: Ledger, confirm: Confirm, objectives: Objectives) -> list[int]:
    """Picks the search's best trials, or keeps those that were picked from the same search."""
    if confirm.trials:
        named = [ledger.trials[number] for number in confirm.trials if number < len(ledger.trials)]
        return list(dict.fromkeys(trial.trial for trial in named if not trial.is_baseline))
    if confirm.top == "all":
        ended = [trial for trial in ledger.trials if trial.state in ("complete", "pruned")]
        return [trial.trial for trial in ended if not trial.is_baseline]
    complete = ledger.complete_trials
    baseline = [place for place, trial in enumerate(complete) if trial.is_baseline]
    wanted = min(confirm.top, len(complete) - len(baseline))
    plan = ledger.confirmation
    is_chosen = plan and ledger.confirmation_is_current and not plan.are_named
    if plan and is_chosen and len(plan.finalists) == wanted:
        return plan.finalists
    costs = costs_of([trial.metrics for trial in complete], objectives)
    best = best_points(costs, objectives, wanted, without=baseline)
    return [complete[place].trial for place in best]


def choose_leaders(ledger: Ledger, race: Sequence[RunRecord], objectives: Objectives) -> list[int]:
    """Picks the finalist with the best mean of its two runs.

    A second leader joins it only by beating it on some objective by more than the runs' noise.
    """
    searched = costs_of([ledger.trials[run.trial].metrics for run in race], objectives)
    raced = costs_of([run.metrics for run in race], objectives)
    means = (searched + raced) / 2
    champion = best_points(means, objectives, 1)[0]
    if len(race) < 2:
        return [race[champion].trial]
    # A difference of two means of two runs varies as much as one run does.
    noise = (searched - raced).std(0, ddof=1) / math.sqrt(2)
    needed = critical_t(len(race) - 1, TAIL) * noise
    excess = (means[champion] - means - needed).max(1)
    runner_up = int(np.argmax(excess))
    places = [champion, runner_up] if excess[runner_up] > 0 else [champion]
    return [race[place].trial for place in places]
