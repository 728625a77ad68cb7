"""Segments are counted by runs, which must give what listing them one by one gives."""

import random
import tracemalloc

import numpy as np
import pytest

from sedstudy.metrics import counting
from sedstudy.metrics.detection import score_detections
from sedstudy.metrics.events import HOUR, SECOND, Spans, Truth, events_from_rows


def random_spans(generator):
    """They often overlap, nest or touch, and there may be none."""
    rows = []
    for _ in range(generator.randrange(12)):
        onset = generator.randrange(40)
        rows.append((generator.randrange(3), onset, onset + generator.choice([1, 2, 5, 30])))
    return Spans.of(rows)


def listed_keys(spans, segment):
    keys = set()
    for clip, onset, offset in zip(*spans, strict=True):
        keys |= {(clip << counting.CLIP_SHIFT) + time // segment for time in range(onset, offset)}
    return keys


@pytest.mark.parametrize("segment", [1, 3, 10])
def test_counts_equal_those_of_listed_segments(segment):
    generator = random.Random(segment)
    for _ in range(100):
        truth = random_spans(generator)
        detections = random_spans(generator)
        true = listed_keys(truth, segment)
        found = listed_keys(detections, segment)
        expected = (len(true & found), len(found - true), len(true - found))
        assert counting.segment_counts(truth, detections, segment) == expected
        assert counting.active_segments(truth, segment).tolist() == sorted(true)


def test_short_segments_of_day_long_events_take_little_memory():
    day = 24 * HOUR
    true_rows = [(clip, 0, day, 0) for clip in range(10)]
    right = [(clip, 0, day // 2, 0) for clip in range(10)]
    substituted = [(clip, day // 2, day, 1) for clip in range(10)]
    truth = Truth("0123456789", np.full(10, day), ["hum", "hiss"], events_from_rows(true_rows, 2))
    tracemalloc.start()
    try:
        scores = score_detections(truth, events_from_rows(right + substituted, 2), SECOND // 100)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10_000_000
    for name in ("segment_recall", "segment_precision_micro", "segment_er_micro"):
        assert scores.metrics[name] == 0.5
