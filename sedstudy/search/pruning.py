"""The pruning rule."""

from collections.abc import Sequence

import numpy as np

from sedstudy.config.space_file import Pruning
from sedstudy.metrics.events import Floats
from sedstudy.search.pareto import pareto_ranks

MIN_PEERS = 4
MIN_AGREEMENT = 0.3


def rung_epochs(rungs: Sequence[float], epochs: int) -> dict[int, int]:
    """Each rung's epoch, by its index. Of rungs on one epoch the first counts, and the last epoch has none."""
    by_epoch: dict[int, int] = {}
    for index, share in enumerate(rungs):
        by_epoch.setdefault(max(int(share * epochs + 0.5), 1), index)
    return {index: epoch for epoch, index in by_epoch.items() if epoch < epochs}


def survives(pruning: Pruning, own: Floats, peers: Floats, at_rung: Floats, at_end: Floats) -> bool:
    """The whole rule. `peers` reached this rung before, and `at_rung` and `at_end` are the complete trials' costs."""
    return goes_on(own, peers, pruning.keep) or (
        pruning.cautious and is_spared(own, at_rung, at_end)
    )


def goes_on(own: Floats, peers: Floats, keep: float) -> bool:
    """Whether a trial is in the best `keep` share, by Pareto rank, of all that reached its rung. Ties stay."""
    if len(peers) < MIN_PEERS:
        return True
    ranks = pareto_ranks(np.vstack([own, peers]))
    return bool((ranks < ranks[0]).sum() < keep * len(ranks) - 1e-9)


def is_spared(own: Floats, at_rung: Floats, at_end: Floats) -> bool:
    """Whether the complete trials, with those costs at this rung and at their end, fail to vouch for stopping here."""
    if len(at_end) < MIN_PEERS:
        return True
    front_at_rung = at_rung[pareto_ranks(at_end) == 0]
    return (
        bool((own <= front_at_rung).all(1).any()) or rank_agreement(at_rung, at_end) < MIN_AGREEMENT
    )


def rank_agreement(early: Floats, late: Floats) -> float:
    """Spearman's correlation, as a mean over the objectives. One on which all trials tie counts as 0."""
    first, second = _centred_ranks(early), _centred_ranks(late)
    scale = np.sqrt((first**2).sum(0) * (second**2).sum(0))
    return float(
        np.divide((first * second).sum(0), scale, out=np.zeros_like(scale), where=scale > 0).mean()
    )


def _centred_ranks(costs: Floats) -> Floats:
    """In each column, how many values are lower less how many are higher."""
    pairs = zip(np.sort(costs.T), costs.T, strict=True)
    counts = [
        ordered.searchsorted(column) + ordered.searchsorted(column, "right")
        for ordered, column in pairs
    ]
    return np.column_stack(counts) - float(len(costs))
