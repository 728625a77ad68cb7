"""A checked dataset, as training and scoring use it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sedstudy.errors import some_of
from sedstudy.files import digest_of
from sedstudy.metrics.events import Truth, events_from_rows

TRAINING_ROLES = ("strong", "crowd", "weak", "unlabeled")
ROLES = (*TRAINING_ROLES, "validation", "test")
NOBODY = ""
"""The annotator of labels that name none."""
MIN_CONFIDENCE = 0.5
"""A row with a confidence is a true event from this up."""


class Event(NamedTuple):
    """A stretch of one class. Times are nanoseconds, and `label` is the class's index."""

    onset: int
    offset: int
    label: int


class SoftEvent(NamedTuple):
    """A stretch of one class, and how sure its annotators are."""

    onset: int
    offset: int
    label: int
    confidence: float


@dataclass(frozen=True)
class Clip:
    """One recording with its labels."""

    name: str
    path: Path
    digest: str
    """Of the file's bytes."""
    duration: int
    sample_rate: int
    annotations: dict[str, list[Event]]
    """By annotator, for each who heard the clip. Events of one class never overlap."""
    tags: frozenset[int]
    """The classes in its weak labels or its events."""
    group: str = ""
    embedding: Path | None = None
    is_silent: bool = False
    soft: dict[str, list[SoftEvent]] = field(default_factory=dict)
    """Every row of each annotator whose labels have confidences."""
    unknown: tuple[Event, ...] = ()
    """The stretches in which a class is neither present nor absent."""
    family: str = ""
    """Under `split`, equal for clips that share audio or a group, even through other clips."""

    @property
    def fingerprint(self) -> str:
        """Changes if its audio or labels do."""
        rare = [labels for labels in (self.soft, self.unknown) if labels]
        return digest_of([self.digest, self.annotations, sorted(self.tags), *rare])

    @property
    def recording(self) -> str:
        """Equal for copies of one recording. Silent files have equal bytes and are no copies."""
        return f"{self.digest} {self.name}" if self.is_silent else self.digest

    @property
    def unit(self) -> str:
        """Equal for clips that are not independent of each other."""
        return self.family or self.group or self.recording


@dataclass(frozen=True)
class Finding:
    """Something in the data that was left out, repaired or is worth knowing."""

    kind: str
    file: str
    message: str
    names: Sequence[str] = ()

    def __str__(self) -> str:
        names = f": {some_of(self.names)}" if self.names else ""
        return f"{self.file}: {self.message}{names}."


def fold_name(fold: int) -> str:
    """What a split calls a fold. The search validates on the first."""
    return f"fold {fold}" if fold else "validation"


@dataclass(frozen=True)
class Dataset:
    """Clips by role, with the classes that their labels index."""

    origin: Path
    classes: list[str]
    parts: dict[str, list[Clip]]
    """For each of `ROLES`."""
    findings: list[Finding] = field(default_factory=list)
    split: dict[str, str] = field(default_factory=dict)
    """The part of each recording, where the dataset file asked for a split."""
    split_request: dict[str, Any] | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    """For each role, how many of the clips that it lists are not used."""
    lowest_hz: dict[int, float] = field(default_factory=dict)
    """For each class whose labels give frequencies, the median of their lower edges."""
    other_folds: list[dict[str, list[Clip]]] = field(default_factory=list)
    """Under `split.folds`, what takes the place of `parts` in each further fold. No test clips."""

    @property
    def fold_count(self) -> int:
        """How many ways of dividing training from validation the runs rotate through."""
        return 1 + len(self.other_folds)

    @property
    def fewest_validation_recordings(self) -> int:
        """In any fold."""
        folds = (self.parts, *self.other_folds)
        return min(len({clip.digest for clip in parts["validation"]}) for parts in folds)

    @property
    def annotators(self) -> list[str]:
        """Everyone who labelled a crowd clip."""
        return sorted({annotator for clip in self.parts["crowd"] for annotator in clip.annotations})

    def has_annotators(self, role: str) -> bool:
        """Whether any clip of a part was labelled by more than one person."""
        return any(len(clip.annotations) > 1 for clip in self.parts[role])

    def truth(self, role: str, annotators: str) -> tuple[Truth, list[int]]:
        """Builds the truth of a scored part.

        Args:
            role: The part.
            annotators: `majority`, or `each` to score a recording once for each annotator.

        Returns:
            The truth, and for each of its clips the index of its recording in the part.
        """
        clips = self.parts[role]
        names: list[str] = []
        recordings = []
        rows = []
        unknown = []
        for index, clip in enumerate(clips):
            for name, events in _scored_annotations(clip, annotators).items():
                rows += [(len(names), *event) for event in events]
                unknown += [(len(names), *stretch) for stretch in clip.unknown]
                names.append(name)
                recordings.append(index)
        durations = np.array([clips[index].duration for index in recordings], dtype=np.int64)
        events_by_class = events_from_rows(rows, len(self.classes))
        unknown_by_class = events_from_rows(unknown, len(self.classes)) if unknown else None
        return Truth(names, durations, self.classes, events_by_class, unknown_by_class), recordings


def _scored_annotations(clip: Clip, annotators: str) -> dict[str, list[Event]]:
    annotations = list(clip.annotations.values())
    if len(annotations) == 1:
        return {clip.name: annotations[0]}
    if annotators == "each":
        return {f"{clip.name} ({name})": events for name, events in clip.annotations.items()}
    return {clip.name: majority(annotations)}


def majority(annotations: Sequence[Iterable[Event]]) -> list[Event]:
    """Finds where more than half of those who heard a clip marked a class."""
    changes: Counter[tuple[int, int]] = Counter()
    for annotation in annotations:
        # An annotator whose own events overlap still has one vote.
        reached: dict[int, int] = {}
        for onset, offset, label in sorted(annotation):
            onset = max(onset, reached.get(label, 0))
            if offset > onset:
                changes[label, onset] += 1
                changes[label, offset] -= 1
                reached[label] = offset
    events = []
    votes = 0
    start = None
    for (label, time), change in sorted(changes.items()):
        votes += change
        has_majority = 2 * votes > len(annotations)
        if start is None and has_majority:
            start = time
        elif start is not None and not has_majority:
            events.append(Event(start, time, label))
            start = None
    return sorted(events)
