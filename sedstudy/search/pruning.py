"""The pruning rule."""

from collections.abc import Sequence

import numpy as np

from sedstudy.metrics.events import Floats
from sedstudy.search.pareto import pareto_ranks

MIN_PEERS = 4


def rung_epochs(rungs: Sequence[float], epochs: int) -> dict[int, int]:
    """Each rung's epoch, by its index. Of rungs on one epoch the first counts, and the last epoch has none."""
    by_epoch: dict[int, int] = {}
    for index, share in enumerate(rungs):
        by_epoch.setdefault(max(int(share * epochs + 0.5), 1), index)
    return {index: epoch for epoch, index in by_epoch.items() if epoch < epochs}


def goes_on(own: Floats, peers: Floats, keep: float) -> bool:
    """Whether a trial is in the best `keep` share, by Pareto rank, of all that reached its rung. Ties stay."""
    if len(peers) < MIN_PEERS:
        return True
    ranks = pareto_ranks(np.vstack([own, peers]))
    return bool((ranks < ranks[0]).sum() < keep * len(ranks) - 1e-9)
