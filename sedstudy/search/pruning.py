"""The pruning rule. All scores are costs here, so lower is better."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from sedstudy.config.space_file import Pruning
from sedstudy.metrics.events import Floats
from sedstudy.search.pareto import pareto_ranks

MIN_PEERS = 4
MIN_AGREEMENT = 0.3
AGREEMENT_BY_CHANCE = 1.28
"""In deviations of a correlation between unrelated scores. One in ten lies above it."""


def rung_epochs(rungs: Sequence[float], epochs: int) -> dict[int, int]:
    """Gives each rung's epoch, by its place in `rungs`.

    Of several rungs on one epoch the first counts, and the last epoch has none.
    """
    by_epoch: dict[int, int] = {}
    for index, share in enumerate(rungs):
        by_epoch.setdefault(max(int(share * epochs + 0.5), 1), index)
    return {index: epoch for epoch, index in by_epoch.items() if epoch < epochs}


def survives(pruning: Pruning, own: Floats, peers: Floats, at_rung: Floats, at_end: Floats) -> bool:
    """Decides whether a trial goes on from a rung.

    Args:
        pruning: The study's rule.
        own: The trial's costs at this rung.
        peers: The costs of all trials that reached this rung before it.
        at_rung: The complete trials' costs at this rung.
        at_end: The same trials' final costs.
    """
    if goes_on(own, peers, pruning.keep):
        return True
    return pruning.cautious and is_spared(own, at_rung, at_end)


def goes_on(own: Floats, peers: Floats, keep: float) -> bool:
    """Whether a trial is in the best `keep` share at its rung, by Pareto rank. Ties stay."""
    if len(peers) < MIN_PEERS:
        return True
    ranks = pareto_ranks(np.vstack([own, peers]))
    ahead = (ranks < ranks[0]).sum()
    return bool(ahead < keep * len(ranks) - 1e-9)


def is_spared(own: Floats, at_rung: Floats, at_end: Floats) -> bool:
    """Whether the complete trials give reason to doubt that stopping here is safe."""
    if len(at_end) < MIN_PEERS:
        return True
    winners_at_rung = at_rung[pareto_ranks(at_end) == 0]
    if (own <= winners_at_rung).all(1).any():
        return True
    by_chance = AGREEMENT_BY_CHANCE / math.sqrt(len(at_end) - 1)
    return rank_agreement(at_rung, at_end) < max(MIN_AGREEMENT, by_chance)


def rank_agreement(early: Floats, late: Floats) -> float:
    """Spearman's correlation, as a mean over the objectives. One where all tie counts as 0."""
    correlations = [
        scipy.stats.spearmanr(first, second).statistic if np.ptp(first) and np.ptp(second) else 0
        for first, second in zip(early.T, late.T, strict=True)
    ]
    return float(np.mean(correlations))
