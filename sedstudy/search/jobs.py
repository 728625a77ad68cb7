"""What the coordinator hands to a worker, and what can come back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sedstudy.store.run_folder import RunWriter

DIVERGED = "diverged"
MACHINE_FAULTS = ("out_of_memory", "worker_died")


class Run(NamedTuple):
    trial: int
    seed: int | None = None
    """Set for a confirmation run."""

    def __str__(self) -> str:
        return f"trial {self.trial}" + ("" if self.seed is None else f" seed {self.seed}")


@dataclass(frozen=True)
class Job:
    run: Run
    settings: dict[str, Any]
    writer: RunWriter
    rungs: dict[int, int]
    """Each rung's epoch, by its index."""


@dataclass(frozen=True)
class Failure:
    kind: str
    """`diverged`, `crashed`, `out_of_memory`, `worker_died`, or `storage`, which is no fault of the trial's."""
    message: str
    details: str = ""

    @property
    def text(self) -> str:
        return f"{self.kind}: {self.message}\n\n{self.details}".strip() + "\n"
