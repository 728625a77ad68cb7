"""Frame scores of many clips, and the detections that a threshold makes of them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics.events import Events, Floats, Ints, Spans, ticks


def above(scores: Floats, threshold: float) -> NDArray[np.bool_]:
    """In float64, so that float32 scores detect the same after a trip through text."""
    return scores > np.float64(threshold)


@dataclass(frozen=True)
class Frames:
    """Where the frames of all clips lie, clip after clip."""

    starts: Ints
    """Clip `i` has the frames from `starts[i]` up to `starts[i + 1]`."""
    edges: Ints
    """Each clip's frame boundaries in time. A clip has one more of these than it has frames."""

    @classmethod
    def from_edges(cls, edges: Sequence[Ints]) -> "Frames":
        return cls(np.cumsum([0, *(len(clip) - 1 for clip in edges)]), np.concatenate(edges))

    @classmethod
    def regular(
        cls, counts: Sequence[int], frame_seconds: float, durations: Sequence[int]
    ) -> "Frames":
        """Frames of one length, but for each clip's last, which ends where the clip does."""
        onsets = np.rint(np.arange(max(counts)) * frame_seconds * ticks(1)).astype(np.int64)
        return cls.from_edges(
            [np.append(onsets[:count], end) for count, end in zip(counts, durations, strict=True)]
        )

    def edges_of(self, clip: int) -> Ints:
        return self.edges[self.starts[clip] + clip : self.starts[clip + 1] + clip + 1]

    def indexes_of(self, clips: Sequence[int] | Ints) -> Ints:
        return np.concatenate(
            [np.arange(self.starts[clip], self.starts[clip + 1]) for clip in clips]
        )

    def by_length(self) -> Iterator[tuple[Ints, Ints]]:
        """The clips of each length, with their frames' indexes as a (clip, frame) matrix."""
        lengths = np.diff(self.starts)
        for length in np.unique(lengths):
            clips = np.flatnonzero(lengths == length)
            yield clips, self.starts[clips, None] + np.arange(length)

    @functools.cached_property
    def clip_of_frame(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def detect(self, scores: Floats, threshold: float) -> Spans:
        """One class's runs of frames that score above the threshold."""
        return self.runs(above(scores, threshold))

    def runs(self, active: NDArray[np.bool_]) -> Spans:
        continues = np.zeros(len(active) + 1, dtype=bool)
        continues[1:-1] = active[1:] & active[:-1]
        continues[self.starts] = False
        first, last = (
            np.flatnonzero(active & ~continues[:-1]),
            np.flatnonzero(active & ~continues[1:]),
        )
        clips = self.clip_of_frame[first]
        return Spans(clips, self.edges[first + clips], self.edges[last + clips + 1])


@dataclass(frozen=True)
class FrameScores:
    frames: Frames
    values: Floats
    """(class, frame)"""

    def detect(self, thresholds: Sequence[float]) -> Events:
        return [
            self.frames.detect(row, threshold)
            for row, threshold in zip(self.values, thresholds, strict=True)
        ]

    def of_clip(self, clip: int) -> Floats:
        """(frame, class)"""
        return self.values[:, self.frames.starts[clip] : self.frames.starts[clip + 1]].T
