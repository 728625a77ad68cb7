"""Proposes the next point, never one that has been trained."""

import functools
import random
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.trial import TrialState

from sedstudy.config.space import Point, Space
from sedstudy.config.space_file import Sampler
from sedstudy.files import digest_of
from sedstudy.search.bayes import most_promising
from sedstudy.search.optuna_trials import as_running_trial, lies_on_axes, state_of, suggest
from sedstudy.search.pareto import Objectives, costs_of, pareto_ranks
from sedstudy.store.runs import RunRecord

SAMPLER_TRIES = 4
RANDOM_TRIES = 1000
NSGA_POPULATION = 12
# `tpe` and `gp` fit a model for every proposal, so what they learn from is bounded.
RECENT_TRIALS = 300
EARLIER_BEST = 40
FORGOTTEN_AT_ONCE = 100

Proposal = tuple[Point, dict[str, Any]]
"""A point, and the sampler's own notes on it."""


class Proposer:
    """Asks the study's sampler. Optuna's learn from a copy of the trials that is kept in memory."""

    def __init__(self, space: Space, sampler: Sampler, objectives: Objectives) -> None:
        self.space = space
        self.sampler = sampler
        self.objectives = objectives
        self._asks_optuna = sampler.type in ("tpe", "gp", "nsga2")

        self._copy = self._new_copy()
        self._untold: dict[int, int] = {}
        """For each trial whose end the copy has not heard of, its number in the copy."""
        self._forgotten = 0
        self._taken: set[str] = set()
        self._seen = 0
        self._latest: Proposal | None = None

    def propose(self, trials: Sequence[RunRecord]) -> Proposal | None:
        """Proposes the trial after `trials`, or returns None once every point is taken.

        Asked again before that trial has started, it gives the same answer.
        """
        if len(trials) != self._seen:
            self._catch_up(trials)
            self._latest = self._new_proposal(trials)
        return self._latest

    @functools.cached_property
    def _cells(self) -> list[Point]:
        cells = self.space.cells() or []
        random.Random(self.sampler.seed).shuffle(cells)
        return cells

    def _new_proposal(self, trials: Sequence[RunRecord]) -> Proposal | None:
        number = len(trials)
        # One seed for all trials would repeat its points after each restart.
        generator = random.Random(digest_of([self.sampler.seed, number]))
        if self.sampler.type == "bayes":
            best = most_promising(self.space, self.objectives, trials, self._taken, generator)
            if best is not None:
                return best, {}
        for _ in range(SAMPLER_TRIES if self._asks_optuna else 0):
            asked, point = self._ask(generator.randrange(2**32))
            if point.identity not in self._taken:
                self._untold[number] = asked.number
                return point, self._notes_on(asked)
            self._copy.tell(asked, state=TrialState.FAIL)
        for point in self._spare_points(generator):
            if point.identity not in self._taken:
                return point, {}
        return None

    def _spare_points(self, generator: random.Random) -> Iterator[Point]:
        if self.sampler.type != "grid":
            for _ in range(RANDOM_TRIES):
                yield self.space.point(self.space.draw(generator))
        yield from self._cells

    def _ask(self, seed: int) -> tuple[optuna.Trial, Point]:
        with warnings.catch_warnings(action="ignore"):
            self._copy.sampler = _make_sampler(self.sampler.type, seed)
            asked = self._copy.ask()
            return asked, self.space.point(self.space.choose(lambda axis: suggest(asked, axis)))

    def _notes_on(self, asked: optuna.Trial) -> dict[str, Any]:
        """NSGA-II must find each trial's generation again after a restart."""
        notes = self._copy.get_trials(deepcopy=False)[asked.number].system_attrs
        return {name: value for name, value in notes.items() if name.endswith(":generation")}

    def _new_copy(self) -> optuna.Study:
        return optuna.create_study(directions=list(self.objectives.values()))

    def _catch_up(self, trials: Sequence[RunRecord]) -> None:
        new = trials[self._seen :]
        self._seen = len(trials)
        self._taken.update(digest_of(trial.settings) for trial in new)
        if not self._asks_optuna:
            return
        forgotten = (len(trials) - RECENT_TRIALS) // FORGOTTEN_AT_ONCE * FORGOTTEN_AT_ONCE
        if self.sampler.type in ("tpe", "gp") and forgotten > self._forgotten:
            self._copy = self._new_copy()
            self._untold = {}
            self._forgotten = forgotten
            new = [*self._best_of(trials[:forgotten]), *trials[forgotten:]]
        for trial in new:
            # Samplers model only the axes that every trial has, so a baseline that is off an
            # axis would hide that axis.
            if trial.trial not in self._untold and lies_on_axes(trial, self.space.axes):
                self._untold[trial.trial] = len(self._copy.get_trials(deepcopy=False))
                self._copy.add_trial(as_running_trial(trial, self.space.axes))
        for number in list(self._untold):
            self._tell_if_ended(trials[number], trials)

    def _tell_if_ended(self, trial: RunRecord, trials: Sequence[RunRecord]) -> None:
        state = state_of(trial)
        values = None
        if state == TrialState.COMPLETE:
            values = [trial.metrics[name] for name in self.objectives]
        elif state == TrialState.PRUNED and self.sampler.type != "tpe":
            # These samplers ignore pruned trials, and would keep proposing such points.
            values = self._worst_values(trials)
            state = TrialState.COMPLETE if values else TrialState.RUNNING
        if state != TrialState.RUNNING:
            self._copy.tell(self._untold.pop(trial.trial), values, state)

    def _best_of(self, trials: Sequence[RunRecord]) -> list[RunRecord]:
        complete = [trial for trial in trials if trial.state == "complete"]
        ranks = pareto_ranks(costs_of([trial.metrics for trial in complete], self.objectives))
        return [complete[place] for place in sorted(ranks.argsort(kind="stable")[:EARLIER_BEST])]

    def _worst_values(self, trials: Sequence[RunRecord]) -> list[float] | None:
        complete = [trial.metrics for trial in trials if trial.state == "complete"]
        if not complete:
            return None
        worst = []
        for name, direction in self.objectives.items():
            values = [metrics[name] for metrics in complete]
            worst.append(min(values) if direction == "maximize" else max(values))
        return worst


def _make_sampler(kind: str, seed: int) -> optuna.samplers.BaseSampler:
    if kind == "nsga2":
        return optuna.samplers.NSGAIISampler(population_size=NSGA_POPULATION, seed=seed)
    if kind == "gp":
        return optuna.samplers.GPSampler(seed=seed)
    return optuna.samplers.TPESampler(seed=seed)
