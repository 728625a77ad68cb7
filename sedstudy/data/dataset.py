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


class Event(NamedTuple):
    onset: int
    offset: int
    label: int


@dataclass(frozen=True)
class Clip:
    name: str
    path: Path
    digest: str
    duration: int
    sample_rate: int
    annotations: dict[str, list[Event]]
    """By annotator, for each who heard the clip. Events of one class never overlap."""
    tags: frozenset[int]
    """The classes in its weak labels or its events."""
    group: str = ""
    embedding: Path | None = None

    @property
    def fingerprint(self) -> str:
        return digest_of([self.digest, self.annotations, sorted(self.tags)])


@dataclass(frozen=True)
class Finding:
    kind: str
    file: str
    message: str
    names: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.file}: {self.message}" + (f": {some_of(self.names)}." if self.names else ".")


@dataclass(frozen=True)
class Dataset:
    origin: Path
    classes: list[str]
    parts: dict[str, list[Clip]]
    """For each of `ROLES`."""
    findings: list[Finding] = field(default_factory=list)
    split: dict[str, str] = field(default_factory=dict)
    """The part of each recording, by digest, where the dataset file asked for a split."""
    split_request: dict[str, Any] | None = None

    @property
    def annotators(self) -> list[str]:
        return sorted({annotator for clip in self.parts["crowd"] for annotator in clip.annotations})

    def has_annotators(self, role: str) -> bool:
        return any(len(clip.annotations) > 1 for clip in self.parts[role])

    def truth(self, role: str, annotators: str) -> tuple[Truth, list[int]]:
        """The truth of a scored part, and for each of its clips the index of its recording in that part."""
        scored: list[tuple[int, str, list[Event]]] = []
        for index, clip in enumerate(self.parts[role]):
            if len(clip.annotations) == 1:
                scored.append((index, clip.name, next(iter(clip.annotations.values()))))
            elif annotators == "each":
                scored += [
                    (index, f"{clip.name} ({name})", events)
                    for name, events in clip.annotations.items()
                ]
            else:
                scored.append((index, clip.name, majority(list(clip.annotations.values()))))
        rows = (
            (position, *event) for position, (_, _, events) in enumerate(scored) for event in events
        )
        recordings = [index for index, _, _ in scored]
        durations = np.array(
            [self.parts[role][index].duration for index in recordings], dtype=np.int64
        )
        return Truth(
            [name for _, name, _ in scored],
            durations,
            self.classes,
            events_from_rows(rows, len(self.classes)),
        ), recordings


def majority(annotations: Sequence[Iterable[Event]]) -> list[Event]:
    """Where more than half of those who heard the clip marked a class."""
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
    events, votes, start = [], 0, None
    for (label, time), change in sorted(changes.items()):
        votes += change
        if start is None and 2 * votes > len(annotations):
            start = time
        elif start is not None and 2 * votes <= len(annotations):
            events.append(Event(start, time, label))
            start = None
    return sorted(events)
