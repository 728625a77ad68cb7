"""Proposes the next point, never one that has been trained."""

import json
import random
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from sedstudy.config.axis import Axis
from sedstudy.config.space import Point, Space
from sedstudy.config.space_file import Sampler
from sedstudy.files import digest_of
from sedstudy.search.journal import Trial
from sedstudy.search.pareto import Objectives, costs_of, pareto_ranks

SAMPLER_TRIES = 4
RANDOM_TRIES = 1000
NSGA_POPULATION = 12
RECENT_TRIALS, EARLIER_BEST, FORGOTTEN_AT_ONCE = 300, 40, 100
"""`tpe` and `gp` fit a model for every proposal, so what they learn from is bounded."""


class Proposer:
    """The sampler works on a copy of the study, so that a repeated proposal leaves no trace in the journal."""

    def __init__(
        self, space: Space, sampler: Sampler, objectives: Objectives, trials: Sequence[Trial]
    ) -> None:
        self.space, self.sampler, self.objectives, self.trials = space, sampler, objectives, trials
        self._distributions = {axis.name: _distribution(axis) for axis in space.axes}
        self._cells = space.cells()
        if self._cells is not None:
            random.Random(sampler.seed).shuffle(self._cells)
        self._copy = optuna.create_study(directions=list(objectives.values()))
        self._seen = self._forgotten = 0
        self._untold: dict[int, int] = {}
        self._taken: set[str] = set()

    def point_of(self, trial: Trial) -> Point:
        return self.space.baseline if trial.is_baseline else self.space.point(trial.chosen)

    def propose(self) -> tuple[Point, dict[str, Any]] | None:
        """A new point and the sampler's own notes on it, or None once all are taken. It must become the next trial."""
        self._catch_up()
        # One seed for all trials would repeat its points after each restart.
        generator = random.Random(digest_of([self.sampler.seed, len(self.trials)]))
        for _ in range(0 if self.sampler.type in ("grid", "random") else SAMPLER_TRIES):
            asked, point = self._ask(generator.randrange(2**32))
            if point.identity not in self._taken:
                self._untold[len(self.trials)] = asked.number
                notes = self._copy.get_trials(deepcopy=False)[asked.number].system_attrs
                return point, {
                    name: value for name, value in notes.items() if name.endswith(":generation")
                }
            self._copy.tell(asked, state=TrialState.FAIL)
        drawn = (
            self.space.point(self.space.draw(generator))
            for _ in range(0 if self.sampler.type == "grid" else RANDOM_TRIES)
        )
        for candidates in (drawn, self._cells or ()):
            if spare := next(
                (point for point in candidates if point.identity not in self._taken), None
            ):
                return spare, {}
        return None

    def template(self, point: Point, notes: Mapping[str, Any]) -> FrozenTrial:
        """A baseline's value that lies outside its axis cannot be an Optuna parameter."""
        axes = [
            axis
            for axis in self.space.axes
            if axis.name in point.chosen and axis.contains(point.chosen[axis.name])
        ]
        return optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params={axis.name: _as_choice(point.chosen[axis.name]) for axis in axes},
            distributions={axis.name: self._distributions[axis.name] for axis in axes},
            system_attrs=dict(notes),
        )

    def _ask(self, seed: int) -> tuple[optuna.Trial, Point]:
        with warnings.catch_warnings(action="ignore"):
            self._copy.sampler = _make_sampler(self.sampler.type, seed)
            asked = self._copy.ask()
            return asked, self.space.point(self.space.choose(lambda axis: _suggest(asked, axis)))

    def _catch_up(self) -> None:
        new = self.trials[self._seen :]
        self._seen = len(self.trials)
        self._taken.update(self.point_of(trial).identity for trial in new)
        forgotten = (len(self.trials) - RECENT_TRIALS) // FORGOTTEN_AT_ONCE * FORGOTTEN_AT_ONCE
        if self.sampler.type in ("tpe", "gp") and forgotten > self._forgotten:
            self._copy, self._untold = (
                optuna.create_study(directions=list(self.objectives.values())),
                {},
            )
            self._forgotten, new = (
                forgotten,
                [*self._best_of(self.trials[:forgotten]), *self.trials[forgotten:]],
            )
        for trial in new:
            # Samplers model only the axes that every trial has, so a baseline that is off an axis would hide that axis.
            learns = self.sampler.type not in ("grid", "random") and len(
                trial.frozen.params
            ) == len(trial.chosen)
            if learns and trial.number not in self._untold:
                self._untold[trial.number] = len(self._copy.get_trials(deepcopy=False))
                self._copy.add_trial(self.template(self.point_of(trial), trial.frozen.system_attrs))
        for number, position in list(self._untold.items()):
            state, values = self.trials[number].frozen.state, self.trials[number].frozen.values
            if state == TrialState.PRUNED and self.sampler.type != "tpe":
                # These samplers ignore pruned trials, and would keep proposing what is pruned or diverges.
                values = self._worst_values()
                state = TrialState.COMPLETE if values else TrialState.RUNNING
            if state != TrialState.RUNNING:
                self._copy.tell(position, values, state)
                del self._untold[number]

    def _best_of(self, trials: Sequence[Trial]) -> list[Trial]:
        complete = [trial for trial in trials if trial.state == "complete"]
        ranks = pareto_ranks(costs_of([trial.metrics for trial in complete], self.objectives))
        return [complete[index] for index in sorted(ranks.argsort(kind="stable")[:EARLIER_BEST])]

    def _worst_values(self) -> list[float] | None:
        complete = [trial.metrics for trial in self.trials if trial.state == "complete"]
        worst = {"maximize": min, "minimize": max}
        return (
            [worst[way](one[name] for one in complete) for name, way in self.objectives.items()]
            if complete
            else None
        )


def _make_sampler(kind: str, seed: int) -> optuna.samplers.BaseSampler:
    if kind == "nsga2":
        return optuna.samplers.NSGAIISampler(population_size=NSGA_POPULATION, seed=seed)
    return (
        optuna.samplers.GPSampler(seed=seed)
        if kind == "gp"
        else optuna.samplers.TPESampler(seed=seed)
    )


def _as_choice(value: Any) -> Any:
    """Optuna's choices cannot be lists."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.values:
        return CategoricalDistribution([_as_choice(value) for value in axis.values])
    if axis.is_integer:
        return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)


def _suggest(asked: optuna.Trial, axis: Axis) -> Any:
    if axis.values:
        choices = [_as_choice(value) for value in axis.values]
        return axis.values[choices.index(asked.suggest_categorical(axis.name, choices))]
    if axis.is_integer:
        return asked.suggest_int(axis.name, int(axis.low), int(axis.high), log=axis.log)
    return float(asked.suggest_float(axis.name, axis.low, axis.high, log=axis.log))
