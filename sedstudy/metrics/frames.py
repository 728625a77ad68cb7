"""Frame scores of many clips, and the detections that a threshold makes of them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics.events import Events, Floats, Ints, Spans, ticks


def above(scores: Floats, threshold: float) -> NDArray[np.bool_]:
    """Marks the scores that exceed the threshold.

    It compares in float64, so that float32 scores detect the same after a trip through text.
    """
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
        """Builds the frames from each clip's frame boundaries, in nanoseconds."""
        counts = [len(clip_edges) - 1 for clip_edges in edges]
        return cls(np.cumsum([0, *counts]), np.concatenate(edges))

    @classmethod
    def regular(
        cls, counts: Sequence[int], frame_seconds: float, durations: Sequence[int]
    ) -> "Frames":
        """Builds frames of one length, except that each clip's last ends where the clip does.

        Args:
            counts: Each clip's number of frames.
            frame_seconds: The length of a frame.
            durations: Each clip's length in nanoseconds.
        """
        onsets = np.rint(np.arange(max(counts)) * frame_seconds * ticks(1)).astype(np.int64)
        edges = [
            np.append(onsets[:count], end) for count, end in zip(counts, durations, strict=True)
        ]
        return cls.from_edges(edges)

    def edges_of(self, clip: int) -> Ints:
        """One clip's frame boundaries, in nanoseconds."""
        return self.edges[self.starts[clip] + clip : self.starts[clip + 1] + clip + 1]

    def indexes_of(self, clips: Sequence[int] | Ints) -> Ints:
        """The indexes of these clips' frames, clip after clip."""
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
        """For each frame, the index of its clip."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @functools.cached_property
    def _time_line(self) -> tuple[Ints, Ints]:
        """With the clips laid end to end, each clip's origin and every edge."""
        clips = np.arange(len(self.starts) - 1)
        lengths = self.edges[self.starts[1:] + clips] + 1
        origins = np.cumsum(lengths) - lengths
        return origins, self.edges + np.repeat(origins, np.diff(self.starts) + 1)

    def touching(self, spans: Spans) -> tuple[Ints, Ints]:
        """For each span, the first frame that overlaps it and the frame after the last."""
        origins, edges = self._time_line
        clips = spans.clips
        firsts = np.searchsorted(edges, spans.onsets + origins[clips], "right") - 1 - clips
        stops = np.searchsorted(edges, spans.offsets + origins[clips], "left") - clips
        bounds = (self.starts[clips], self.starts[clips + 1])
        # A span past its clip's end would otherwise land among the next clip's edges.
        is_past = spans.onsets >= self.edges[bounds[1] + clips]
        return np.where(is_past, bounds[1], np.clip(firsts, *bounds)), np.clip(stops, *bounds)

    def without(self, scores: Floats, gaps: Spans) -> Floats:
        """Gives the frames that touch `gaps` a score of minus infinity, which nothing detects."""
        if not gaps.size:
            return scores
        firsts, stops = self.touching(gaps)
        size = len(scores) + 1
        depth = np.bincount(firsts, minlength=size) - np.bincount(stops, minlength=size)
        return np.where(depth.cumsum()[:-1] > 0, -np.inf, scores)

    def detect(self, scores: Floats, threshold: float) -> Spans:
        """One class's runs of frames that score above the threshold."""
        return self.runs(above(scores, threshold))

    def runs(self, active: NDArray[np.bool_]) -> Spans:
        """Makes an event of each run of active frames. A run ends at its clip's end."""
        continues = np.zeros(len(active) + 1, dtype=bool)
        continues[1:-1] = active[1:] & active[:-1]
        continues[self.starts] = False
        first = np.flatnonzero(active & ~continues[:-1])
        last = np.flatnonzero(active & ~continues[1:])
        clips = self.clip_of_frame[first]
        return Spans(clips, self.edges[first + clips], self.edges[last + clips + 1])


@dataclass(frozen=True)
class FrameScores:
    """A system's score for each class in each frame of many clips."""

    frames: Frames
    values: Floats
    """Its shape is (class, frame)."""

    def detect(self, thresholds: Sequence[float]) -> Events:
        """The detections of all classes, given one threshold for each class."""
        return [
            self.frames.detect(row, threshold)
            for row, threshold in zip(self.values, thresholds, strict=True)
        ]

    def of_clip(self, clip: int) -> Floats:
        """One clip's scores, with the shape (frame, class)."""
        return self.values[:, self.frames.starts[clip] : self.frames.starts[clip + 1]].T
