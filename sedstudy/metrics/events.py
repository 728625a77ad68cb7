"""Events and the truth that they are scored against.

Times are whole nanoseconds, so that they compare as the decimals they were written as.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SECOND = 10**9
HOUR = 3600 * SECOND

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]


def ticks(seconds: float) -> int:
    return round(seconds * SECOND)


class Spans(NamedTuple):
    """The events of one class, in order of clip and onset."""

    clips: Ints
    onsets: Ints
    offsets: Ints

    @property
    def size(self) -> int:
        return len(self.clips)

    @classmethod
    def of(cls, rows: Iterable[tuple[int, int, int]]) -> "Spans":
        return cls(*np.array(sorted(rows), dtype=np.int64).reshape(-1, 3).T.copy())

    def where(self, keep: NDArray[np.bool_]) -> "Spans":
        return Spans(self.clips[keep], self.onsets[keep], self.offsets[keep])

    def merged(self) -> "Spans":
        """Events that overlap or touch become one."""
        rows: list[list[int]] = []
        for clip, onset, offset in zip(*(column.tolist() for column in self), strict=True):
            if rows and rows[-1][0] == clip and onset <= rows[-1][2]:
                rows[-1][2] = max(rows[-1][2], offset)
            else:
                rows.append([clip, onset, offset])
        return Spans.of((clip, onset, offset) for clip, onset, offset in rows)


Events = list[Spans]
"""One `Spans` for each class."""


def events_from_rows(rows: Iterable[tuple[int, int, int, int]], class_count: int) -> Events:
    """From (clip, onset, offset, class) rows. Events of no length are left out."""
    by_class: list[list[tuple[int, int, int]]] = [[] for _ in range(class_count)]
    for clip, onset, offset, label in rows:
        if offset > onset:
            by_class[label].append((clip, onset, offset))
    return [Spans.of(spans) for spans in by_class]


def rows_of(events: Events) -> list[tuple[int, int, int, int]]:
    return sorted(
        (clip, onset, offset, label)
        for label, spans in enumerate(events)
        for clip, onset, offset in zip(*(column.tolist() for column in spans), strict=True)
    )


@dataclass(frozen=True)
class Truth:
    clips: Sequence[str]
    durations: Ints
    classes: Sequence[str]
    as_written: Events

    @functools.cached_property
    def events(self) -> Events:
        return [spans.merged() for spans in self.as_written]

    @property
    def merged_count(self) -> int:
        return sum(
            before.size - after.size
            for before, after in zip(self.as_written, self.events, strict=True)
        )

    @functools.cached_property
    def present(self) -> list[int]:
        """The classes that means are taken over."""
        return [label for label, spans in enumerate(self.events) if spans.size]

    @functools.cached_property
    def hours(self) -> float:
        return float(self.durations.sum(dtype=np.float64)) / HOUR

    @functools.cached_property
    def class_hours(self) -> Floats:
        return np.array(
            [(spans.offsets - spans.onsets).sum(dtype=np.float64) / HOUR for spans in self.events]
        )

    def to_json(self) -> dict[str, Any]:
        durations, events = self.durations.tolist(), rows_of(self.as_written)
        return {
            "clips": list(self.clips),
            "nanoseconds": durations,
            "classes": list(self.classes),
            "events": events,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Truth":
        events = events_from_rows(stored["events"], len(stored["classes"]))
        return cls(
            stored["clips"],
            np.array(stored["nanoseconds"], dtype=np.int64),
            stored["classes"],
            events,
        )
