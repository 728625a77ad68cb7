"""The base of every trainer, and what a trainer is told."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from sedstudy.data.audio import Samples
from sedstudy.metrics.events import Floats


class Diverged(Exception):
    """The loss or the scores stopped being finite."""


class LabelledEvent(NamedTuple):
    """A stretch of one class, in seconds."""

    onset: float
    offset: float
    label: str


@dataclass(frozen=True)
class TrainerClip:
    """One recording. A clip that is to be predicted has no labels."""

    name: str
    path: Path | None
    """None for audio that is only in memory."""
    duration: float
    """In seconds."""
    classes: Sequence[str] = field(repr=False)
    read: Callable[[int], Iterable[Samples]] = field(repr=False)
    events: Sequence[LabelledEvent] = ()
    """With several annotators, where most of them marked a class."""
    tags: Sequence[str] = ()
    """The classes in its weak labels or its events."""
    annotations: Mapping[str, Sequence[LabelledEvent]] = field(default_factory=dict)
    """Each annotator's own events."""
    unknown: Sequence[LabelledEvent] = ()
    """Where a class is neither present nor absent."""

    def audio(self, rate: int) -> Samples:
        """Reads its mono float32 samples at a rate. Each call reads the file again."""
        return np.concatenate(list(self.read(rate)))

    def targets(self, frames: int) -> Floats:
        """Gives (frame, class) labels at the middles of frames that span the clip evenly."""
        middles = (np.arange(frames) + 0.5) * self.duration / frames
        targets = np.zeros((frames, len(self.classes)), dtype=np.float32)
        for onset, offset, label in self.events:
            targets[(onset <= middles) & (middles < offset), self.classes.index(label)] = 1
        return targets


@dataclass(frozen=True)
class Context:
    """What a run gives its trainer. The generators of torch, numpy and Python are seeded."""

    seed: int
    classes: Sequence[str]
    device: torch.device
    epochs: int
    training_clips: Mapping[str, Sequence[TrainerClip]] = field(repr=False)

    def clips(self, role: str) -> list[TrainerClip]:
        """Lists the `strong`, `crowd`, `weak` or `unlabeled` clips."""
        if role not in self.training_clips:
            raise ValueError(
                f"A trainer is given only these clips: {', '.join(self.training_clips)}."
            )
        return list(self.training_clips[role])


class Trainer:
    """Trains one model an epoch at a time. A subclass writes all five methods.

    To give it options, declare them in a nested dataclass named `Options`.

    Args:
        options: An instance of its `Options`, already checked.
        context: The seed, the classes and the training clips.
    """

    @dataclass
    class Options:
        pass

    def __init__(self, options: Any, context: Context) -> None:
        self.options = options
        self.context = context

    def train_epoch(self, epoch: int) -> Mapping[str, float] | None:
        """Trains an epoch, counted from 1. It may return its mean losses by name."""
        raise NotImplementedError

    def predict(self, clip: TrainerClip) -> Any:
        """Gives (frame, class) scores from 0 to 1, whose frames span the clip evenly."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """Returns all that resuming needs, as tensors and plain Python values."""
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes back to what `state_dict` returned."""
        raise NotImplementedError
