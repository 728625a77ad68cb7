"""Counts one class's detections against its truth, by each of the field's criteria."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from sedstudy.metrics.events import SECOND, Floats, Ints, Spans

CLIP_SHIFT = 32
"""A segment key holds its clip above this many bits."""

Weights = Floats | None
"""(weighting, clip): how often each clip counts. With None, each counts once."""


class Collars(NamedTuple):
    """How far a detection's ends may lie from a true event's, in nanoseconds."""

    onset: int = SECOND // 5
    offset: int = SECOND // 5
    offset_share: Fraction = Fraction(1, 5)
    """Of the true event's length. The offset may be off by this much if that is more."""


class Counts(NamedTuple):
    """How detections compare with the truth. A ratio divides by 1 where it would divide by 0.

    Each field is one number, or under `Weights` an array with a number for each weighting.
    """

    hits: Any
    false_alarms: Any
    misses: Any

    @classmethod
    def of(cls, hits: Any, found: Any, true: Any) -> "Counts":
        """Takes the amounts of hits, of detections and of the truth."""
        return cls(hits, found - hits, true - hits)

    @property
    def f1(self) -> Any:
        """The harmonic mean of precision and recall."""
        return ratio(2 * self.hits, 2 * self.hits + self.false_alarms + self.misses)

    @property
    def precision(self) -> Any:
        """The share of what was detected that is true."""
        return ratio(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> Any:
        """The share of what is true that was detected."""
        return ratio(self.hits, self.hits + self.misses)

    @property
    def er(self) -> Any:
        """The error rate: misses and false alarms, over the size of the truth."""
        return ratio(self.misses + self.false_alarms, self.hits + self.misses)


def ratio(part: Any, whole: Any) -> Any:
    """Divides numbers or arrays, by 1 in place of 0."""
    return part / (whole + (whole == 0))


def total(clips: Ints, weights: Weights, amounts: Ints | None = None) -> Any:
    """Adds up things that each lie in one of `clips`. Without `amounts` each counts 1."""
    if weights is None:
        return len(clips) if amounts is None else int(amounts.sum())
    by_clip = np.bincount(clips, amounts, weights.shape[1])
    used = np.flatnonzero(by_clip)
    return weights[:, used] @ by_clip[used]


def event_counts(
    truth: Spans, detections: Spans, collars: Collars, weights: Weights = None
) -> Counts:
    """Counts the events whose onset and offset both match within a collar (Mesaros et al., 2016).

    True events and detections are paired one to one, in the way that gives the most hits.
    """
    true, found = _on_one_line(truth, detections, collars.onset + 1)
    first_near = np.searchsorted(found.onsets, true.onsets - collars.onset, "left")
    near_counts = np.searchsorted(found.onsets, true.onsets + collars.onset, "right") - first_near
    # A true event (row) and a detection (column), for each two whose onsets match.
    rows = np.repeat(np.arange(truth.size), near_counts)
    columns = joined_ranges(first_near, near_counts)
    gap = np.abs(true.offsets[rows] - found.offsets[columns])
    length = (truth.offsets - truth.onsets)[rows]
    share = collars.offset_share
    within_share = gap * share.denominator <= length * share.numerator
    fits = (gap <= collars.offset) | within_share
    is_hit = np.zeros(truth.size, dtype=bool)
    if fits.any():
        shape = (truth.size, detections.size)
        pairs = sparse.csr_matrix((np.ones(fits.sum()), (rows[fits], columns[fits])), shape)
        is_hit = maximum_bipartite_matching(pairs, perm_type="column") >= 0
    every = (truth.clips[is_hit], detections.clips, truth.clips)
    return Counts.of(*(total(clips, weights) for clips in every))


def intersect(truth: Spans, detections: Spans, dtc: Fraction, gtc: Fraction) -> tuple[Spans, Spans]:
    """Matches detections with the truth by how much they overlap (Bilen et al., 2020).

    Args:
        truth: One class's true events.
        detections: The same class's detections.
        dtc: The share of a detection that the truth must cover for it to pass.
        gtc: The share of a true event that passing detections must cover for it to be found.

    Returns:
        The true events that are found, and the detections that do not pass.
    """
    passes = covered(detections, truth, dtc)
    found = covered(truth, detections.where(passes), gtc)
    return truth.where(found), detections.where(~passes)


def intersection_counts(
    truth: Spans, detections: Spans, durations: Ints, weights: Weights = None
) -> Counts:
    """Counts by overlap, with both criteria at one half. `durations` are the clips' lengths."""
    found, rejected = intersect(truth, detections, Fraction(1, 2), Fraction(1, 2))
    hits = total(found.clips, weights)
    false_alarms = total(starting_in_clip(rejected, durations).clips, weights)
    return Counts(hits, false_alarms, total(truth.clips, weights) - hits)


def starting_in_clip(spans: Spans, durations: Ints) -> Spans:
    """Keeps the spans that start before their clip ends.

    As in psds_eval, a detection wholly in the padding is no false alarm.
    """
    return spans.where(spans.onsets < durations[spans.clips])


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

    def segment_count(self, weights: Weights = None) -> Any:
        """How many segments the runs hold."""
        return total(self.starts >> CLIP_SHIFT, weights, self.stops - self.starts)

    def shared_with(self, other: "SegmentRuns", weights: Weights = None) -> Any:
        """How many segments are in both."""
        either = self._without_overlap(
            np.append(self.starts, other.starts), np.append(self.stops, other.stops)
        )
        both = self.segment_count(weights) + other.segment_count(weights)
        return both - either.segment_count(weights)


def segment_counts(
    truth: Spans, detections: Spans, segment: int, weights: Weights = None
) -> Counts:
    """Counts segments of `segment` nanoseconds, at a cost that their number does not affect."""
    true = SegmentRuns.of(truth, segment)
    found = SegmentRuns.of(detections, segment)
    hits = true.shared_with(found, weights)
    return Counts.of(hits, found.segment_count(weights), true.segment_count(weights))


def clip_counts(truth: Spans, detections: Spans, weights: Weights = None) -> Counts:
    """Counts the clips that hold the class, wherever in the clip it is."""
    true = np.unique(truth.clips)
    found = np.unique(detections.clips)
    both = np.intersect1d(true, found, assume_unique=True)
    return Counts.of(*(total(clips, weights) for clips in (both, found, true)))


def joined_ranges(firsts: Ints, lengths: Ints) -> Ints:
    """`range(first, first + length)` for each first and length, joined into one array."""
    positions = np.cumsum(lengths) - lengths
    return np.repeat(firsts - positions, lengths) + np.arange(lengths.sum())


def _on_one_line(first: Spans, second: Spans, gap: int = 1) -> tuple[Spans, Spans]:
    """Lays the clips end to end, so that one search serves them all. `gap` lies between two."""
    last_clip = max(first.clips.max(initial=0), second.clips.max(initial=0))
    room = np.zeros(last_clip + 1, dtype=np.int64)
    for spans in (first, second):
        np.maximum.at(room, spans.clips, spans.offsets + gap)
    origins = np.cumsum(room) - room

    def shift(spans: Spans) -> Spans:
        origin = origins[spans.clips]
        return Spans(spans.clips, spans.onsets + origin, spans.offsets + origin)

    return shift(first), shift(second)
