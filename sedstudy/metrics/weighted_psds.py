"""PSDS under many weightings of the clips at once, for the bootstrap.

It reads each curve at a grid of rates, and a cross-trigger keeps the cost that it has on the
clips as they are. Both are close enough for the spread between weightings, which is all it is for.
"""

import numba
import numpy as np

from sedstudy.metrics.events import Floats, Ints
from sedstudy.metrics.exact_psds import ExactPsds
from sedstudy.metrics.roc import Scenario
from sedstudy.metrics.sweep import Changes

GRID_STEPS = 200


def weighted_psds(psds: ExactPsds, values: Floats, scenario: Scenario, weights: Floats) -> Floats:
    """Gives the PSDS of (class, frame) scores under each row of (weighting, clip) weights."""
    truth = psds.truth
    by_clip = np.ascontiguousarray(weights.T, dtype=np.float32)
    classes = np.zeros((len(weights), 1))
    sums = np.zeros((len(weights), GRID_STEPS))
    squares = np.zeros((len(weights), GRID_STEPS))
    for label in truth.present:
        changes = psds.changes(label, values[label], scenario)
        order = np.argsort(-changes.scores)
        scores, costs, hits, clips = Changes._make(column[order] for column in changes)
        max_costs = scenario.max_rate * np.maximum(weights @ truth.known_hours(label), 1e-12)
        best_hits = _best_hits(scores, costs, hits, clips, by_clip, max_costs)
        events = weights[:, truth.events[label].clips].sum(1, keepdims=True)
        recalls = np.maximum.accumulate(best_hits, 1) / np.maximum(events, 1)
        # A class that a weighting leaves no event of is in none of its means.
        classes += events > 0
        sums += recalls
        squares += recalls**2
    classes = np.maximum(classes, 1)
    means = sums / classes
    spreads = np.sqrt(np.maximum(squares / classes - means**2, 0))
    return np.maximum(means - scenario.alpha_st * spreads, 0).mean(1)


@numba.njit(cache=True)
def _best_hits(
    scores: Floats, costs: Floats, hits: Ints, clips: Ints, weights: Floats, max_costs: Floats
) -> Floats:
    """The most hits that any threshold gives at each step of cost, as (weighting, step).

    The changes come by falling score, and `weights` is (clip, weighting).
    """
    count = weights.shape[1]
    best = np.zeros((count, GRID_STEPS))
    cost = np.zeros(count)
    found = np.zeros(count)
    may_be_better = False
    for change in range(len(scores)):
        weight = weights[clips[change]]
        own_cost = costs[change]
        own_hits = hits[change]
        in_range = 0
        for row in range(count):
            cost[row] += weight[row] * own_cost
            found[row] += weight[row] * own_hits
            in_range += cost[row] < max_costs[row]
        may_be_better |= own_hits > 0 or own_cost < 0
        is_tied = change + 1 < len(scores) and scores[change + 1] == scores[change]
        if is_tied or not (may_be_better and in_range):
            continue
        may_be_better = False
        for row in range(count):
            step = int(min(max(cost[row], 0) / max_costs[row], 1) * GRID_STEPS + 0.5)
            if step < GRID_STEPS:
                best[row, step] = max(best[row, step], found[row])
    return best
