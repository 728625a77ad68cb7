"""Keeps a study within `budget.within`, which counts the time of all its launches."""

import heapq
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import RunRecord

CLOSING_SECONDS = 25
"""Kept for loading the libraries, stopping Ray and writing the report."""
SLOWNESS = 1.1
"""Allows for what a run takes beside its epochs."""


@dataclass(frozen=True)
class Deadline:
    """How the time stands at one moment. Without a limit, it never runs out."""

    within: float | None
    spent: float
    parallel: int

    @property
    def share_used(self) -> float:
        """Of the limit."""
        return self.spent / self.within if self.within else 0

    @property
    def seconds_left(self) -> float:
        """For training."""
        if self.within is None:
            return float("inf")
        return self.within - min(CLOSING_SECONDS, self.within / 3) - self.spent

    def has_time_for(self, run: RunRecord, ledger: Ledger) -> bool:
        """Whether a run that starts now would end in time, as far as that is known."""
        own = ledger.trials[run.trial : run.trial + 1] if run.purpose != "search" else ledger.trials
        return _run_seconds(own) <= self.seconds_left

    def fits(self, trials: Iterable[RunRecord]) -> bool:
        """Whether one more run of each of these trials, in this order, would end in time."""
        ends = [0.0] * self.parallel
        for trial in trials:
            heapq.heapreplace(ends, ends[0] + SLOWNESS * trial.seconds)
        return max(ends) <= self.seconds_left

    def runs_left(self, ledger: Ledger, running: int) -> int:
        """How many more runs could end in time, if they are as slow as the ones to confirm."""
        if self.within is None:
            return sys.maxsize
        plan = ledger.confirmation
        trials = ledger.trials
        if plan:
            # Until the race is over, any finalist may become the leader.
            rivals = plan.compared or plan.finalists
            trials = [trials[number] for number in (plan.baseline, *rivals)]
        seconds = _run_seconds(trials)
        if not seconds:
            return sys.maxsize
        return max(int(self.seconds_left // seconds) * self.parallel - running, 0)


def _run_seconds(trials: Iterable[RunRecord]) -> float:
    times = [trial.seconds for trial in trials if trial.state == "complete"]
    return SLOWNESS * sum(times) / max(len(times), 1)
