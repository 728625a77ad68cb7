"""Events and the truth that they are scored against.

Times are whole nanoseconds, so that they compare as the decimals they were written as.
"""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SECOND = 10**9
HOUR = 3600 * SECOND

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]


def ticks(seconds: float) -> int:
    """Converts seconds to whole nanoseconds."""
    return round(seconds * SECOND)


class Spans(NamedTuple):
    """The events of one class, in order of clip and onset."""

    clips: Ints
    onsets: Ints
    offsets: Ints

    @property
    def size(self) -> int:
        """The number of events."""
        return len(self.clips)

    @classmethod
    def of(cls, rows: Iterable[tuple[int, int, int]]) -> "Spans":
        """Builds spans from (clip, onset, offset) rows in any order."""
        table = np.array(sorted(rows), dtype=np.int64).reshape(-1, 3)
        clips, onsets, offsets = table.T.copy()
        return cls(clips, onsets, offsets)

    def where(self, keep: NDArray[np.bool_]) -> "Spans":
        """The events for which `keep` is true."""
        return Spans(self.clips[keep], self.onsets[keep], self.offsets[keep])

    def merged(self) -> "Spans":
        """The same events, with those that overlap or touch joined into one."""
        same_clip = self.clips[1:] == self.clips[:-1]
        if not (same_clip & (self.onsets[1:] <= self.offsets[:-1])).any():
            return self
        rows: list[tuple[int, int, int]] = []
        for clip, onset, offset in _rows(self):
            if rows:
                last_clip, last_onset, last_offset = rows[-1]
                if clip == last_clip and onset <= last_offset:
                    rows[-1] = (clip, last_onset, max(last_offset, offset))
                    continue
            rows.append((clip, onset, offset))
        return Spans.of(rows)

    def without(self, gaps: "Spans") -> "Spans":
        """What is left of these events outside `gaps`. Neither may overlap themselves."""
        if not (self.size and gaps.size):
            return self
        clips = np.concatenate([self.clips, self.clips, gaps.clips, gaps.clips])
        times = np.concatenate([self.onsets, self.offsets, gaps.onsets, gaps.offsets])
        steps = np.repeat([1, -1, -1, 1], [self.size, self.size, gaps.size, gaps.size])
        order = np.lexsort((times, clips))
        clips = clips[order]
        times = times[order]
        is_left = (steps[order].cumsum()[:-1] > 0) & (np.diff(times) > 0)
        return Spans(clips[:-1], times[:-1], times[1:]).where(is_left)


NO_SPANS = Spans.of([])


def _rows(spans: Spans) -> Iterable[tuple[int, int, int]]:
    return zip(spans.clips.tolist(), spans.onsets.tolist(), spans.offsets.tolist(), strict=True)


Events = list[Spans]
"""One `Spans` for each class."""


def merged(events: Events) -> Events:
    """Joins the events of each class that overlap or touch."""
    return [spans.merged() for spans in events]


def events_from_rows(rows: Iterable[tuple[int, int, int, int]], class_count: int) -> Events:
    """Groups (clip, onset, offset, class) rows by class. Events of no length are left out."""
    by_class: list[list[tuple[int, int, int]]] = [[] for _ in range(class_count)]
    for clip, onset, offset, label in rows:
        if offset > onset:
            by_class[label].append((clip, onset, offset))
    return [Spans.of(spans) for spans in by_class]


def rows_of(events: Events) -> list[tuple[int, int, int, int]]:
    """Lists the events of all classes as sorted (clip, onset, offset, class) rows."""
    rows = []
    for label, spans in enumerate(events):
        for clip, onset, offset in _rows(spans):
            rows.append((clip, onset, offset, label))
    return sorted(rows)


@dataclass(frozen=True)
class Truth:
    """The reference annotation of a set of clips.

    Attributes:
        clips: The clips' names. Events refer to a clip by its index here.
        durations: Each clip's length in nanoseconds.
        classes: The classes' names. A `label` is an index into them.
        as_written: The events before merging. Metrics use `events` instead.
        unknown: For each class, if any has them, the stretches in which it is not labelled.
    """

    clips: Sequence[str]
    durations: Ints
    classes: Sequence[str]
    as_written: Events
    unknown: Events | None = None

    def unknown_of(self, label: int) -> Spans:
        """Where a class counts in no score. Its true events are always known."""
        return self._unknown[label] if self.unknown else NO_SPANS

    @functools.cached_property
    def _unknown(self) -> Events:
        stretches = []
        for (clips, onsets, offsets), events in zip(self.unknown or (), self.events, strict=False):
            # What is unknown up to a clip's end is so in any padding after it too.
            offsets = np.where(offsets >= self.durations[clips], offsets + HOUR, offsets)
            stretches.append(Spans(clips, onsets, offsets).merged().without(events))
        return stretches

    def known_hours(self, label: int) -> Floats:
        """For each clip, the time in which a class is known to be present or absent."""
        clips, onsets, offsets = self.unknown_of(label)
        lengths = np.maximum(np.minimum(offsets, self.durations[clips]) - onsets, 0)
        return (self.durations - np.bincount(clips, lengths, len(self.clips))) / HOUR

    def only(self, classes: Collection[str]) -> "Truth":
        """The same truth without the events of other classes. Naming none keeps them all."""
        if not classes:
            return self
        pairs = zip(self.classes, self.as_written, strict=True)
        kept = [spans if name in classes else NO_SPANS for name, spans in pairs]
        return replace(self, as_written=kept)

    @functools.cached_property
    def events(self) -> Events:
        """The true events, with those of one class that overlap or touch merged."""
        return merged(self.as_written)

    @property
    def merged_count(self) -> int:
        """How many events disappear in merging."""
        before = sum(spans.size for spans in self.as_written)
        after = sum(spans.size for spans in self.events)
        return before - after

    @functools.cached_property
    def present(self) -> list[int]:
        """The classes that have a true event. Means over classes are taken over these."""
        return [label for label, spans in enumerate(self.events) if spans.size]

    @functools.cached_property
    def hours(self) -> float:
        """The total length of the clips."""
        return float(self.durations.sum(dtype=np.float64)) / HOUR

    @functools.cached_property
    def class_hours(self) -> Floats:
        """The total length of each class's events."""
        lengths = [spans.offsets - spans.onsets for spans in self.events]
        return np.array([of_class.sum(dtype=np.float64) / HOUR for of_class in lengths])
