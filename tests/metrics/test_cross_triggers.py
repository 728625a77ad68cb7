"""Curves from operating points, against a reference that tries every other class in turn."""

import random

import numpy as np
import pytest

from sedstudy.metrics import counting, roc
from sedstudy.metrics.events import HOUR, Truth, events_from_rows

PSDS2 = roc.SCENARIOS["psds2"]
STEP = HOUR // 60
"""Times lie on this grid, so that many overlaps sit exactly on the criterion."""


def random_rows(generator, count, clips, classes):
    rows = []
    for _ in range(count):
        onset = generator.randrange(60) * STEP
        offset = onset + generator.choice([1, 2, 3, 10, 20]) * STEP
        rows.append((generator.randrange(clips), onset, offset, generator.randrange(classes)))
    return rows


def random_system(seed, clips, classes):
    """The last clip and the last class have detections, but no true events."""
    generator = random.Random(seed)
    true_rows = random_rows(generator, 6 * clips, clips - 1, classes - 1)
    truth = Truth(
        [f"{clip}.wav" for clip in range(clips)],
        np.full(clips, HOUR),
        [f"c{label}" for label in range(classes)],
        events_from_rows(true_rows, classes),
    )
    points = []
    for share in (0, 0.3, 0.6, 1):
        hits = generator.sample(true_rows, int(share * len(true_rows)))
        guesses = random_rows(generator, int(share * 20 * clips), clips, classes)
        points.append(events_from_rows(hits + guesses, classes))
    return truth, points


def plain_curve(truth, points, label):
    cross_rates = roc.cross_trigger_rates(truth, PSDS2)
    events = truth.events[label]
    rates = []
    recalls = []
    for detections in points:
        hits, rejected = counting.intersect(events, detections[label], PSDS2.dtc, PSDS2.gtc)
        rate = counting.starting_in_clip(rejected, truth.durations).size / truth.hours
        for other in truth.present:
            if other != label:
                triggers = counting.covered(rejected, truth.events[other], PSDS2.cttc).sum()
                rate += cross_rates[other] * triggers
        rates.append(rate)
        recalls.append(hits.size / events.size)
    return roc.Staircase.best_of(np.array(rates), np.array(recalls))


@pytest.mark.parametrize("seed", range(20))
def test_curves_equal_the_plain_reference(seed):
    truth, points = random_system(seed, clips=2 + seed % 5, classes=2 + seed % 7)
    curves = roc.roc_from_operating_points(truth, points, PSDS2).per_class
    for label in truth.present:
        expected = plain_curve(truth, points, label)
        np.testing.assert_allclose(curves[truth.classes[label]], expected, rtol=0, atol=1e-12)


def test_the_work_grows_with_the_classes_and_not_with_their_square(monkeypatch):
    truth, points = random_system(0, clips=100, classes=100)
    covered = counting.covered
    calls = []

    def counted(*arguments):
        calls.append(arguments)
        return covered(*arguments)

    monkeypatch.setattr(counting, "covered", counted)
    roc.roc_from_operating_points(truth, points, PSDS2)
    assert len(calls) <= 2 * len(points) * len(truth.classes)
