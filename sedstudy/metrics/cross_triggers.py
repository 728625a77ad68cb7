"""Finds the false alarms that lie on true events of another class (Bilen et al., 2020)."""

from fractions import Fraction

import numpy as np

from sedstudy.metrics.counting import joined_ranges
from sedstudy.metrics.events import Ints, Spans, Truth


class CrossTriggers:
    """Indexes the truth, so that a detection meets only the classes that occur in its clip.

    A pair is a clip and a class that occurs in it. Pairs are numbered by clip, then by class.
    """

    def __init__(self, truth: Truth) -> None:
        clips, onsets, offsets = np.concatenate(truth.events, axis=1)
        class_count = len(truth.classes)
        labels = np.repeat(np.arange(class_count), [spans.size for spans in truth.events])
        order = np.lexsort((onsets, labels, clips))
        onsets = onsets[order]
        self._offsets = offsets[order]
        self._running_length = np.append(0, np.cumsum(self._offsets - onsets))
        """At index n, the total length of the first n events."""

        pair_codes = (clips * class_count + labels)[order]
        pair_codes, self._event_pair = np.unique(pair_codes, return_inverse=True)
        pair_clip, self._pair_class = np.divmod(pair_codes, class_count)
        self._first_pair = np.searchsorted(pair_clip, np.arange(len(truth.clips) + 1))

        self._sorted_onsets = np.sort(onsets)
        self._event_keys = self._keys(self._event_pair, onsets)

    def classes_triggered(self, detections: Spans, label: int, cttc: Fraction) -> Ints:
        """Lists each other class once for every detection that triggers on it.

        Args:
            detections: False alarms of the class `label`.
            label: The detections' own class, which is left out.
            cttc: The share of a detection that another class's events must cover.
        """
        first_pairs = self._first_pair[detections.clips]
        pair_counts = self._first_pair[detections.clips + 1] - first_pairs
        # One row for each detection and each class in its clip.
        pairs = joined_ranges(first_pairs, pair_counts)
        onsets = np.repeat(detections.onsets, pair_counts)
        offsets = np.repeat(detections.offsets, pair_counts)
        overlaps = self._time_before(pairs, offsets) - self._time_before(pairs, onsets)
        covered = overlaps * cttc.denominator >= (offsets - onsets) * cttc.numerator
        classes = self._pair_class[pairs[covered]]
        return classes[classes != label]

    def _keys(self, pairs: Ints, times: Ints) -> Ints:
        """Numbers that sort by pair, then by time. A time's rank is used, so none overflows."""
        ranks = np.searchsorted(self._sorted_onsets, times, "right")
        return pairs * (len(self._sorted_onsets) + 1) + ranks

    def _time_before(self, pairs: Ints, times: Ints) -> Ints:
        """Each pair's true time before the given time, plus all the time of earlier pairs."""
        begun = np.searchsorted(self._event_keys, self._keys(pairs, times), "right")
        latest = begun - 1
        latest_is_own = (begun > 0) & (self._event_pair[latest] == pairs)
        still_to_come = np.where(latest_is_own, np.maximum(self._offsets[latest] - times, 0), 0)
        return self._running_length[begun] - still_to_come
