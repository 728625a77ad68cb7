"""What a worker stores about a run.

These are plain dataclasses, so that training needs no validation library.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from sedstudy.metrics.evaluation import SampledRoc
from sedstudy.metrics.events import Events, Floats
from sedstudy.metrics.frames import Frames, FrameScores


@dataclass
class Epoch:
    """One trained epoch."""

    epoch: int
    """Counted from 1."""
    losses: dict[str, float]
    seconds: dict[str, float]
    """By activity, such as `train` or `score`."""
    metrics: dict[str, float] | None = None
    """On validation. None if this epoch was not scored."""


@dataclass(frozen=True)
class Decoding:
    """All that stands between a network's output and events, for each class."""

    post: list[dict[str, Any]]
    thresholds: list[float]


@dataclass(frozen=True)
class LearnedHabit:
    """What a crowd layer expects of one annotator when the network hears one class."""

    marks: float
    """The chance that they mark that class."""
    other: str | None = None
    """The other class that they are likeliest to mark."""
    marks_other: float = 0.0


@dataclass(frozen=True)
class TrainerFacts:
    """What a trainer says about the model that it has trained."""

    sizes: dict[str, int]
    embedding_origin: str | None
    annotators: dict[str, dict[str, LearnedHabit]] | None
    """By annotator, then by class."""
    parameters: int
    steps_per_epoch: int
    device: str
    precision: str


@dataclass(frozen=True)
class RunResult(TrainerFacts):
    """A complete run's scores on validation, and what is needed to use its weights."""

    metrics: dict[str, float]
    without_post_processing: dict[str, float]
    per_class: dict[str, dict[str, float]]
    """By metric, then by class."""
    curves: dict[str, SampledRoc]
    decoding: Decoding


class ValidationOutput(NamedTuple):
    """The frame scores that a run's metrics were computed from."""

    scores: FrameScores
    """After post-processing."""
    active: NDArray[Any]
    """(class, frame): what was detected."""
    raw: Floats
    tags: Floats

    @property
    def frames(self) -> Frames:
        """Where each clip's frames lie."""
        return self.scores.frames

    @property
    def detections(self) -> Events:
        """The events that the run's F1s were computed from."""
        return [self.frames.runs(active) for active in self.active]
