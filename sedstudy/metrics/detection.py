"""The F1s and error rates of one set of detections, and the thresholds that are best for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics import counting
from sedstudy.metrics.counting import Counts, SegmentRuns
from sedstudy.metrics.events import Events, Floats, Ints, Spans, Truth
from sedstudy.metrics.frames import Frames
from sedstudy.metrics.names import DETECTION_METRICS, family_and_measure

THRESHOLD_GRID = np.arange(1, 100) / 100


class Scores(NamedTuple):
    """The value of each detection metric, overall and for each class."""

    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    """By metric, then by class."""


def _count(family: str, truth: Truth, events: Spans, detections: Spans, segment: int) -> Counts:
    if family == "event":
        return counting.event_counts(events, detections)
    if family == "intersection":
        return counting.intersection_counts(events, detections, truth.durations)
    if family == "segment":
        return counting.segment_counts(events, detections, segment)
    return counting.clip_counts(events, detections)


def score_detections(truth: Truth, detections: Events, segment: int) -> Scores:
    """Computes all of `DETECTION_METRICS`. `segment` is a segment's length in nanoseconds."""
    counts = {}
    for family in ("event", "intersection", "segment", "clip"):
        counts[family] = [
            _count(family, truth, events, found, segment)
            for events, found in zip(truth.events, detections, strict=True)
        ]
    scores = Scores({}, {})
    for name in DETECTION_METRICS:
        family, measure = family_and_measure(name)
        if name == "segment_er_micro":
            scores.metrics[name] = _segment_error_rate(truth, detections, segment)
        elif name.endswith("_micro"):
            scores.metrics[name] = getattr(_pooled(counts[family]), measure)
        else:
            values = {
                truth.classes[label]: getattr(counts[family][label], measure)
                for label in truth.present
            }
            scores.per_class[name] = values
            scores.metrics[name] = sum(values.values()) / len(values)
    return scores


def _pooled(by_class: Sequence[Counts]) -> Counts:
    return Counts(
        hits=sum(counts.hits for counts in by_class),
        false_alarms=sum(counts.false_alarms for counts in by_class),
        misses=sum(counts.misses for counts in by_class),
    )


def _segment_error_rate(truth: Truth, detections: Events, segment: int) -> float:
    """The error rate of all classes together.

    A miss and a false alarm in one segment are one substitution. So a segment's errors are the
    larger of its numbers of true and of detected classes, less its hits.
    """
    true = [SegmentRuns.of(spans, segment) for spans in truth.events]
    found = [SegmentRuns.of(spans, segment) for spans in detections]
    hits = sum(runs.shared_with(other) for runs, other in zip(true, found, strict=True))
    # From one of these keys to the next, no class starts or stops.
    keys = np.unique(np.concatenate([np.append(runs.starts, runs.stops) for runs in true + found]))
    larger = np.maximum(_classes_active(true, keys[:-1]), _classes_active(found, keys[:-1]))
    errors = int(larger @ np.diff(keys)) - hits
    return errors / sum(runs.segment_count for runs in true)


def _classes_active(by_class: Sequence[SegmentRuns], keys: Ints) -> Ints:
    """How many classes are active in the segment of each key."""
    starts = np.sort(np.concatenate([runs.starts for runs in by_class]))
    stops = np.sort(np.concatenate([runs.stops for runs in by_class]))
    return np.searchsorted(starts, keys, "right") - np.searchsorted(stops, keys, "right")


def tune_threshold(
    metric: str, truth: Truth, label: int, frames: Frames, scores: Floats, segment: int
) -> float:
    """Finds the threshold of `THRESHOLD_GRID` that is best for one class.

    Args:
        metric: The F1 or error rate to tune for.
        truth: What the detections are scored against.
        label: The class. If it has no true event, the threshold is 0.5.
        frames: Where the scores lie in time.
        scores: The class's score in each frame.
        segment: A segment's length in nanoseconds.
    """
    events = truth.events[label]
    if not events.size:
        return 0.5
    merits = np.zeros(len(THRESHOLD_GRID))
    for index, threshold in enumerate(THRESHOLD_GRID):
        merits[index] = _merit(metric, truth, events, frames.detect(scores, threshold), segment)
    best = np.flatnonzero(merits == merits.max())
    # The middle of a tie is the least likely to fall off its edge on other data.
    return float(THRESHOLD_GRID[best[len(best) // 2]])


def best_merits(
    metric: str,
    truth: Truth,
    label: int,
    frames: Frames,
    scores: Floats,
    segment: int,
    subsets: Sequence[NDArray[np.bool_]],
) -> list[float]:
    """Rates one class's scores on each subset of the clips, at the best of a few thresholds.

    Each of `subsets` is a mask over the clips. The other arguments are as in `tune_threshold`.

    Returns:
        For each subset, the F1 or the negated error rate, so that more is always better.
    """
    events = truth.events[label]
    candidates = [frames.detect(scores, threshold) for threshold in THRESHOLD_GRID[9::10]]
    best = []
    for among in subsets:
        true = events.where(among[events.clips])
        merits = []
        for detections in candidates:
            found = detections.where(among[detections.clips])
            merits.append(_merit(metric, truth, true, found, segment))
        best.append(max(merits))
    return best


def _merit(metric: str, truth: Truth, events: Spans, detections: Spans, segment: int) -> float:
    family, measure = family_and_measure(metric)
    counts = _count(family, truth, events, detections, segment)
    return -counts.er if measure == "er" else counts.f1
