"""The `bayes` sampler: tries next what the score model thinks may well be best."""

import random
from collections.abc import Collection, Sequence

import numpy as np

from sedstudy.config.space import Choices, Point, Space
from sedstudy.metrics.events import Floats
from sedstudy.search.gaussian_process import on_one_thread
from sedstudy.search.pareto import Objectives
from sedstudy.search.score_model import ScoreModel
from sedstudy.store.runs import RunRecord

FEWEST_COMPLETE = 3
"""With fewer complete trials there is nothing to fit."""
CANDIDATES = 200
PARENTS = 3
SHORTLIST = 6
OPTIMISM = 1.0
"""A candidate is valued at this many deviations better than it is expected to be."""


@on_one_thread
def most_promising(
    space: Space,
    objectives: Objectives,
    trials: Sequence[RunRecord],
    taken: Collection[str],
    generator: random.Random,
) -> Point | None:
    """Proposes a point whose identity is not `taken`, or None if it has no basis or finds none."""
    complete = [trial for trial in trials if trial.state == "complete"]
    if len(complete) < FEWEST_COMPLETE:
        return None
    model = ScoreModel(space, objectives, trials)
    # Each proposal weighs the objectives anew, so that together they spread along the front.
    shares = np.array([generator.gammavariate(2, 1) for _ in objectives])
    weights = shares / shares.sum() / model.scale

    # A long study has more trials than the model keeps.
    complete = [trial for trial in model.runs if trial.state == "complete"] or complete
    tried = model.places_of(complete)
    best = np.argsort(model.costs(tried) @ weights, kind="stable")[:PARENTS]
    parents = [complete[place].chosen for place in best]

    def hoped_costs(places: Floats) -> Floats:
        return model.costs(places) @ weights - OPTIMISM * model.doubts(places, tried[best[:1]])

    candidates = [_varied(space, generator.choice(parents), generator) for _ in range(CANDIDATES)]
    places, firsts = np.unique(model.places(candidates), axis=0, return_index=True)
    known = set(map(tuple, tried))
    shortlist: list[Point] = []
    for place in np.argsort(hoped_costs(places), kind="stable"):
        if len(shortlist) < SHORTLIST and tuple(places[place]) not in known:
            point = _as_point(space, candidates[firsts[place]])
            if point.identity not in taken:
                shortlist.append(point)
    if not shortlist:
        return None
    # Only now is it known which of their choices act.
    return shortlist[hoped_costs(model.places([point.acting for point in shortlist])).argmin()]


def _varied(space: Space, parent: Choices, generator: random.Random) -> Choices:
    """A value on every axis: the parent's, but for any share of them that is drawn anew."""
    redrawn = generator.random()
    varied = {}
    for axis in space.axes:
        is_kept = axis.contains(parent.get(axis.name, ...)) and generator.random() > redrawn
        varied[axis.name] = parent[axis.name] if is_kept else axis.draw(generator)
    return varied


def _as_point(space: Space, values: Choices) -> Point:
    return space.point(space.choose(lambda axis: values[axis.name]))
