"""PSDS over all thresholds, from frame scores (Ebbers et al., ICASSP 2022)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics import sweep
from sedstudy.metrics.events import Floats, Ints, Truth
from sedstudy.metrics.frames import Frames
from sedstudy.metrics.roc import MAX_RATE, Roc, Scenario, Staircase, cross_trigger_rates


class Changes(NamedTuple):
    order: Ints
    scores: Floats
    costs: Floats
    hits: Ints
    clips: Ints


class ExactPsds:
    """Prepares the truth once, for any number of scorings on the same frames."""

    def __init__(self, truth: Truth, frames: Frames) -> None:
        self.truth = truth
        self._layout = _lay_out(truth, frames)
        size = frames.starts[-1] + 1
        self._buffers = (np.empty(size), np.empty(size), np.empty(size, np.int64), np.empty(size, np.int64))

    def roc(self, values: Floats, scenario: Scenario) -> Roc:
        """`values` is (class, frame)."""
        curves = {
            self.truth.classes[label]: self.curve(label, self.changes(label, values[label], scenario))
            for label in self.truth.present
        }
        return Roc.combine(curves, scenario)

    def changes(self, label: int, scores: Floats, scenario: Scenario) -> Changes:
        """Valid until the next call, which reuses their memory."""
        tenths = (int(scenario.dtc * 10), int(scenario.gtc * 10), int(scenario.cttc * 10))
        cross_costs = cross_trigger_rates(self.truth, scenario) * self.truth.hours
        scores = np.ascontiguousarray(scores, dtype=np.float64)
        written = sweep.change_points(scores, self._layout, label, tenths, cross_costs, self._buffers)
        scores, costs, hits, clips = self._buffers
        return Changes(np.argsort(-scores[:written]), scores, costs, hits, clips)

    def curve(self, label: int, changes: Changes, among: NDArray[np.bool_] | None = None) -> Staircase:
        """The class's curve on all clips, or on those that `among` marks."""
        order, hours, events = changes.order, self.truth.hours, self.truth.events[label].size
        if among is not None:
            order = order[among[changes.clips[order]]]
            hours *= self.truth.durations[among].sum() / self.truth.durations.sum()
            events = max(int(among[self.truth.events[label].clips].sum()), 1)
        costs, hits = sweep.operating_points(order, changes.scores, changes.costs, changes.hits, MAX_RATE * hours)
        return Staircase.best_of(costs / hours, hits / events)


def _lay_out(truth: Truth, frames: Frames) -> sweep.Layout:
    clips, onsets, offsets = (np.concatenate(column) for column in zip(*truth.events, strict=True))
    labels = np.repeat(np.arange(len(truth.classes)), [spans.size for spans in truth.events])
    order = np.argsort(clips, kind="stable")
    pairs, first_event = np.unique(clips[order] * len(truth.classes) + labels[order], return_index=True)
    pair_clip, pair_class = np.divmod(pairs, len(truth.classes))
    first_coverage = np.append(0, np.cumsum(np.diff(frames.starts)[pair_clip] + 1))
    layout = sweep.Layout(
        frames.starts,
        frames.edges,
        np.searchsorted(pair_clip, np.arange(len(frames.starts))),
        pair_class,
        np.append(first_event, len(order)),
        onsets[order],
        offsets[order],
        first_coverage,
        np.empty(first_coverage[-1], np.int64),
    )
    sweep.fill_coverage(layout)
    return layout
