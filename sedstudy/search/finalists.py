"""Chooses the finalists from the search, and the leaders from the finalists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sedstudy.config.space import Space
from sedstudy.config.space_file import Confirm
from sedstudy.metrics.events import Floats
from sedstudy.search.pareto import Objectives, best_points, costs_of
from sedstudy.search.score_model import ScoreModel
from sedstudy.stats.intervals import TAIL, critical_t
from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import RunRecord


@dataclass(frozen=True)
class Selector:
    """Ranks trials by what they can be expected to score on other seeds."""

    objectives: Objectives
    modelled: Space | None = None
    """The space, if the score model is to say that. Otherwise each trial's own runs do."""

    def finalists(self, ledger: Ledger, confirm: Confirm) -> list[int]:
        """Picks the search's best trials, or keeps those that were picked from the same search."""
        if confirm.trials:
            existing = [number for number in confirm.trials if number < len(ledger.trials)]
            others = [number for number in existing if not ledger.trials[number].is_baseline]
            return list(dict.fromkeys(others))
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
        costs = costs_of([trial.metrics for trial in complete], self.objectives)
        if self.modelled:
            model = ScoreModel(self.modelled, self.objectives, ledger.trials)
            costs = model.costs(model.places_of(complete))
        best = best_points(costs, self.objectives, wanted, without=baseline)
        return [complete[place].trial for place in best]

    def leaders(self, ledger: Ledger, race: Sequence[RunRecord]) -> list[int]:
        """Picks the finalist that is best after its second run.

        A second leader joins it only by beating it on some objective by more than the runs' noise.
        """
        trials = [ledger.trials[run.trial] for run in race]
        searched = costs_of([trial.metrics for trial in trials], self.objectives)
        raced = costs_of([run.metrics for run in race], self.objectives)
        means: Floats = (searched + raced) / 2
        if self.modelled:
            model = ScoreModel(self.modelled, self.objectives, [*ledger.trials, *race])
            means = model.costs(model.places_of(trials))
        champion = best_points(means, self.objectives, 1)[0]
        if len(race) < 2:
            return [race[champion].trial]
        # A difference of two means of two runs varies as much as one run does.
        noise = (searched - raced).std(0, ddof=1) / math.sqrt(2)
        needed = critical_t(len(race) - 1, TAIL) * noise
        excess = (means[champion] - means - needed).max(1)
        runner_up = int(np.argmax(excess))
        places = [champion, runner_up] if excess[runner_up] > 0 else [champion]
        return [race[place].trial for place in places]
