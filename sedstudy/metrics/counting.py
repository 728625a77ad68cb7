"""Counts one class's detections against its truth, by each of the field's criteria."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from sedstudy.metrics.events import SECOND, Ints, Spans

CLIP_SHIFT = 32
"""A segment key holds its clip above this many bits."""
COLLAR = SECOND // 5
OFFSET_COLLAR_SHARE = Fraction(1, 5)


class Counts(NamedTuple):
    hits: int
    false_alarms: int
    misses: int

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false_alarms + self.misses, 1)

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.hits + self.misses, 1)

    @property
    def er(self) -> float:
        return (self.misses + self.false_alarms) / max(self.hits + self.misses, 1)


def event_counts(truth: Spans, detections: Spans) -> Counts:
    """Collar-based, with the best one-to-one matching (Mesaros et al., 2016)."""
    truth_line, found = _on_one_line(truth, detections)
    first = np.searchsorted(found.onsets, truth_line.onsets - COLLAR, "left")
    near = np.searchsorted(found.onsets, truth_line.onsets + COLLAR, "right") - first
    rows, columns = np.repeat(np.arange(truth.size), near), joined_ranges(first, near)
    gap = np.abs(truth_line.offsets[rows] - found.offsets[columns])
    length = (truth.offsets - truth.onsets)[rows]
    fits = (gap <= COLLAR) | (
        gap * OFFSET_COLLAR_SHARE.denominator <= length * OFFSET_COLLAR_SHARE.numerator
    )
    hits = 0
    if fits.any():
        pairs = sparse.csr_matrix(
            (np.ones(fits.sum()), (rows[fits], columns[fits])), (truth.size, detections.size)
        )
        hits = int((maximum_bipartite_matching(pairs) >= 0).sum())
    return Counts(hits, detections.size - hits, truth.size - hits)


def intersect(truth: Spans, detections: Spans, dtc: Fraction, gtc: Fraction) -> tuple[int, Spans]:
    """The number of true events found, and the detections that fail the DTC (Bilen et al., 2020)."""
    relevant = covered(detections, truth, dtc)
    return int(covered(truth, detections.where(relevant), gtc).sum()), detections.where(~relevant)


def intersection_counts(truth: Spans, detections: Spans, durations: Ints) -> Counts:
    hits, rejected = intersect(truth, detections, Fraction(1, 2), Fraction(1, 2))
    return Counts(hits, starting_in_clip(rejected, durations), truth.size - hits)


def starting_in_clip(spans: Spans, durations: Ints) -> int:
    """As in psds_eval, a detection wholly in the padding is no false alarm."""
    return int((spans.onsets < durations[spans.clips]).sum())


def covered(spans: Spans, cover: Spans, share: Fraction) -> NDArray[np.bool_]:
    """Whether at least `share` of each of `spans` lies under `cover`."""
    line, cover_line = _on_one_line(spans, cover)
    overlap = _time_before(cover_line, line.offsets) - _time_before(cover_line, line.onsets)
    return overlap * share.denominator >= (line.offsets - line.onsets) * share.numerator


def _time_before(spans: Spans, times: Ints) -> Ints:
    """How much of the time before each of `times` the spans cover. They share one time line and may overlap."""
    if not spans.size:
        return np.zeros_like(times)
    onsets, offsets = _trim_overlaps(spans.onsets, spans.offsets)
    begun = np.searchsorted(onsets, times, "right")
    still_to_come = np.where(begun > 0, np.maximum(offsets[begun - 1] - times, 0), 0)
    return np.append(0, np.cumsum(offsets - onsets))[begun] - still_to_come


def _trim_overlaps(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Cuts from each interval what earlier ones cover. They must be in order of their starts."""
    stops = np.maximum.accumulate(stops)
    previous_stops = np.append(0, stops)[:-1]
    return np.maximum(starts, previous_stops), stops


def active_segments(spans: Spans, segment: int) -> Ints:
    """A sorted key for each (clip, segment) that the spans touch."""
    runs = SegmentRuns.of(spans, segment)
    return joined_ranges(runs.starts, runs.stops - runs.starts)


class SegmentRuns(NamedTuple):
    """Runs of consecutive segments, each from the key in `starts` up to the key in `stops`.

    They are in order and do not overlap. The keys are those of `active_segments`.
    """

    starts: Ints
    stops: Ints

    @classmethod
    def of(cls, spans: Spans, segment: int) -> "SegmentRuns":
        """The segments that the spans touch, when each is `segment` nanoseconds long."""
        clip_keys = spans.clips << CLIP_SHIFT
        first = spans.onsets // segment
        past_last = -(-spans.offsets // segment)
        return cls._without_overlap(clip_keys + first, clip_keys + past_last)

    @classmethod
    def _without_overlap(cls, starts: Ints, stops: Ints) -> "SegmentRuns":
        order = np.argsort(starts, kind="stable")
        return cls(*_trim_overlaps(starts[order], stops[order]))

    @property
    def segment_count(self) -> int:
        """How many segments the runs hold."""
        return int((self.stops - self.starts).sum())

    def shared_with(self, other: "SegmentRuns") -> int:
        """How many segments are in both."""
        either = self._without_overlap(
            np.append(self.starts, other.starts), np.append(self.stops, other.stops)
        )
        return self.segment_count + other.segment_count - either.segment_count


def set_counts(truth: Ints, found: Ints) -> Counts:
    hits = len(np.intersect1d(truth, found, assume_unique=True))
    return Counts(hits, len(found) - hits, len(truth) - hits)


def segment_counts(truth: Spans, detections: Spans, segment: int) -> Counts:
    """Counts segments of `segment` nanoseconds, at a cost that their number does not affect."""
    true = SegmentRuns.of(truth, segment)
    found = SegmentRuns.of(detections, segment)
    hits = true.shared_with(found)
    return Counts(hits, found.segment_count - hits, true.segment_count - hits)


def clip_counts(truth: Spans, detections: Spans) -> Counts:
    return set_counts(np.unique(truth.clips), np.unique(detections.clips))


def joined_ranges(firsts: Ints, lengths: Ints) -> Ints:
    """`range(first, first + length)` for each first and length, joined into one array."""
    return np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _on_one_line(first: Spans, second: Spans) -> tuple[Spans, Spans]:
    """Lays the clips end to end, further apart than any collar, so that one search serves them all."""
    room = np.zeros(
        max(first.clips.max(initial=0), second.clips.max(initial=0)) + 1, dtype=np.int64
    )
    for spans in (first, second):
        np.maximum.at(room, spans.clips, spans.offsets + SECOND)
    origins = np.cumsum(room) - room

    def shift(spans: Spans) -> Spans:
        return Spans(
            spans.clips, spans.onsets + origins[spans.clips], spans.offsets + origins[spans.clips]
        )

    return shift(first), shift(second)
