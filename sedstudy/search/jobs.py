"""What the coordinator hands to a worker."""

from dataclasses import dataclass
from typing import Any

from sedstudy.store.run_folder import RunWriter
from sedstudy.store.runs import RunName


@dataclass(frozen=True)
class Job:
    """One attempt at a run."""

    run: RunName
    settings: dict[str, Any]
    writer: RunWriter
    rungs: dict[int, int]
    """The epochs at which it must be scored, by the rung's place in `pruning.rungs`."""
