"""Runs a detector over whole recordings."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from sedstudy.features.inputs import Recording
from sedstudy.features.mel import STEPS_PER_DECIBEL
from sedstudy.inference.framing import Framing
from sedstudy.metrics.frames import FrameScores
from sedstudy.models.detector import Detector, DetectorOutput
from sedstudy.scoring.scorer import RawScores

WINDOWS_AT_ONCE = 24


class _Window(NamedTuple):
    """A stretch of a recording that the network sees at once, and the frames kept from it."""

    recording: int
    start: int
    keep_from: int
    keep_to: int


@torch.inference_mode()
@torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
def score_recordings(
    detector: Detector, framing: Framing, recordings: Sequence[Recording]
) -> RawScores:
    """Scores every frame of the recordings.

    It works in fp32 and without padding, so that no recording's scores depend on the others.
    """
    frames = framing.frames(recordings)
    shape = (detector.classifier.out_features, frames.starts[-1])
    values = np.empty(shape, dtype=np.float32)
    tags = np.empty(shape, dtype=np.float32)
    by_length: dict[int, list[_Window]] = defaultdict(list)
    for index, recording in enumerate(recordings):
        length = framing.length(recording)
        by_length[min(length, framing.window)] += _windows(index, length, framing.window)

    was_training = detector.training
    detector.eval()
    for length, windows in by_length.items():
        for first in range(0, len(windows), WINDOWS_AT_ONCE):
            batch = windows[first : first + WINDOWS_AT_ONCE]
            output = _run(detector, framing, recordings, batch, length)
            batch_scores = output.frames.cpu().numpy()
            batch_tags = output.tags.cpu().numpy()
            for row, (index, start, keep_from, keep_to) in enumerate(batch):
                kept = slice(frames.starts[index] + keep_from, frames.starts[index] + keep_to)
                values[:, kept] = batch_scores[row, keep_from - start : keep_to - start].T
                tags[:, kept] = batch_tags[row, :, None]
    detector.train(was_training)
    return RawScores(FrameScores(frames, values), tags)


def _run(
    detector: Detector,
    framing: Framing,
    recordings: Sequence[Recording],
    windows: Sequence[_Window],
    length: int,
) -> DetectorOutput:
    mel_rows = []
    embedding_rows = []
    for window in windows:
        mels, embeddings, _ = recordings[window.recording]
        mel_rows.append(mels[framing.mel_rows(len(mels), window.start, length)])
        if embeddings is not None:
            rows = framing.embedding_rows(len(embeddings), window.start, length)
            embedding_rows.append(embeddings[rows])
    device = detector.classifier.weight.device
    decibels = torch.from_numpy(np.stack(mel_rows)).to(device) / STEPS_PER_DECIBEL
    if not embedding_rows:
        return detector(decibels)
    stacked = torch.from_numpy(np.stack(embedding_rows)).to(device).float()
    return detector(decibels, embeddings=stacked)


def _windows(recording: int, length: int, window: int) -> list[_Window]:
    """Windows overlap by a quarter, and what is kept of two meets in the overlap's middle."""
    stride = max(window * 3 // 4, 1)
    starts = [*range(0, length - window, stride), max(length - window, 0)]
    middles = [(start + window + following) // 2 for start, following in itertools.pairwise(starts)]
    kept = itertools.pairwise([0, *middles, length])
    return [_Window(recording, start, *ends) for start, ends in zip(starts, kept, strict=True)]
