"""Estimates what each configuration scores on average, from runs that each had their luck.

A score is the sum of an effect of each axis, their interplay, a cost or gain of leaving the
baseline, and noise. The runs decide how large each of these is. So a trial is believed as far as
the trials that are like it bear it out.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sedstudy.config.axis import Axis
from sedstudy.config.space import Space
from sedstudy.metrics.events import Floats
from sedstudy.search.gaussian_process import fit_weights
from sedstudy.search.pareto import Objectives, costs_of, pareto_ranks
from sedstudy.store.runs import RunName, RunRecord

# The parts' usual shares of the scores' variance, before any run.
ALL_AXES = 0.8
INTERPLAY = 0.2
LEAVING_THE_BASELINE = 0.5
SEED = 1.0
NOISE = 0.3
UNFINISHED = 0.3
"""The further noise of a score that is only foreseen from a rung."""

REACH = 0.5
"""Values this far apart, as a share of their range, still have much in common."""
LIKENESS_KEPT = 0.6
"""Of two configurations' interplay, after one axis has changed."""
OUTLIER_DEVIATIONS = 3
LATEST_RUNS = 100
BEST_EARLIER_RUNS = 30
OFF_AXIS = -1.0


class ScoreModel:
    """A model of the objectives over a space, fitted to some runs.

    Args:
        space: Its axes are what the scores depend on.
        objectives: What is modelled.
        runs: At least one must be complete. Those that are running only count as places that
            need no further look.
    """

    def __init__(self, space: Space, objectives: Objectives, runs: Sequence[RunRecord]) -> None:
        self.axes = space.axes
        self._axis_named = {axis.name: axis for axis in space.axes}
        self._baseline = space.baseline
        self._at_baseline = self._baseline.acting
        self._labels = {run.trial: run.label for run in runs if run.purpose == "search"}
        self._oddities = {"": OFF_AXIS}
        self._is_ordered = np.array([*map(_is_ordered, self.axes), False])
        self._origin = self.places([self._at_baseline])

        known, costs = _most_telling(*_final_costs(runs, objectives))
        self.runs = known
        """Those that it has learned from."""
        self._centre = costs.mean(0)
        self.scale: Floats = np.maximum(costs.std(0), 1e-6)
        """Each objective's deviation over the runs."""
        values = (costs - self._centre) / self.scale

        self._known = self.places_of(known)
        seeds = np.array([run.seed for run in known])
        of_runs = [
            seeds[:, None] == seeds,
            np.eye(len(known)),
            np.diag([run.state != "complete" for run in known]),
        ]
        parts = np.concatenate([self._parts(self._known, self._known), of_runs])
        per_axis = [ALL_AXES / max(len(self.axes), 1)] * len(self._is_ordered)
        usual = [*per_axis, INTERPLAY, LEAVING_THE_BASELINE, SEED, NOISE, UNFINISHED]
        weights = fit_weights(parts, np.array(usual), values)
        self._weights = weights[: -len(of_runs)]
        self._noise = weights[-2]
        self._among_known = np.tensordot(weights, parts, 1)
        self._coefficients = np.linalg.solve(self._among_known, values)
        self._running = self.places_of([run for run in runs if run.state == "running"])

    def places(self, choices: Sequence[Mapping[str, Any]]) -> Floats:
        """Turns choices into (configuration, axis) numbers. A last column is for `places_of`.

        An axis that does not act counts as being at the baseline's value.
        """
        places = np.full((len(choices), len(self.axes) + 1), OFF_AXIS)
        for column, axis in enumerate(self.axes):
            absent = self._at_baseline.get(axis.name, axis.examples[0])
            places[:, column] = _places_on(axis, [own.get(axis.name, absent) for own in choices])
        return places

    def places_of(self, runs: Sequence[RunRecord]) -> Floats:
        """Does the same for runs. The last column numbers how they differ beyond the axes."""
        places = self.places([run.parameters for run in runs])
        for row, run in enumerate(runs):
            places[row, -1] = self._oddities.setdefault(self._oddity(run), len(self._oddities))
        return places

    def _oddity(self, run: RunRecord) -> str:
        """Its name in `include`, and any choices that the space has lost since it ran."""
        lost = {
            name: value
            for name, value in run.parameters.items()
            if value != self._baseline.settings.get(name) and not self._has_place(name, value)
        }
        return self._labels[run.trial] + (repr(lost) if lost else "")

    def _has_place(self, name: str, value: Any) -> bool:
        axis = self._axis_named.get(name)
        return axis is not None and (not axis.values or value in axis.values)

    def costs(self, places: Floats) -> Floats:
        """Gives the expected (configuration, objective) costs, of which lower is better."""
        values = self._covariance(places, self._known) @ self._coefficients
        return self._centre + self.scale * values

    def doubts(self, places: Floats, beside: Floats) -> Floats:
        """How unsure each configuration's difference from one other is, in units of `scale`.

        It is the deviation that will be left once the running runs have ended.
        """
        anchors = np.concatenate([self._known, self._running])
        with_running = self._covariance(anchors, self._running)
        among_anchors = np.hstack(
            [np.vstack([self._among_known, with_running[: len(self._known)].T]), with_running]
        )
        running = np.arange(len(self._known), len(anchors))
        among_anchors[running, running] += self._noise

        gaps = self._covariance(places, anchors) - self._covariance(beside, anchors)
        explained = (gaps @ np.linalg.inv(among_anchors) * gaps).sum(1)
        before_any_run = self._variance(places) + self._variance(beside)
        before_any_run -= 2 * self._covariance(places, beside)[:, 0]
        return np.sqrt((before_any_run - explained).clip(0))

    def _variance(self, places: Floats) -> Floats:
        """Every part but the last is 1 between a configuration and itself."""
        return self._weights[:-1].sum() + self._weights[-1] * self._distance(places) ** 2

    def _covariance(self, first: Floats, second: Floats) -> Floats:
        return np.tensordot(self._weights, self._parts(first, second), 1)

    def _parts(self, first: Floats, second: Floats) -> Floats:
        """(part, first, second): one for each axis, the interplay, and leaving the baseline."""
        by_axis = self._likeness(first, second)
        interplay = (LIKENESS_KEPT + (1 - LIKENESS_KEPT) * by_axis).prod(0)
        leaving = np.outer(self._distance(first), self._distance(second))
        return np.concatenate([by_axis, [interplay, leaving]])

    def _distance(self, places: Floats) -> Floats:
        """From the baseline. It is 1 if half the axes have changed."""
        return 2 * (1 - self._likeness(places, self._origin)).mean(0)[:, 0]

    def _likeness(self, first: Floats, second: Floats) -> Floats:
        """(axis, first, second), from 0 to 1."""
        gaps = first.T[:, :, None] - second.T[:, None]
        likeness = (gaps == 0).astype(float)
        likeness[self._is_ordered] = np.exp(-((gaps[self._is_ordered] / REACH) ** 2))
        return likeness


