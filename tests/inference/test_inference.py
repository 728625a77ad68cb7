import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage

from sedstudy.data.dataset import Clip, Dataset, Event
from sedstudy.features.inputs import Recording
from sedstudy.inference.forward import RawScores, score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import SECOND
from sedstudy.metrics.frames import Frames, FrameScores
from sedstudy.models.base import Sizes
from sedstudy.models.detector import Detector
from sedstudy.scoring import postprocessing
from sedstudy.scoring.boxes import bounding_boxes
from sedstudy.scoring.scorer import Scorer
from sedstudy.training.catalogue import CATALOGUE


@pytest.mark.parametrize("mel_frames", [1, 7, 40, 41, 43, 333])
def test_a_recording_is_scored_whole_and_its_windows_join_without_seams(mel_frames):
    detector = Detector(
        {"model.filters": [3], "model.time_pools": [2], "model.rnn_layers": 0}, Sizes(2, 4)
    )
    mels = np.random.default_rng(0).integers(-2000, 2000, (mel_frames, 4), dtype=np.int16)
    # Every frame holds the extremes, so every window is scaled alike.
    mels[:, :2] = -2000, 2000
    recording = Recording(mels, None, mel_frames * SECOND // 10 - 5)
    windowed, whole = (
        score_recordings(detector, Framing(2, 0.2, window, 1), [recording]).scores
        for window in (20, 1000)
    )
    np.testing.assert_allclose(windowed.values, whole.values, atol=1e-6)
    assert (
        windowed.frames.edges[-1] == recording.duration
        and (np.diff(windowed.frames.edges) > 0).all()
    )
    assert detector.training and not torch.is_inference_mode_enabled()


@pytest.mark.parametrize("frames", [1, 2, 7, 31])
def test_the_median_filter_is_the_baselines(frames):
    scores = np.random.default_rng(0).random((3, 40), dtype=np.float32)
    np.testing.assert_array_equal(
        postprocessing.median_filter(scores, frames), ndimage.median_filter(scores, (1, frames))
    )


def test_boxes_part_an_events_extent_from_its_confidence():
    scores = np.array(
        [[0, 0, 0, 0.2, 0.2, 0.2, 0, 0, 0, 0, 0.9, 0.9, 0.9, 0.7, 0.9, 0.9, 0.9, 0, 0, 0]],
        dtype=np.float32,
    )
    expected = [0] * 3 + [0.2] * 3 + [0] * 4 + [6.1 / 7] * 7 + [0] * 3
    np.testing.assert_allclose(bounding_boxes(scores, 1, 0.5)[0], expected, atol=1e-6)
    assert bounding_boxes(scores, 1, 0.1)[0, 13] == 0


class Lottery(postprocessing.PostProcessor):
    """Its choices are all equally useless, so any gain from choosing among them is luck."""

    def choices(self):
        return [{"seed": seed} for seed in range(40)]

    def process(self, scores, tags, choice):
        return np.random.default_rng(choice["seed"]).random(scores.shape, dtype=np.float32)


def scorer_and_scores(post, noise, group="", objectives=("psds1",)):
    clips = [
        Clip(
            str(index),
            Path(),
            str(index),
            600 * SECOND,
            1,
            {"": [Event(180 * SECOND, 420 * SECOND, 0)]},
            frozenset(),
        )
        for index in range(30)
    ]
    clips = [dataclasses.replace(clip, group=group) for clip in clips]
    frames = Frames.regular([20] * 30, 30, [600 * SECOND] * 30)
    values = np.tile(np.repeat([0.1, 0.9, 0.1], [6, 8, 6]), 30).astype(np.float32)
    values[10::20] -= noise
    scorer = Scorer(
        Dataset(Path(), ["bell"], {"validation": clips}),
        "validation",
        CATALOGUE.complete(post),
        frames,
        0.064,
        objectives,
    )
    return scorer, RawScores(FrameScores(frames, values[None]), np.ones((1, 600), dtype=np.float32))


def test_the_reported_score_is_not_flattered_by_the_choice(monkeypatch):
    monkeypatch.setitem(postprocessing.POST.built_in, "lottery", Lottery)
    scorer, raw = scorer_and_scores({"post.type": "lottery"}, 0)
    reported = scorer.choosing(raw)
    assert (
        reported.evaluation.metrics["psds1"]
        < 0.8 * scorer.with_frozen(raw, reported.decoding).evaluation.metrics["psds1"]
    )


def test_with_one_validation_group_the_folds_are_of_recordings(monkeypatch):
    monkeypatch.setitem(postprocessing.POST.built_in, "lottery", Lottery)
    scored = [scorer_and_scores({"post.type": "lottery"}, 0, group) for group in ("", "one site")]
    np.testing.assert_array_equal(*(scorer.choosing(raw).scores.values for scorer, raw in scored))


@pytest.mark.parametrize("objectives", [["psds1", "psds2"], ["event_f1"]])
def test_tuned_post_processing_mends_a_dropout_in_every_event(objectives):
    tuned = {"post.type": "tuned", "eval.thresholds": "tuned"}
    scorer, raw = scorer_and_scores(tuned, 0.85, objectives=objectives)
    metrics = scorer.choosing(raw).evaluation.metrics
    assert (metrics["event_f1"], metrics["psds1"]) == (1, 1)
