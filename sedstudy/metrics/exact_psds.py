"""PSDS over all thresholds, from frame scores (Ebbers et al., ICASSP 2022)."""

import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics import sweep
from sedstudy.metrics.events import HOUR, Floats, Truth
from sedstudy.metrics.frames import Frames
from sedstudy.metrics.roc import MAX_RATE, Roc, Scenario, Staircase, cross_trigger_rates
from sedstudy.metrics.sweep import Changes


class ExactPsds:
    """Prepares the truth once, for any number of scorings on the same frames."""

    def __init__(self, truth: Truth, frames: Frames) -> None:
        self.truth = truth
        self._layout = _lay_out(truth, frames)
        size = frames.starts[-1] + 1
        self._buffers = Changes(
            np.empty(size), np.empty(size), np.empty(size, np.int64), np.empty(size, np.int64)
        )

    def roc(self, values: Floats, scenario: Scenario) -> Roc:
        """`values` is (class, frame)."""
        curves = {
            self.truth.classes[label]: self.curve(
                label, self.changes(label, values[label], scenario)
            )
            for label in self.truth.present
        }
        return Roc.combine(curves, scenario)

    def changes(self, label: int, scores: Floats, scenario: Scenario) -> Changes:
        """Valid until the next call, which reuses their memory."""
        tenths = (int(scenario.dtc * 10), int(scenario.gtc * 10), int(scenario.cttc * 10))
        cross_costs = cross_trigger_rates(self.truth, scenario) * self.truth.hours
        scores = np.ascontiguousarray(scores, dtype=np.float64)
        written = sweep.change_points(
            scores, self._layout, label, tenths, cross_costs, self._buffers
        )
        return Changes._make(buffer[:written] for buffer in self._buffers)

    def curve(
        self, label: int, changes: Changes, among: NDArray[np.bool_] | None = None
    ) -> Staircase:
        """The class's curve on all clips, or on those that `among` marks."""
        among = np.ones(len(self.truth.clips), dtype=bool) if among is None else among
        hours = self.truth.durations[among].sum(dtype=np.float64) / HOUR
        events = max(int(among[self.truth.events[label].clips].sum()), 1)
        if not len(changes.scores):
            return Staircase.best_of(np.zeros(0), np.zeros(0))
        scores, costs, hits = sweep.worth_sorting(changes, among, MAX_RATE * hours)
        order = np.argsort(-scores)
        last_of_equals = np.diff(scores[order], append=-np.inf) != 0
        rates = np.maximum(costs[order].cumsum()[last_of_equals], 0) / hours
        return Staircase.best_of(rates, hits[order].cumsum()[last_of_equals] / events)


def _lay_out(truth: Truth, frames: Frames) -> sweep.Layout:
    clips, onsets, offsets = (np.concatenate(column) for column in zip(*truth.events, strict=True))
    labels = np.repeat(np.arange(len(truth.classes)), [spans.size for spans in truth.events])
    order = np.argsort(clips, kind="stable")
    pairs, first_event = np.unique(
        clips[order] * len(truth.classes) + labels[order], return_index=True
    )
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
