"""Fronts and hypervolume, for objectives in either direction."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import moocore
import numpy as np

from sedstudy.metrics.events import Floats, Ints

Direction = Literal["maximize", "minimize"]
Objectives = Mapping[str, Direction]


def costs_of(scores: Sequence[Mapping[str, float]], objectives: Objectives) -> Floats:
    """(point, objective), where lower is better."""
    rows = [
        [
            -one[name] if direction == "maximize" else one[name]
            for name, direction in objectives.items()
        ]
        for one in scores
    ]
    return np.array(rows, dtype=np.float64).reshape(len(scores), len(objectives))


def pareto_ranks(costs: Floats) -> Ints:
    """0 on the front, 1 on the front of the rest, and so on. Equal points share a rank."""
    if costs.shape[1] == 1 or not len(costs):
        return np.unique(costs[:, 0], return_inverse=True)[1]
    ranks = moocore.pareto_rank(costs).astype(np.int64)
    return ranks - ranks.min()


def reference_point(costs: Floats, objectives: Objectives) -> Floats:
    """0 for a score. For an error, 1, which detecting nothing gives, or the worst seen if that is more."""
    minimised = np.array([direction == "minimize" for direction in objectives.values()])
    return np.where(minimised, costs.max(0, initial=1), 0.0)


def hypervolume(costs: Floats, reference: Floats) -> float:
    inside = costs[(costs < reference).all(1)]
    if not len(inside):
        return 0.0
    return float(
        reference[0] - inside.min()
        if costs.shape[1] == 1
        else moocore.hypervolume(inside, ref=reference)
    )


def best_points(
    costs: Floats, objectives: Objectives, wanted: int, without: Collection[int] = ()
) -> list[int]:
    """Rank by rank, and within a rank the point that adds the most hypervolume to those already taken from it.

    The points in `without` are never taken, but they count in the ranks of the others.
    """
    ranks, reference = pareto_ranks(costs), reference_point(costs, objectives)
    best: list[int] = []
    for rank in np.unique(ranks):
        remaining = [
            point for point in np.flatnonzero(ranks == rank).tolist() if point not in without
        ]
        first = len(best)
        while remaining and len(best) < wanted:
            gains = [
                (hypervolume(costs[[*best[first:], point]], reference), -costs[point].sum())
                for point in remaining
            ]
            best.append(remaining.pop(gains.index(max(gains))))
    return best
