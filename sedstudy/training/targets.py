"""Turns the events of training clips into targets for each frame."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sedstudy.data.dataset import MIN_CONFIDENCE, Clip, Event
from sedstudy.metrics.events import Floats, Ints, ticks
from sedstudy.models.batch import UNKNOWN

PRIOR_RANGE = (0.005, 0.5)
ACTIVE_SHARE_OF_TAGGED = 0.25
"""A guess at the share of a weak clip in which one of its tags sounds."""


class _Spans(NamedTuple):
    """Stretches of one clip, in frames. Each field has a value for each stretch."""

    annotations: Ints
    firsts: Ints
    stops: Ints
    labels: Ints
    targets: Floats


class FrameTargets:
    """The targets of any window of the clips.

    Args:
        clips: The training clips.
        lengths: Each clip's number of frames.
        frame_seconds: The length of a frame.
        class_count: The number of classes.
    """

    def __init__(
        self, clips: Sequence[Clip], lengths: Ints, frame_seconds: float, class_count: int
    ) -> None:
        self.clips = clips
        self.lengths = lengths
        self.frame = ticks(frame_seconds)
        self.class_count = class_count
        self._spans = functools.cache(self._spans_of)

    def window(self, clip: int, start: int, length: int) -> Floats:
        """The (annotation, frame, class) targets of a window, `UNKNOWN` where nobody knows."""
        spans = self._spans(clip)
        shape = (len(self.clips[clip].annotations), length, self.class_count)
        rolls = np.zeros(shape, dtype=np.float32)
        for row in np.flatnonzero((spans.stops > start) & (spans.firsts < start + length)):
            frames = slice(max(spans.firsts[row] - start, 0), spans.stops[row] - start)
            stretch = rolls[spans.annotations[row], frames, spans.labels[row]]
            np.maximum(stretch, spans.targets[row], out=stretch)
        return rolls

    def tags(self, clip: int) -> Floats:
        """A weak clip's target for each class."""
        tags = np.zeros(self.class_count, dtype=np.float32)
        tags[[stretch.label for stretch in self.clips[clip].unknown]] = UNKNOWN
        tags[list(self.clips[clip].tags)] = 1
        return tags

    def events(self, clips: range) -> Ints:
        """Rows of (clip, first frame, frame after the last, class), for all their annotators."""
        rows = [np.zeros((0, 4), dtype=np.int64)]
        for clip in clips:
            spans = self._spans(clip)
            columns = [np.full_like(spans.firsts, clip), spans.firsts, spans.stops, spans.labels]
            rows.append(np.stack(columns, 1)[spans.targets >= MIN_CONFIDENCE])
        return np.concatenate(rows)

    def priors(self, strong_windows: Ints, weak_clips: Ints, length: int) -> Floats:
        """Estimates the share of frames in which each class is active.

        Args:
            strong_windows: Rows of (clip, first frame), as training draws them.
            weak_clips: Drawn likewise. They are used if there are no strong windows.
            length: The frames in a window.
        """
        rows = [ACTIVE_SHARE_OF_TAGGED * self.tags(clip)[None] for clip in weak_clips]
        if len(strong_windows):
            rows = [
                self.window(clip, start, min(length, self.lengths[clip])).mean(0)
                for clip, start in strong_windows
            ]
        values = np.concatenate([np.zeros((0, self.class_count)), *rows])
        known = np.maximum(np.isfinite(values).sum(0), 1)
        return np.clip(np.nansum(values, 0) / known, *PRIOR_RANGE)

    def _spans_of(self, index: int) -> _Spans:
        clip = self.clips[index]
        rows = []
        targets = []
        for annotation, name in enumerate(clip.annotations):
            for (onset, offset, label), target in _stretches(clip, name):
                first = min(onset // self.frame, self.lengths[index] - 1)
                rows.append((annotation, first, -(-offset // self.frame), label))
                targets.append(target)
        columns = np.array(rows, dtype=np.int64).reshape(-1, 4).T
        return _Spans._make([*columns, np.array(targets, dtype=np.float32)])


def _stretches(clip: Clip, annotator: str) -> Iterable[tuple[Event, float]]:
    if annotator in clip.soft:
        yield from ((Event(*event[:3]), event.confidence) for event in clip.soft[annotator])
    else:
        yield from ((event, 1.0) for event in clip.annotations[annotator])
    yield from ((stretch, UNKNOWN) for stretch in clip.unknown)
