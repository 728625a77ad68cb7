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
    """Relates the network's output frames to seconds, to mel rows and to embedding rows."""

    time_pool: int
    """The number of mel frames per output frame."""
    frame_seconds: float
    window: int
    """The most frames that the network sees at once."""
    embedding_seconds: float
    """The time from one row of embeddings to the next."""

    @classmethod
    def of(cls, settings: Settings, time_pool: int) -> "Framing":
        """The framing of a trial whose network has this `time_pool`."""
        mel, embedding = input_options(settings)
        mel_frames = math.ceil(settings["train.clip_seconds"] * mel.sample_rate / mel.hop)
        return cls(
            time_pool=time_pool,
            frame_seconds=time_pool * mel.hop / mel.sample_rate,
            window=_frame_count(mel_frames, time_pool),
            embedding_seconds=embedding.frame_seconds,
        )

    def length(self, recording: Recording) -> int:
        """The number of output frames in a recording."""
        return _frame_count(len(recording.mels), self.time_pool)

    def frames(self, recordings: Sequence[Recording]) -> Frames:
        """Where the output frames of these recordings lie in time."""
        lengths = [self.length(recording) for recording in recordings]
        durations = [recording.duration for recording in recordings]
        return Frames.regular(lengths, self.frame_seconds, durations)

    def mel_rows(self, available: Any, start: Any, length: int) -> NDArray[np.int64]:
        """The indexes of the mel rows that make up a stretch of output frames.

        Args:
            available: How many rows the recording has. Past them, the last repeats. One number,
                or (clip, 1) for several recordings.
            start: The first output frame. One number, or (clip, 1).
            length: The number of output frames.

        Returns:
            (length * time_pool,), or one such row per clip.
        """
        rows = start * self.time_pool + np.arange(length * self.time_pool)
        return np.minimum(rows, available - 1)

    def embedding_rows(self, available: Any, start: Any, length: int) -> NDArray[np.int64]:
        """The index of the embedding row at each frame's centre. Takes what `mel_rows` takes."""
        centres = (start + np.arange(length) + 0.5) * self.frame_seconds
        rows = (centres / self.embedding_seconds).astype(np.int64)
        return np.minimum(rows, available - 1)


def _frame_count(mel_frames: int, time_pool: int) -> int:
    """The nearest number of output frames. The last stretches or shrinks to the recording's end."""
    return max((mel_frames + (time_pool - 1) // 2) // time_pool, 1)
