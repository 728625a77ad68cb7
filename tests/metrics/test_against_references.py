"""Our metrics against references, on random systems.

Times lie on a coarse grid, so that ties and overlaps that sit exactly on a criterion are common.
"""

import random
from fractions import Fraction

import numpy as np
import pandas as pd
import plain_metrics
import pytest

from sedstudy import api

COLUMNS = ["filename", "onset", "offset", "event_label"]


def table(events, clips=0):
    rows = [
        (f"{clip}.wav", float(onset), float(offset), f"c{label}")
        for clip, onset, offset, label in events
    ]
    return pd.DataFrame(
        rows + [(f"{clip}.wav", None, None, None) for clip in range(clips)], columns=COLUMNS
    )


def random_events(generator, durations, classes, step, most):
    events = []
    for clip, duration in enumerate(durations):
        for _ in range(generator.randint(0, most)):
            onset = generator.randrange(int(duration / step)) * step
            events.append(
                (
                    clip,
                    onset,
                    onset + generator.choice([1, 2, 3, 5, 7, 10]) * step,
                    generator.randrange(classes),
                )
            )
    return events


def random_system(seed):
    """Frames last 20 s, so that a false alarm is a small rate and the curves have many steps."""
    generator = random.Random(seed)
    frame, classes = Fraction(20), generator.randint(1, 3)
    lengths = [generator.randint(1, 24) for _ in range(generator.randint(2, 6))]
    edges = [[frame * at for at in range(length + 1)] for length in lengths]
    durations = [frame * length for length in lengths]
    truth = [
        (0, Fraction(0), frame, 0),
        *random_events(generator, durations, classes, frame / generator.choice([1, 2]), 3),
    ]
    levels = generator.choice([3, 8, 10**6])

    def score(clip, at, label):
        inside = plain_metrics.share_under(
            (clip, edges[clip][at], edges[clip][at + 1], label),
            plain_metrics.of_class(truth, label),
        )
        return round((0.4 * float(inside) + 0.6 * generator.random()) * levels) / levels

    scores = [
        [[score(clip, at, label) for label in range(classes)] for at in range(length)]
        for clip, length in enumerate(lengths)
    ]
    return truth, durations, scores, edges


def evaluate(truth, durations, scores, **options):
    return api.evaluate(
        table(truth),
        {f"{clip}.wav": float(duration) for clip, duration in enumerate(durations)},
        {f"{clip}.wav": np.array(rows) for clip, rows in enumerate(scores)},
        classes=[f"c{label}" for label in range(len(scores[0][0]))],
        frame_seconds=20,
        **options,
    )


@pytest.mark.parametrize("seed", range(80))
def test_exact_psds_equals_the_plain_reference(seed):
    truth, durations, scores, edges = random_system(seed)
    metrics = evaluate(truth, durations, scores).metrics
    for name in ("psds1", "psds2"):
        assert metrics[name] == pytest.approx(
            plain_metrics.psds(name, truth, durations, scores, edges), abs=1e-9
        )


@pytest.mark.parametrize("seed", range(6))
def test_psds_depends_only_on_the_order_of_the_scores(seed):
    truth, durations, scores, _ = random_system(seed)
    signed = [
        np.where(np.array(rows) == 0.5, (-1) ** clip * 0.0, (np.array(rows) - 0.5) * 1e30)
        for clip, rows in enumerate(scores)
    ]
    assert evaluate(truth, durations, signed).per_class["psds2"] == pytest.approx(
        evaluate(truth, durations, scores).per_class["psds2"]
    )


def test_summing_up_what_is_out_of_range_changes_nothing():
    from scoring import make_system, ours, time_theirs

    system = make_system(60, 4)
    assert ours(*system) == pytest.approx(time_theirs(*system)[1], abs=1e-6)


def test_the_random_systems_are_not_all_scored_zero():
    values = [evaluate(*random_system(seed)[:3]).metrics["psds1"] for seed in range(20)]
    assert sum(0.05 < value < 0.95 for value in values) >= 10


