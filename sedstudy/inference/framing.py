"""How recordings are cut into the network's frames and windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sedstudy.features.inputs import Recording, input_options
from sedstudy.metrics.frames import Frames
from sedstudy.options import Settings


@dataclass(frozen=True)
class Framing:
    time_pool: int
    frame_seconds: float
    window: int
    """The most frames that the network sees at once."""
    embedding_seconds: float

    @classmethod
    def of(cls, settings: Settings, time_pool: int) -> "Framing":
        mel, embedding = input_options(settings)
        window = _frame_count(
            math.ceil(settings["train.clip_seconds"] * mel.sample_rate / mel.hop), time_pool
        )
        return cls(
            time_pool, time_pool * mel.hop / mel.sample_rate, window, embedding.frame_seconds
        )

    def length(self, recording: Recording) -> int:
        return _frame_count(len(recording.mels), self.time_pool)

    def frames(self, recordings: Sequence[Recording]) -> Frames:
        lengths = [self.length(recording) for recording in recordings]
        return Frames.regular(
            lengths, self.frame_seconds, [recording.duration for recording in recordings]
        )

    def mel_rows(self, available: Any, start: Any, length: int) -> NDArray[np.int64]:
        """The mel rows of `length` frames from `start`. Past the `available` rows, the last repeats."""
        return np.minimum(
            start * self.time_pool + np.arange(length * self.time_pool), available - 1
        )

    def embedding_rows(self, available: Any, start: Any, length: int) -> NDArray[np.int64]:
        """The row at the centre of each frame."""
        centres = (start + np.arange(length) + 0.5) * self.frame_seconds
        return np.minimum((centres / self.embedding_seconds).astype(np.int64), available - 1)


def _frame_count(mel_frames: int, time_pool: int) -> int:
    """To the nearest frame. The last frame then stretches or shrinks to the recording's end."""
    return max((mel_frames + (time_pool - 1) // 2) // time_pool, 1)