def _is_ordered(axis: Axis) -> bool:
    return all(type(value) in (int, float) for value in axis.examples)


def _places_on(axis: Axis, values: Sequence[Any]) -> list[float]:
    """Numbers lie from 0 to 1 in their order. Other values are only numbered."""
    if not axis.values:
        return [_place_in_range(axis, value) for value in values]
    listed = list(axis.values)
    step = 1.0
    if _is_ordered(axis):
        listed.sort()
        step = 1 / max(len(listed) - 1, 1)
    return [listed.index(value) * step if value in listed else OFF_AXIS for value in values]


def _place_in_range(axis: Axis, value: Any) -> float:
    """The baseline, or a trial from before the range was narrowed, may lie outside it."""
    if not isinstance(value, int | float) or (axis.log and value <= 0):
        return OFF_AXIS
    if axis.log:
        return math.log(value / axis.low) / math.log(axis.high / axis.low)
    return (value - axis.low) / (axis.high - axis.low)


def _final_costs(
    runs: Sequence[RunRecord], objectives: Objectives
) -> tuple[list[RunRecord], Floats]:
    """The runs that say something of their configuration, and what each did or would end at."""
    complete = [run for run in runs if run.state == "complete"]
    ended = costs_of([run.metrics for run in complete], objectives)
    costs = {run.name: own for run, own in zip(complete, ended, strict=True)}
    costs |= _foreseen(runs, objectives)
    # A trial that fails must count as bad, or the doubt about it would draw the search there.
    known = [run for run in runs if run.is_settled or (run.failure and not run.superseded)]
    worst = np.max(list(costs.values()), 0)
    known_costs = np.array([costs.get(run.name, worst) for run in known])
    # The race may be on a harder fold, where a limit from the search would make all runs alike.
    searched = [run.purpose == "search" for run in known]
    known_costs[searched] = _without_outliers(known_costs[searched])
    return known, known_costs


def _foreseen(runs: Sequence[RunRecord], objectives: Objectives) -> dict[RunName, Floats]:
    """Where each pruned run would have ended, going by how the complete ones did from its rung."""
    foreseen = {}
    for rung in {max(run.rungs) for run in runs if run.state == "pruned" and run.rungs}:
        scored = [run for run in runs if rung in run.rungs]
        scored = [run for run in scored if run.rungs[rung].values.keys() >= objectives.keys()]
        complete = [run for run in scored if run.state == "complete"]
        stopped = [run for run in scored if not run.rungs[rung].went_on]
        if len(complete) < 2:
            continue
        early = costs_of([run.rungs[rung].values for run in complete], objectives)
        late = costs_of([run.metrics for run in complete], objectives)
        together = ((early - early.mean(0)) * (late - late.mean(0))).mean(0)
        slope = (together / np.maximum(early.var(0), 1e-12)).clip(0, None)
        behind = costs_of([run.rungs[rung].values for run in stopped], objectives) - early.mean(0)
        for run, own in zip(stopped, late.mean(0) + slope * behind, strict=True):
            foreseen[run.name] = own
    return foreseen


def _without_outliers(costs: Floats) -> Floats:
    """A run that collapsed counts as a poor one. It must not hide the differences of the rest."""
    middle = np.median(costs, 0)
    better_half = np.sqrt(2 * np.mean(np.minimum(costs - middle, 0) ** 2, 0))
    return np.where(
        better_half > 0, np.minimum(costs, middle + OUTLIER_DEVIATIONS * better_half), costs
    )


def _most_telling(runs: list[RunRecord], costs: Floats) -> tuple[list[RunRecord], Floats]:
    """Bounds the cost of a fit: the latest runs, and the best of those before them."""
    earlier = max(len(runs) - LATEST_RUNS, 0)
    best = pareto_ranks(costs[:earlier]).argsort(kind="stable")[:BEST_EARLIER_RUNS]
    kept = [*best, *range(earlier, len(runs))]
    return [runs[place] for place in kept], costs[kept]
