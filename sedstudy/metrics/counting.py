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
    """How detections compare with the truth. A ratio divides by 1 where it would divide by 0."""

    hits: int
    false_alarms: int
    misses: int

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.hits / max(2 * self.hits + self.false_alarms + self.misses, 1)

    @property
    def precision(self) -> float:
        """The share of what was detected that is true."""
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        """The share of what is true that was detected."""
        return self.hits / max(self.hits + self.misses, 1)

    @property
    def er(self) -> float:
        """The error rate: misses and false alarms, over the size of the truth."""
        return (self.misses + self.false_alarms) / max(self.hits + self.misses, 1)


def event_counts(truth: Spans, detections: Spans) -> Counts:
    """Counts the events whose onset and offset both match within a collar (Mesaros et al., 2016).

    True events and detections are paired one to one, in the way that gives the most hits.
    """
    true, found = _on_one_line(truth, detections)
    first_near = np.searchsorted(found.onsets, true.onsets - COLLAR, "left")
    near_counts = np.searchsorted(found.onsets, true.onsets + COLLAR, "right") - first_near
    # A true event (row) and a detection (column), for each two whose onsets match.
    rows = np.repeat(np.arange(truth.size), near_counts)
    columns = joined_ranges(first_near, near_counts)
    gap = np.abs(true.offsets[rows] - found.offsets[columns])
    length = (truth.offsets - truth.onsets)[rows]
    within_share = gap * OFFSET_COLLAR_SHARE.denominator <= length * OFFSET_COLLAR_SHARE.numerator
    fits = (gap <= COLLAR) | within_share
    hits = 0
    if fits.any():
        shape = (truth.size, detections.size)
        pairs = sparse.csr_matrix((np.ones(fits.sum()), (rows[fits], columns[fits])), shape)
        hits = int((maximum_bipartite_matching(pairs) >= 0).sum())
    return Counts(hits, detections.size - hits, truth.size - hits)


def intersect(truth: Spans, detections: Spans, dtc: Fraction, gtc: Fraction) -> tuple[int, Spans]:
    """Matches detections with the truth by how much they overlap (Bilen et al., 2020).

    Args:
        truth: One class's true events.
        detections: The same class's detections.
        dtc: The share of a detection that the truth must cover for it to pass.
        gtc: The share of a true event that passing detections must cover for it to be found.

    Returns:
        The number of true events found, and the detections that do not pass.
    """
    passes = covered(detections, truth, dtc)
    found = covered(truth, detections.where(passes), gtc)
    return int(found.sum()), detections.where(~passes)


def intersection_counts(truth: Spans, detections: Spans, durations: Ints) -> Counts:
    """Counts by overlap, with both criteria at one half. `durations` are the clips' lengths."""
    hits, rejected = intersect(truth, detections, Fraction(1, 2), Fraction(1, 2))
    return Counts(hits, starting_in_clip(rejected, durations), truth.size - hits)


def starting_in_clip(spans: Spans, durations: Ints) -> int:
    """Counts the spans that start before their clip ends.

    As in psds_eval, a detection wholly in the padding is no false alarm.
    """
    return int((spans.onsets < durations[spans.clips]).sum())


def covered(spans: Spans, cover: Spans, share: Fraction) -> NDArray[np.bool_]:
    """Whether at least `share` of each of `spans` lies under `cover`."""
    line, cover_line = _on_one_line(spans, cover)
    overlap = _time_before(cover_line, line.offsets) - _time_before(cover_line, line.onsets)
    return overlap * share.denominator >= (line.offsets - line.onsets) * share.numerator


def _time_before(spans: Spans, times: Ints) -> Ints:
    """How much of the time before each of `times` the spans cover.

    The spans must share one time line. They may overlap.
    """
    if not spans.size:
        return np.zeros_like(times)
    onsets, offsets = _trim_overlaps(spans.onsets, spans.offsets)
    begun = np.searchsorted(onsets, times, "right")
    still_to_come = np.where(begun > 0, np.maximum(offsets[begun - 1] - times, 0), 0)
    running_length = np.append(0, np.cumsum(offsets - onsets))
    return running_length[begun] - still_to_come


def _trim_overlaps(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Cuts from each interval what earlier ones cover. They must be in order of their starts."""
    stops = np.maximum.accumulate(stops)
    previous_stops = np.append(0, stops)[:-1]
    return np.maximum(starts, previous_stops), stops


def active_segments(spans: Spans, segment: int) -> Ints:
    """Lists a sorted key for each segment, of `segment` nanoseconds, that the spans touch.

    A key is `(clip << CLIP_SHIFT) + index of the segment in its clip`.
    """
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
    """Counts the keys that two arrays do and do not share. Neither may repeat a key."""
    hits = len(np.intersect1d(truth, found, assume_unique=True))
    return Counts(hits, len(found) - hits, len(truth) - hits)


def segment_counts(truth: Spans, detections: Spans, segment: int) -> Counts:
    """Counts segments of `segment` nanoseconds, at a cost that their number does not affect."""
    true = SegmentRuns.of(truth, segment)
    found = SegmentRuns.of(detections, segment)
    hits = true.shared_with(found)
    return Counts(hits, found.segment_count - hits, true.segment_count - hits)


def clip_counts(truth: Spans, detections: Spans) -> Counts:
    """Counts the clips that hold the class, wherever in the clip it is."""
    return set_counts(np.unique(truth.clips), np.unique(detections.clips))


def joined_ranges(firsts: Ints, lengths: Ints) -> Ints:
    """`range(first, first + length)` for each first and length, joined into one array."""
    positions = np.cumsum(lengths) - lengths
    return np.repeat(firsts - positions, lengths) + np.arange(lengths.sum())


def _on_one_line(first: Spans, second: Spans) -> tuple[Spans, Spans]:
    """Lays the clips end to end, so that one search serves them all.

    The gap between two clips is wider than any collar.
    """
    last_clip = max(first.clips.max(initial=0), second.clips.max(initial=0))
    room = np.zeros(last_clip + 1, dtype=np.int64)
    for spans in (first, second):
        np.maximum.at(room, spans.clips, spans.offsets + SECOND)
    origins = np.cumsum(room) - room

    def shift(spans: Spans) -> Spans:
        origin = origins[spans.clips]
        return Spans(spans.clips, spans.onsets + origin, spans.offsets + origin)

    return shift(first), shift(second)
