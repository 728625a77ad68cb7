"""The F1s and error rates of one set of detections, and the thresholds that are best for them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sedstudy.metrics import counting
from sedstudy.metrics.counting import CLIP_SHIFT, Counts, SegmentRuns, Weights
from sedstudy.metrics.events import SECOND, Events, Floats, Ints, Spans, Truth
from sedstudy.metrics.frames import Frames
from sedstudy.metrics.names import DETECTION_METRICS, base_of, family_and_measure, settings_of

THRESHOLD_GRID = np.arange(1, 100) / 100


class Scores(NamedTuple):
    """The value of each detection metric, overall and for each class."""

    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    """By metric, then by class."""


def _count(
    metric: str, truth: Truth, label: int, detections: Spans, segment: int, weights: Weights
) -> Counts:
    events = truth.events[label]
    detections = detections.without(truth.unknown_of(label))
    family, _ = family_and_measure(metric)
    if family == "event":
        return counting.event_counts(events, detections, _collars(metric), weights)
    if family == "intersection":
        return counting.intersection_counts(events, detections, truth.durations, weights)
    if family == "segment":
        return counting.segment_counts(events, detections, segment, weights)
    return counting.clip_counts(events, detections, weights)


def _collars(metric: str) -> counting.Collars:
    given = settings_of(metric)
    offset = given.get("offset_collar", given["collar"])
    onset = given["collar"]
    return counting.Collars(int(onset * SECOND), int(offset * SECOND), given["offset_share"])


def score_detections(
    truth: Truth, detections: Events, segment: int, names: Sequence[str] = DETECTION_METRICS
) -> Scores:
    """Computes the named metrics. `segment` is a segment's length in nanoseconds."""
    return _score(truth, detections, segment, None, names)


def weighted_scores(
    truth: Truth, detections: Events, segment: int, weights: Floats, names: Sequence[str]
) -> dict[str, Any]:
    """Computes the named metrics under each row of (weighting, clip) weights."""
    return _score(truth, detections, segment, weights, names).metrics


def _score(
    truth: Truth, detections: Events, segment: int, weights: Weights, names: Sequence[str]
) -> Scores:
    counted: dict[tuple[str, str], list[Counts]] = {}

    def counts(name: str) -> list[Counts]:
        # Metrics of one family with the same settings share their counts.
        key = (family_and_measure(name)[0], name.partition("(")[2])
        if key not in counted:
            counted[key] = [
                _count(name, truth, label, found, segment, weights)
                for label, found in enumerate(detections)
            ]
        return counted[key]

    scores = Scores({}, {})
    for name in names:
        _, measure = family_and_measure(name)
        if name == "segment_er_micro":
            scores.metrics[name] = _segment_error_rate(truth, detections, segment, weights)
        elif base_of(name).endswith("_micro"):
            pooled = Counts._make(map(sum, zip(*counts(name), strict=True)))
            scores.metrics[name] = getattr(pooled, measure)
        else:
            present = {truth.classes[label]: counts(name)[label] for label in truth.present}
            values = {label: getattr(own, measure) for label, own in present.items()}
            # A weighting may leave a class without any event.
            has_events = {label: own.hits + own.misses > 0 for label, own in present.items()}
            summed = sum(values[label] * has_events[label] for label in present)
            scores.per_class[name] = values
            scores.metrics[name] = counting.ratio(summed, sum(has_events.values()))
    return scores


def _segment_error_rate(truth: Truth, detections: Events, segment: int, weights: Weights) -> Any:
    """The error rate of all classes together.

    A miss and a false alarm in one segment are one substitution. So a segment's errors are the
    larger of its numbers of true and of detected classes, less its hits.
    """
    true = [SegmentRuns.of(spans, segment) for spans in truth.events]
    known = [spans.without(truth.unknown_of(label)) for label, spans in enumerate(detections)]
    found = [SegmentRuns.of(spans, segment) for spans in known]
    hits = sum(runs.shared_with(other, weights) for runs, other in zip(true, found, strict=True))
    # From one of these keys to the next, no class starts or stops.
    keys = np.unique(np.concatenate([np.append(runs.starts, runs.stops) for runs in true + found]))
    larger = np.maximum(_classes_active(true, keys[:-1]), _classes_active(found, keys[:-1]))
    errors = counting.total(keys[:-1] >> CLIP_SHIFT, weights, larger * np.diff(keys)) - hits
    return counting.ratio(errors, sum(runs.segment_count(weights) for runs in true))


def _classes_active(by_class: Sequence[SegmentRuns], keys: Ints) -> Ints:
    """How many classes are active in the segment of each key."""
    starts = np.sort(np.concatenate([runs.starts for runs in by_class]))
    stops = np.sort(np.concatenate([runs.stops for runs in by_class]))
    return np.searchsorted(starts, keys, "right") - np.searchsorted(stops, keys, "right")


def tune_thresholds(
    metric: str,
    truth: Truth,
    label: int,
    frames: Frames,
    scores: Floats,
    segment: int,
    subsets: Floats,
) -> list[float]:
    """Finds the threshold of `THRESHOLD_GRID` that is best for one class, on each subset of clips.

    Args:
        metric: The F1 or error rate to tune for.
        truth: What the detections are scored against.
        label: The class. Where it has no true event, the threshold is 0.5.
        frames: Where the scores lie in time.
        scores: The class's score in each frame.
        segment: A segment's length in nanoseconds.
        subsets: (subset, clip), 1 for the clips in the subset and 0 for the others.
    """
    has_events = counting.total(truth.events[label].clips, subsets) > 0
    thresholds = [0.5] * len(subsets)
    if has_events.any():
        merits = _merits(metric, truth, label, frames, scores, segment, subsets, THRESHOLD_GRID)
        for subset in np.flatnonzero(has_events):
            best = np.flatnonzero(merits[:, subset] == merits[:, subset].max())
            # The middle of a tie is the least likely to fall off its edge on other data.
            thresholds[subset] = float(THRESHOLD_GRID[best[len(best) // 2]])
    return thresholds


def best_merits(
    metric: str,
    truth: Truth,
    label: int,
    frames: Frames,
    scores: Floats,
    segment: int,
    subsets: Floats,
) -> Floats:
    """Rates one class's scores on each subset of the clips, at the best of a few thresholds.

    It takes what `tune_thresholds` takes. It returns F1s or negated error rates, so that more is
    always better.
    """
    few = THRESHOLD_GRID[9::10]
    return _merits(metric, truth, label, frames, scores, segment, subsets, few).max(0)


def _merits(
    metric: str,
    truth: Truth,
    label: int,
    frames: Frames,
    scores: Floats,
    segment: int,
    subsets: Floats,
    thresholds: Floats,
) -> Floats:
    """(threshold, subset)"""
    _, measure = family_and_measure(metric)
    merits = []
    for threshold in thresholds:
        counts = _count(metric, truth, label, frames.detect(scores, threshold), segment, subsets)
        merits.append(-counts.er if measure == "er" else counts.f1)
    return np.array(merits)
