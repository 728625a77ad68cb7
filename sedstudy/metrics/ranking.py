"""Segment-based mean average precision and area under the ROC curve, as sed_scores_eval has them.

A segment's score is the highest of the frames that touch it. Curves are staircases, so segments
with equal scores earn nothing for their order.
"""

import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics.counting import CLIP_SHIFT, active_segments, ratio
from sedstudy.metrics.events import Floats, Ints, Spans, Truth
from sedstudy.metrics.frames import Frames
from sedstudy.metrics.names import base_of, settings_of

VALUES_AT_ONCE = 1 << 22


class Ranking:
    """Lays segments of `segment` nanoseconds over the frames once, for any number of scorings."""

    def __init__(self, truth: Truth, frames: Frames, segment: int) -> None:
        self.truth = truth
        self.frames = frames
        self.segment = segment
        clips = np.arange(len(truth.clips))
        self.keys = active_segments(Spans(clips, np.zeros_like(clips), truth.durations), segment)
        self.clips = self.keys >> CLIP_SHIFT
        onsets = (self.keys - (self.clips << CLIP_SHIFT)) * segment
        firsts, stops = frames.touching(Spans(self.clips, onsets, onsets + segment))
        self._has_frames = stops > firsts
        self._bounds = np.stack([firsts, stops], 1).ravel()

    def per_class(self, name: str, values: Floats, weights: Floats) -> dict[int, Floats]:
        """Scores each class under each (weighting, clip) row. NaN is for a class without events."""
        return {
            label: self.of_class(name, label, values[label], weights)
            for label in self.truth.present
        }

    def of_class(self, name: str, label: int, scores: Floats, weights: Floats) -> Floats:
        """Scores one class under each row of weights."""
        # A segment past the last frame scores 0, or for logits the least that there is.
        unscored = min(float(scores.min()), 0)
        scores = self.frames.without(scores, self.truth.unknown_of(label))
        highest = np.maximum.reduceat(np.append(scores, -np.inf), self._bounds)[::2]
        highest = np.where(self._has_frames, highest, unscored)
        is_unknown = np.isin(self.keys, active_segments(self._unknown_within(label), self.segment))
        known = np.flatnonzero((highest > -np.inf) & (self._has_frames | ~is_unknown))
        order = known[np.argsort(-highest[known], kind="stable")]
        is_true = np.isin(self.keys, active_segments(self.truth.events[label], self.segment))[order]
        ends_of_ties = np.flatnonzero(np.diff(highest[order], append=-np.inf))
        parts = np.array_split(weights, len(weights) * len(order) // VALUES_AT_ONCE + 1)
        return np.concatenate(
            [_score(name, part[:, self.clips[order]], is_true, ends_of_ties) for part in parts]
        )

    def _unknown_within(self, label: int) -> Spans:
        clips, onsets, offsets = self.truth.unknown_of(label)
        offsets = np.minimum(offsets, self.truth.durations[clips])
        return Spans(clips, onsets, offsets).where(offsets > onsets)


def _score(name: str, weights: Floats, is_true: NDArray[np.bool_], ends_of_ties: Ints) -> Floats:
    """`weights` is (weighting, segment), by falling score."""
    hits = np.pad((weights * is_true).cumsum(1)[:, ends_of_ties], ((0, 0), (1, 0)))
    found = np.pad(weights.cumsum(1)[:, ends_of_ties], ((0, 0), (1, 0)))
    recalls = ratio(hits, hits[:, -1:])
    if base_of(name) == "map":
        values = (np.diff(recalls) * ratio(hits, found)[:, 1:]).sum(1)
    else:
        limit = float(settings_of(name).get("max_fpr", 1))
        false_alarms = found - hits
        rates = np.minimum(ratio(false_alarms, false_alarms[:, -1:]), limit)
        # The last step matters only where every segment is true, so that no rate is reached.
        values = (np.diff(rates, append=limit) * recalls).sum(1) / limit
    return np.where(hits[:, -1] > 0, values, np.nan)


def mean_over_classes(per_class: dict[int, Floats]) -> Floats:
    """Averages what `Ranking.per_class` returns, over the classes that have events."""
    values = np.array(list(per_class.values()))
    return ratio(np.nansum(values, 0), np.isfinite(values).sum(0))
