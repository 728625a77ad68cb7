import numpy as np
import pandas as pd
import pytest

from sedstudy import api
from sedstudy.metrics import counting, detection, official
from sedstudy.metrics.events import SECOND, Truth, events_from_rows
from sedstudy.metrics.frames import Frames

DURATIONS = {"x.wav": 8, "y.wav": 8}
BELL, HORN = ("x.wav", 2, 4, "bell"), ("x.wav", 6, 7, "horn")


def table(*rows):
    return pd.DataFrame(
        [(*row, None, None, None)[:4] for row in rows],
        columns=["filename", "onset", "offset", "event_label"],
    )


def score(truth, found, **options):
    return api.evaluate(table(*truth), DURATIONS, detections=table(*found), **options)


def score_frames(truth, found, inside=0.8, **options):
    classes = sorted({row[3] for row in (*truth, *found)})
    scores = {name: np.zeros((80, len(classes))) for name in DURATIONS}
    for name, onset, offset, label in found:
        scores[name][round(onset * 10) : round(offset * 10), classes.index(label)] = inside
    return api.evaluate(
        table(*truth), DURATIONS, scores, classes=classes, frame_seconds=0.1, **options
    )


def opinion(result, metric):
    return next(one for one in result.official if one["metric"] == metric)


def test_an_undetected_class_scores_zero_and_stays_in_the_mean():
    result = score([BELL, HORN], [BELL], official=True)
    for metric in ("event_f1", "intersection_f1", "segment_f1"):
        assert result.metrics[metric] == 0.5
        assert opinion(result, metric) | {"ours": 0} == {
            "metric": metric,
            "ours": 0,
            "official": 1.0,
            "status": "explained",
            "reasons": [official.RULES["undetected"]],
        }


def test_no_detections_at_all():
    metrics = score([BELL, HORN], []).metrics
    assert {name: value for name, value in metrics.items() if value} == {
        "segment_er": 1,
        "segment_er_micro": 1,
    }


def test_one_class_alone_has_a_psds():
    result = score_frames([BELL], [BELL], official=True)
    assert result.metrics["psds1"] == result.metrics["psds2"] == 1
    assert (opinion(result, "psds2")["official"], opinion(result, "psds2")["reasons"]) == (
        0,
        [official.RULES["one_class"]],
    )


@pytest.mark.parametrize("second", [(3, 5), (4, 5)], ids=["overlapping", "touching"])
def test_true_events_of_one_class_are_merged_and_counted(second):
    result = score([BELL, ("x.wav", *second, "bell")], [("x.wav", 2, 5, "bell")], official=True)
    assert (result.metrics["event_f1"], result.counts["merged_true_events"]) == (1, 1)
    assert opinion(result, "event_f1")["reasons"] == [official.RULES["merged"]]


def test_a_false_alarm_in_an_event_free_clip_counts():
    assert score([BELL, ("y.wav",)], [BELL, ("y.wav", 1, 2, "bell")]).metrics[
        "event_f1"
    ] == pytest.approx(2 / 3)


def test_low_scores_are_still_ranked():
    metrics = score_frames([BELL, HORN], [BELL, HORN], inside=1e-9).metrics
    assert (metrics["psds1"], metrics["event_f1"]) == (1, 0)


def test_a_class_absent_from_the_truth_counts_only_in_micro_figures():
    result = score([BELL], [BELL, HORN])
    assert (
        result.metrics["event_f1"],
        result.metrics["segment_er"],
        result.metrics["segment_er_micro"],
    ) == (1, 0, 0.5)
    assert result.counts["classes_absent_from_truth"] == ["horn"]


def test_times_compare_as_decimals():
    result = score(
        [("x.wav", 0.6, 1.2, "bell")], [("x.wav", 0.8, 1.4, "bell")], segment=0.2, official=True
    )
    assert (result.metrics["event_f1"], result.metrics["segment_f1"]) == (1, pytest.approx(2 / 3))
    assert opinion(result, "event_f1")["reasons"] == [official.RULES["decimal"]]


@pytest.mark.parametrize(("offset", "f1"), [(7.0, 1), (7.001, 0)])
def test_the_offset_collar_is_a_fifth_of_a_long_event(offset, f1):
    assert (
        score([("x.wav", 1, 6, "bell")], [("x.wav", 1, offset, "bell")]).metrics["event_f1"] == f1
    )


def test_detections_in_the_padding_are_scored_as_the_official_tools_do_and_counted():
    result = score(
        [BELL], [BELL, ("y.wav", 8.5, 9, "bell"), ("y.wav", 7, 8.2, "bell")], official=True
    )
    assert {one["status"] for one in result.official} == {"agrees"}
    assert (
        result.counts["detections_starting_past_end"],
        result.counts["detections_ending_past_end"],
    ) == (1, 2)


def test_labels_that_differ_in_case_are_one_class():
    assert score([BELL], [("x", 2, 4, "Bell")]).per_class["event_f1"] == {"bell": 1}


def test_a_difference_that_no_rule_explains_is_a_fault(monkeypatch):
    monkeypatch.setattr(detection, "_collars", lambda _: counting.Collars(onset=SECOND // 2))
    result = score([BELL, HORN], [("x.wav", 2.4, 4, "bell")], official=True)
    assert opinion(result, "event_f1")["status"] == "fault"


@pytest.mark.parametrize(("against", "recall"), [("majority", 1), ("each", 0.75)])
def test_a_truth_with_annotators(against, recall):
    truth = table(BELL, BELL, ("x.wav", 2, 6, "bell")).assign(annotator=["p", "q", "r"])
    result = api.evaluate(
        truth, DURATIONS, detections=table(BELL), annotators=against, heard="listed"
    )
    assert result.metrics["segment_recall"] == recall
    assert any("annotators" in note for note in result.notes)


def test_a_tuned_threshold_lies_in_the_middle_of_the_best_range():
    frames = Frames.regular([10], 1.0, [10 * SECOND])
    truth = Truth(
        ["x"],
        np.array([10 * SECOND]),
        ["bell"],
        events_from_rows([(0, 2 * SECOND, 5 * SECOND, 0)], 1),
    )
    scores = np.array([0.1, 0.1, 0.3, 0.3, 0.3, 0.1, 0.1, 0.1, 0.1, 0.1])
    whole = np.ones((1, len(truth.clips)))
    assert detection.tune_thresholds("event_f1", truth, 0, frames, scores, SECOND, whole) == [0.2]