@pytest.mark.parametrize("seed", range(100, 160))
def test_exact_psds_equals_sed_scores_eval(seed):
    from sed_scores_eval import intersection_based

    truth, durations, scores, edges = random_system(seed)
    labels = sorted({event[3] for event in truth})
    frames = {
        str(clip): pd.DataFrame(
            {"onset": np.array(edges[clip][:-1], float), "offset": np.array(edges[clip][1:], float)}
            | {f"c{label}": np.array(rows)[:, label] for label in labels}
        )
        for clip, rows in enumerate(scores)
    }
    events = {
        name: [
            (float(on), float(off), f"c{label}")
            for clip, on, off, label in plain_metrics.merge(truth)
            if str(clip) == name
        ]
        for name in frames
    }
    seconds = {str(clip): float(duration) for clip, duration in enumerate(durations)}
    cross = {"cttc_threshold": 0.3, "alpha_ct": 0.5} if len(labels) > 1 else {}
    ours = evaluate(truth, durations, scores).metrics
    for name, criterion, extra in (("psds1", 0.7, {}), ("psds2", 0.1, cross)):
        theirs = intersection_based.psds(
            frames,
            events,
            seconds,
            dtc_threshold=criterion,
            gtc_threshold=criterion,
            alpha_st=1,
            max_efpr=100,
            **extra,
        )[0]
        assert ours[name] == pytest.approx(theirs, abs=1e-6)


def random_detections(seed):
    generator = random.Random(seed)
    durations = [Fraction(generator.randint(5, 30), 10) for _ in range(3)]
    truth = [
        (0, Fraction(1, 10), Fraction(3, 10), 0),
        *random_events(generator, durations, generator.randint(1, 3), Fraction(1, 10), 4),
    ]
    found = random_events(
        generator, [duration + 1 for duration in durations], 3, Fraction(1, 10), 3
    )
    for clip, onset, offset, label in truth:
        shifted = (
            max(onset + Fraction(generator.randint(-3, 3), 10), 0),
            offset + Fraction(generator.randint(-3, 3), 10),
        )
        found += [(clip, *shifted, label)] * (shifted[0] < shifted[1])
    return truth, found, durations, Fraction(generator.choice([2, 3, 10]), 10)


@pytest.mark.parametrize("seed", range(100))
def test_detection_metrics_equal_the_plain_reference(seed):
    truth, found, durations, segment = random_detections(seed)
    seconds = {f"{clip}.wav": float(duration) for clip, duration in enumerate(durations)}
    metrics = api.evaluate(
        table(truth), seconds, detections=table(found), segment=float(segment)
    ).metrics
    assert metrics == pytest.approx(
        plain_metrics.detection_metrics(truth, plain_metrics.merge(found), durations, segment)
    )


@pytest.mark.parametrize("seed", range(25))
def test_every_difference_from_the_official_f1s_has_a_rule(seed):
    truth, found, durations, segment = random_detections(seed)
    seconds = {f"{clip}.wav": float(duration) for clip, duration in enumerate(durations)}
    result = api.evaluate(
        table(truth),
        seconds,
        detections=table(found),
        segment=float(segment),
        official=True,
    )
    assert {opinion["status"] for opinion in result.official} <= {"agrees", "explained"}


@pytest.mark.parametrize("seed", range(8))
def test_every_difference_from_the_official_psds_has_a_rule(seed):
    truth, durations, scores, edges = random_system(seed)
    labels = range(len(scores[0][0]))
    points = [
        table(
            [
                event
                for label in labels
                for event in plain_metrics.detect(scores, edges, label, level)
            ]
        )
        for level in (0.2, 0.4, 0.6, 2)
    ]
    seconds = {f"{clip}.wav": float(duration) for clip, duration in enumerate(durations)}
    result = api.evaluate(table(truth), seconds, detections=points, official=True)
    assert {opinion["status"] for opinion in result.official} <= {"agrees", "explained"}
