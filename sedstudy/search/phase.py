"""What every phase of a study is given, and what it can decide."""

import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Protocol

from sedstudy.scoring.stored_runs import ScoresOf
from sedstudy.store.ledger import AblationPlan, ConfirmationPlan, Ledger
from sedstudy.store.runs import RunName, RunRecord

MACHINE_FAULTS = ("out_of_memory", "worker_died", "device")

Decision = RunRecord | ConfirmationPlan | AblationPlan
"""A run to start or go on with, or a choice to write down before any more runs start."""


@dataclass(frozen=True)
class Moment:
    """All that a phase decides from."""

    ledger: Ledger
    scores_of: ScoresOf
    busy: Collection[RunName] = ()
    """The runs that a worker has now."""
    launch: int = 0
    """This launch's place among the study's launches."""
    search_hours: float = 0.0
    """Spent on the search, over all launches."""
    time_used: float = 0.0
    """As a share of `budget.within`."""
    runs_left: int = sys.maxsize
    """How many more runs could end within it, beside those that are running."""
    fits: Callable[[Iterable[RunRecord]], bool] = lambda trials: True
    """Whether one more run of each of some trials would end within it."""
    search_is_closed: bool = False
    """Whether this launch has gone on to the confirmation. Time that comes free is then for it."""

    @property
    def is_searching(self) -> bool:
        """Whether a worker has a search trial now."""
        return any(name.purpose == "search" for name in self.busy)

    def needs_worker(self, run: RunRecord) -> bool:
        """Whether a run is unfinished and has no worker, or failed and deserves another attempt."""
        if run.state == "running":
            return run.name not in self.busy
        return deserves_retry(run) and run.attempts[-1].launch < self.launch

    def first_waiting(self, names: Iterable[RunName]) -> RunRecord | None:
        """Finds the first of some reruns that needs a worker, and makes its record if it is new."""
        for name in names:
            run = self.ledger.get(name)
            if run is None:
                return self.ledger.trials[name.trial].again(name.purpose, name.seed)
            if self.needs_worker(run):
                return run
        return None


class Phase(Protocol):
    """One stage of a study. It is asked only while the phases before it have nothing to start."""

    def decide(self, moment: Moment) -> Decision | None:
        """Says what to do next, or None if there is nothing for now. It changes no record."""


def deserves_retry(run: RunRecord) -> bool:
    """Whether the next launch goes on with a failed run.

    A search trial's own crash is its result. A crashed rerun is needed, and a fix may have come.
    """
    if run.failure is None or run.superseded:
        return False
    if run.failure.kind in MACHINE_FAULTS or run.attempts[-1].excused:
        return True
    return run.purpose != "search" and not run.is_settled
