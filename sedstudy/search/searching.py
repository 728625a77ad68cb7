"""The search phase: which trial is next, and which trials stop early."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from sedstudy.config.space import Point, Space
from sedstudy.config.space_file import StudySpec
from sedstudy.search.pareto import costs_of
from sedstudy.search.phase import Moment
from sedstudy.search.pruning import rung_epochs, survives
from sedstudy.search.sampling import Proposer
from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import Rung, RunRecord

SEARCH_SHARE = 0.4
"""No trial starts after this share of `budget.within`. The rest is for the later phases."""
TRIALS_WORTH_A_RACE = 6


class Search:
    """Runs the baseline, then the sampler's proposals until the budget or the space is used up."""

    def __init__(self, space: Space, spec: StudySpec, data: str) -> None:
        self.reserved_runs = 0
        """Under a time limit, the search leaves time for this many runs of the later phases."""
        self.reserved_seeds = 0
        """However few its trials, it leaves time to compare one of them on this many seeds."""
        self.space = space
        self.spec = spec
        self.data = data
        self.named = space.named_points()
        self.proposer = Proposer(space, spec.sampler, spec.objectives)

    def decide(self, moment: Moment) -> RunRecord | None:
        """Gives an unfinished trial if there is one, and else a new one."""
        trials = moment.ledger.trials
        if not trials:
            return self._record(0, self.space.baseline, {})
        for trial in trials:
            if trial.state in ("running", "failed") and moment.needs_worker(trial):
                return trial
        for label, point in self.named.items():
            if all(trial.settings != point.settings for trial in trials):
                return dataclasses.replace(self._record(len(trials), point, {}), label=label)
        if moment.search_is_closed or self._budget_is_spent(moment):
            return None
        proposal = self.proposer.propose(trials)
        return self._record(len(trials), *proposal) if proposal else None

    def _budget_is_spent(self, moment: Moment) -> bool:
        budget = self.spec.budget
        if budget.trials and len(moment.ledger.distinct_trials) >= budget.trials:
            return True
        trials = len(moment.ledger.distinct_trials)
        if trials > 1 and (moment.time_used > SEARCH_SHARE or self._needs_the_time_left(moment)):
            return True
        if moment.runs_left <= self.reserved_runs and trials >= TRIALS_WORTH_A_RACE:
            return True
        return budget.hours is not None and moment.search_hours >= budget.hours

    def _needs_the_time_left(self, moment: Moment) -> bool:
        """The next trial, those that are running and the leader may all be as slow as any yet."""
        ledger = moment.ledger
        if not (self.reserved_seeds and ledger.complete_trials):
            return False
        slowest = max(ledger.complete_trials, key=lambda trial: trial.seconds)
        searching = [slowest] * (len(moment.busy) + 1)
        return not moment.fits(searching + [ledger.baseline, slowest] * self.reserved_seeds)

    def _record(self, number: int, point: Point, notes: dict[str, Any]) -> RunRecord:
        return RunRecord(
            trial=number,
            purpose="search",
            settings=point.settings,
            chosen=point.chosen,
            parameters=point.acting,
            is_baseline=number == 0,
            data=self.data,
            sampler_notes=notes,
        )

    def rungs_of(self, run: RunRecord) -> dict[int, int]:
        """Gives the epochs at which a run can be pruned, by the rung's place in `pruning.rungs`."""
        if run.purpose != "search" or self.spec.pruning is None:
            return {}
        return rung_epochs(self.spec.pruning.rungs, run.epochs)

    def judge(
        self, ledger: Ledger, trial: RunRecord, index: int, metrics: Mapping[str, float]
    ) -> Rung:
        """Decides whether a trial that has just reached a rung with these scores goes on."""
        objectives = self.spec.objectives
        assert self.spec.pruning is not None
        values = {name: metrics[name] for name in objectives}
        peers = [other for other in ledger.distinct_trials if index in other.rungs]
        peers = [other for other in peers if other.rungs[index].values.keys() >= values.keys()]
        complete = [other for other in peers if other.state == "complete"]
        went_on = (
            trial.is_baseline
            or bool(trial.label)
            or survives(
                self.spec.pruning,
                own=costs_of([values], objectives)[0],
                peers=costs_of([other.rungs[index].values for other in peers], objectives),
                at_rung=costs_of([other.rungs[index].values for other in complete], objectives),
                at_end=costs_of([other.metrics for other in complete], objectives),
            )
        )
        return Rung(self.rungs_of(trial)[index], values, went_on)
