"""Metrics with settings, the ranking metrics, unknown stretches and the bootstrap's weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scoring import make_system, their_inputs
from sed_scores_eval import collar_based, intersection_based, segment_based

from sedstudy import api
from sedstudy.errors import InputError
from sedstudy.metrics.detection import weighted_scores
from sedstudy.metrics.events import SECOND, Spans, Truth
from sedstudy.metrics.frames import Frames, FrameScores
from sedstudy.metrics.names import DETECTION_METRICS, METRICS, needs_scores, settings_of
from sedstudy.metrics.score_metrics import ScoreMetrics
from sedstudy.scoring.evaluating import SystemOutput, metrics_of


def ours(truth, frames, values, names, segment=1.0):
    scores = FrameScores(frames, values)
    output = SystemOutput(truth, scores, scores.detect([0.3] * len(values)))
    return metrics_of(output, segment, names).metrics


@pytest.mark.parametrize("seed", range(6))
def test_they_equal_sed_scores_eval(seed):
    random = np.random.default_rng(seed)
    truth, frames, values = make_system(25, 4, seed)
    values = values.round(2) if seed % 2 else values
    inputs = their_inputs(truth, frames, values)
    dtc, gtc, cttc, alpha_ct, share, max_fpr = random.uniform(0.05, 0.95, 6).round(3)
    collar, offset_collar, segment = random.uniform(0.1, 1.5, 3).round(2)
    max_rate = int(random.integers(30, 900))
    criteria = f"dtc={dtc} gtc={gtc} cttc={cttc}"
    psds = f"psds({criteria} alpha_ct={alpha_ct} alpha_st=0.5 max_rate={max_rate})"
    event = f"event_f1(collar={collar}, offset_collar={offset_collar}, offset_share={share})"
    partial = f"mpauc(max_fpr={max_fpr})"
    by_segment = inputs | {"segment_length": segment}
    expected = {
        psds: intersection_based.psds(
            **inputs,
            dtc_threshold=dtc,
            gtc_threshold=gtc,
            cttc_threshold=cttc,
            alpha_ct=alpha_ct,
            alpha_st=0.5,
            max_efpr=max_rate,
        )[0],
        event: collar_based.fscore(
            inputs["scores"],
            inputs["ground_truth"],
            0.3,
            onset_collar=collar,
            offset_collar=offset_collar,
            offset_collar_rate=share,
        )[0]["macro_average"],
        "map": segment_based.average_precision(**by_segment)[0]["mean"],
        "auc": segment_based.auroc(**by_segment)[0]["mean"],
        "mpauc": segment_based.auroc(**by_segment, max_fpr=0.1)[0]["mean"],
        partial: segment_based.auroc(**by_segment, max_fpr=max_fpr)[0]["mean"],
    }
    assert ours(truth, frames, values, list(expected), segment) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "name",
    ["psds(dtc=2)", "psds(dct=0.5)", "psds1(dtc=0.5)", "psds(dtc=0.1234)", "psds(gtc=1 gtc=1)"],
)
def test_wrong_settings_are_refused(name):
    with pytest.raises(InputError, match="should be"):
        settings_of(name)


def repeated(truth, frames, values, clips):
    """The system with these clips, of which some come several times."""
    events = [
        Spans.of(
            (place, onset, offset)
            for place, wanted in enumerate(clips)
            for clip, onset, offset in zip(*spans, strict=True)
            if clip == wanted
        )
        for spans in truth.events
    ]
    again = Truth(list(map(str, range(len(clips)))), truth.durations[clips], truth.classes, events)
    edges = Frames.from_edges([frames.edges_of(clip) for clip in clips])
    return again, edges, values[:, frames.indexes_of(clips)]


@pytest.mark.parametrize("seed", range(3))
def test_a_weighting_scores_as_the_clips_repeated_would(seed):
    truth, frames, values = make_system(60, 4, seed)
    clips = np.sort(np.random.default_rng(seed).integers(60, size=60))
    weights = np.bincount(clips, minlength=60)[None] * 1.0
    expected = ours(*repeated(truth, frames, values, clips), METRICS)
    detections = FrameScores(frames, values).detect([0.3] * 4)
    found = weighted_scores(truth, detections, SECOND, weights, DETECTION_METRICS)
    for name in filter(needs_scores, METRICS):
        found[name] = ScoreMetrics(truth, frames, 1).weighted(name, values, weights)
    for name, value in found.items():
        assert value[0] == pytest.approx(expected[name], abs=0.02 if "psds" in name else 1e-9), name


def test_clips_that_are_wholly_unknown_count_in_no_score():
    truth, frames, values = make_system(40, 3)
    kept = list(range(25))
    throughout = Spans.of((clip, 0, 10 * SECOND) for clip in range(25, 40))
    events = [spans.where(spans.clips < 25) for spans in truth.events]
    partly = replace(truth, as_written=events, unknown=[throughout] * 3)
    expected = ours(*repeated(truth, frames, values, kept), METRICS)
    assert ours(partly, frames, values, METRICS) == pytest.approx(expected)


def test_a_detection_in_an_unknown_stretch_is_no_false_alarm():
    rows = [("a.wav", 1, 2, "owl"), ("a.wav", 5, 7, "UNK")]
    truth = pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])
    result = api.evaluate(truth, {"a.wav": 10}, detections=truth.assign(event_label="owl"))
    assert result.metrics["event_f1"] == result.metrics["segment_f1"] == 1


def test_logits_rank_as_their_probabilities_do_beside_a_segment_without_frames():
    truth = pd.DataFrame(
        [("a.wav", 1, 2, "owl")], columns=["filename", "onset", "offset", "event_label"]
    )
    logits = np.where(np.arange(10) == 1, -1.0, -5.0)[:, None]
    result = api.evaluate(
        truth, {"a.wav": 10.005}, {"a.wav": logits}, classes=["owl"], frame_seconds=1
    )
    assert [result.metrics[name] for name in ("map", "auc", "mpauc")] == [1, 1, 1]


def test_what_is_unknown_at_a_clips_end_is_so_in_its_padding():
    columns = ["filename", "onset", "offset", "event_label"]
    truth = pd.DataFrame([("a.wav", 1, 2, "owl"), ("a.wav", 3, 4, "UNK")], columns=columns)
    found = pd.DataFrame([("a.wav", 1, 2, "owl"), ("a.wav", 3, 10, "owl")], columns=columns)
    assert api.evaluate(truth, {"a.wav": 4}, detections=found).metrics["event_f1"] == 1
