"""Runs a detector over whole recordings."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from sedstudy.features.inputs import Recording
from sedstudy.features.mel import STEPS_PER_DECIBEL
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import Floats
from sedstudy.metrics.frames import FrameScores
from sedstudy.models.detector import Detector

WINDOWS_AT_ONCE = 24


class RawScores(NamedTuple):
    scores: FrameScores
    tags: Floats
    """(class, frame): the pooled output of the window that each frame was taken from."""


@torch.inference_mode()
@torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
def score_recordings(
    detector: Detector, framing: Framing, recordings: Sequence[Recording]
) -> RawScores:
    """In fp32 and without padding, so that a recording's scores do not depend on what else is scored."""
    frames = framing.frames(recordings)
    values, tags = np.empty(
        (2, detector.classifier.out_features, frames.starts[-1]), dtype=np.float32
    )
    by_length: dict[int, list[tuple[int, int, int, int]]] = defaultdict(list)
    for index, recording in enumerate(recordings):
        length = framing.length(recording)
        by_length[min(length, framing.window)] += [
            (index, *window) for window in _windows(length, framing.window)
        ]
    was_training, device = detector.training, detector.classifier.weight.device
    detector.eval()
    for length, windows in by_length.items():
        for first in range(0, len(windows), WINDOWS_AT_ONCE):
            batch = windows[first : first + WINDOWS_AT_ONCE]
            mels, embeddings = [], []
            for index, start, _, _ in batch:
                mel, embedding, _ = recordings[index]
                mels.append(mel[framing.mel_rows(len(mel), start, length)])
                if embedding is not None:
                    embeddings.append(
                        embedding[framing.embedding_rows(len(embedding), start, length)]
                    )
            prediction = detector(
                torch.from_numpy(np.stack(mels)).to(device) / STEPS_PER_DECIBEL,
                embeddings=torch.from_numpy(np.stack(embeddings)).to(device).float()
                if embeddings
                else None,
            )
            outputs = zip(
                batch, prediction.frames.cpu().numpy(), prediction.tags.cpu().numpy(), strict=True
            )
            for (index, start, keep_from, keep_to), window_frames, window_tags in outputs:
                kept = slice(frames.starts[index] + keep_from, frames.starts[index] + keep_to)
                values[:, kept], tags[:, kept] = (
                    window_frames[keep_from - start : keep_to - start].T,
                    window_tags[:, None],
                )
    detector.train(was_training)
    return RawScores(FrameScores(frames, values), tags)


def _windows(length: int, window: int) -> Iterator[tuple[int, int, int]]:
    """Each window's start and the frames kept from it. They overlap by a quarter, and meet in the overlap's middle."""
    starts = [*range(0, length - window, max(window * 3 // 4, 1)), max(length - window, 0)]
    cuts = [
        0,
        *((start + window + following) // 2 for start, following in itertools.pairwise(starts)),
        length,
    ]
    return zip(starts, cuts[:-1], cuts[1:], strict=True)
