"""Fronts and hypervolume, for objectives in either direction."""

from collections.abc import Collection, Mapping, Sequence

import moocore
import numpy as np

from sedstudy.config.space_file import Direction
from sedstudy.metrics.events import Floats, Ints

Objectives = Mapping[str, Direction]


def costs_of(scores: Sequence[Mapping[str, float]], objectives: Objectives) -> Floats:
    """Turns each point's metrics into a (point, objective) array in which lower is better."""
    values = np.array([[one[name] for name in objectives] for one in scores], dtype=np.float64)
    signs = [-1 if direction == "maximize" else 1 for direction in objectives.values()]
    return values.reshape(len(scores), len(objectives)) * signs


def pareto_ranks(costs: Floats) -> Ints:
    """Ranks points: 0 on the front, 1 on the front of the rest, and so on. Ties share a rank."""
    if costs.shape[1] == 1 or not len(costs):
        return np.unique(costs[:, 0], return_inverse=True)[1]
    ranks = moocore.pareto_rank(costs).astype(np.int64)
    return ranks - ranks.min()


def reference_point(costs: Floats, objectives: Objectives) -> Floats:
    """Gives the corner that hypervolume is measured from.

    It is 0 for a score. For an error it is 1, which detecting nothing gives, or the worst seen.
    """
    minimised = np.array([direction == "minimize" for direction in objectives.values()])
    return np.where(minimised, costs.max(0, initial=1), 0.0)


def hypervolume(costs: Floats, reference: Floats) -> float:
    """Measures the region that the points dominate, up to the reference point."""
    inside = costs[(costs < reference).all(1)]
    if not len(inside):
        return 0.0
    if costs.shape[1] == 1:
        return float(reference[0] - inside.min())
    return float(moocore.hypervolume(inside, ref=reference))


def best_points(
    costs: Floats, objectives: Objectives, wanted: int, without: Collection[int] = ()
) -> list[int]:
    """Picks the best points, rank by rank.

    Within a rank, it takes the point that adds the most hypervolume to those already taken from
    that rank. The points in `without` are never taken, but they count in the others' ranks.
    """
    ranks = pareto_ranks(costs)
    reference = reference_point(costs, objectives)
    best: list[int] = []
    for rank in np.unique(ranks):
        members = np.flatnonzero(ranks == rank).tolist()
        remaining = [point for point in members if point not in without]
        taken: list[int] = []
        while remaining and len(best) + len(taken) < wanted:
            merits = [
                (hypervolume(costs[[*taken, point]], reference), -costs[point].sum())
                for point in remaining
            ]
            taken.append(remaining.pop(merits.index(max(merits))))
        best += taken
    return best
