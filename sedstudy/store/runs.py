"""A run's record: what was asked for, what produced it, and how it ended.

Only the launching process writes these. They are the authority on what a study has done.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sedstudy.files import digest_of

SEED = "train.seed"

# Reruns take their seeds from blocks above the search's seed. A configuration that needs seeds
# of its own has a block to itself, and within a block each purpose has its own stretch.
SEED_BLOCK = 2000
ABLATION_SEEDS = 1100
RACE_SEED = 1999

Purpose = Literal["search", "race", "confirmation", "ablation"]
State = Literal["running", "complete", "pruned", "failed"]
FailureKind = Literal["diverged", "crashed", "out_of_memory", "worker_died", "device", "storage"]


class RunName(NamedTuple):
    """How people and folders refer to a run."""

    trial: int
    seed: int
    purpose: Purpose

    def __str__(self) -> str:
        if self.purpose == "search":
            return f"trial {self.trial}"
        if self.purpose == "confirmation":
            return f"trial {self.trial} seed {self.seed}"
        return f"trial {self.trial} {self.purpose} seed {self.seed}"


@dataclass(frozen=True)
class Failure:
    """Why an attempt ended early. The kind `storage` is no fault of the run's, and is not kept."""

    kind: FailureKind
    message: str
    details: str = ""

    @property
    def text(self) -> str:
        """The kind, the message and the traceback, for a person to read."""
        return f"{self.kind}: {self.message}\n\n{self.details}".strip() + "\n"


@dataclass
class Attempt:
    """One worker's go at a run."""

    launch: int
    """Its launch's place among the study's launches."""
    epochs: int = 0
    """How many epochs the run had when this attempt last reported."""
    failure: Failure | None = None
    excused: bool = False
    """Set if it failed in a launch where everything did, so the cause was hardly its own."""


@dataclass(frozen=True)
class Rung:
    """A search trial's scores at one of the points where it can be pruned, and the decision."""

    epoch: int
    values: dict[str, float]
    went_on: bool


@dataclass
class RunRecord:
    """One training of one configuration. A search trial is the run that the search asked for."""

    trial: int
    """The number of its configuration, or of the one that it is an ablation of."""
    purpose: Purpose
    settings: dict[str, Any]
    """Every option, the seed included."""
    chosen: dict[str, Any]
    """The value on each axis, as it was proposed."""
    parameters: dict[str, Any]
    """The choices that can act on the data, as they are trained."""
    is_baseline: bool
    data: str
    """The fingerprint of the study's data."""
    plugins: dict[str, str] = field(default_factory=dict)
    """The digest of each plug-in file that its latest attempt ran."""
    state: State = "running"
    attempts: list[Attempt] = field(default_factory=list)
    rungs: dict[int, Rung] = field(default_factory=dict)
    """By the rung's place in `pruning.rungs`."""
    metrics: dict[str, float] = field(default_factory=dict)
    """Of the last epoch, once the run is complete."""
    ended: float = 0.0
    """In seconds since 1970."""
    sampler_notes: dict[str, Any] = field(default_factory=dict)
    superseded: bool = False
    """Set on a failed trial whose work went on under another number."""
    inherited_epochs: int = 0
    """How many of its first epochs were trained under another number or in another study."""
    seconds: float = 0.0
    """A worker's time for its epochs so far."""
    label: str = ""
    """Its name in the space file's `include`."""

    @property
    def seed(self) -> int:
        """The seed that it trains with."""
        return self.settings[SEED]

    @property
    def epochs(self) -> int:
        """How many epochs it trains unless it is pruned."""
        return self.settings["train.epochs"]

    @property
    def name(self) -> RunName:
        """How people and folders refer to it."""
        return RunName(self.trial, self.seed, self.purpose)

    @property
    def configuration(self) -> str:
        """Equal for runs that differ in nothing but their seed."""
        return configuration_of(self.settings)

    @property
    def failure(self) -> Failure | None:
        """Why it failed, if it did."""
        return self.attempts[-1].failure if self.state == "failed" else None

    @property
    def is_settled(self) -> bool:
        """Whether training it again would change nothing. A run that diverged would do so again."""
        if self.failure is not None:
            return self.failure.kind == "diverged"
        return self.state != "running"

    def again(self, purpose: Purpose, seed: int) -> "RunRecord":
        """Makes the record of a new run of the same configuration."""
        return RunRecord(
            trial=self.trial,
            purpose=purpose,
            settings=self.settings | {SEED: seed},
            chosen=self.chosen,
            parameters=self.parameters,
            is_baseline=self.is_baseline,
            data=self.data,
        )


def fold_of(seed: int, search_seed: int, folds: int) -> int:
    """The fold that a run validates on. Seeds that follow each other go through all folds."""
    return (seed - search_seed) % SEED_BLOCK % folds


def configuration_of(settings: Mapping[str, Any]) -> str:
    """Digests every option but the seed."""
    return digest_of({name: value for name, value in settings.items() if name != SEED})
