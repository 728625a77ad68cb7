"""PSDS over all thresholds, from frame scores (Ebbers et al., ICASSP 2022)."""

import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics import sweep
from sedstudy.metrics.events import Floats, Truth
from sedstudy.metrics.frames import Frames
from sedstudy.metrics.roc import MAX_RATE, Roc, Scenario, Staircase, cross_trigger_rates
from sedstudy.metrics.sweep import Changes


class ExactPsds:
    """Computes PSDS over all thresholds. It prepares the truth once, for any number of scorings."""

    def __init__(self, truth: Truth, frames: Frames) -> None:
        self.truth = truth
        self._frames = frames
        self._layout = _lay_out(truth, frames)
        size = frames.starts[-1] + 1
        self._buffers = Changes(
            scores=np.empty(size),
            costs=np.empty(size),
            hits=np.empty(size, np.int64),
            clips=np.empty(size, np.int64),
        )

    def roc(self, values: Floats, scenario: Scenario) -> Roc:
        """The PSD-ROC of `values`, which are scores with the shape (class, frame)."""
        curves = {}
        for label in self.truth.present:
            changes = self.changes(label, values[label], scenario)
            curves[self.truth.classes[label]] = self.curve(label, changes, scenario)
        return Roc.combine(curves, scenario)

    def changes(self, label: int, scores: Floats, scenario: Scenario) -> Changes:
        """Finds the scores at which one class's hits or false alarms change.

        The result is valid only until the next call, which reuses its memory.
        """
        dtc, gtc, cttc = (int(share * sweep.WHOLE) for share in scenario[:3])
        hours = self.truth.known_hours(label).sum()
        cross_costs = cross_trigger_rates(self.truth, scenario) * hours
        unknown = self.truth.unknown_of(label)
        scores = self._frames.without(scores, unknown)
        scores = np.ascontiguousarray(scores, dtype=np.float64)
        written = sweep.change_points(
            scores, self._layout, label, (dtc, gtc, cttc), cross_costs, self._buffers
        )
        changes = Changes._make(buffer[:written] for buffer in self._buffers)
        if not unknown.size:
            return changes
        reached = changes.scores > -np.inf
        return Changes._make(column[reached] for column in changes)

    def curve(
        self,
        label: int,
        changes: Changes,
        scenario: Scenario,
        among: NDArray[np.bool_] | None = None,
    ) -> Staircase:
        """The class's curve on all clips, or on those that `among` marks."""
        if among is None:
            among = np.ones(len(self.truth.clips), dtype=bool)
        hours = self.truth.known_hours(label)[among].sum() * (scenario.max_rate / MAX_RATE)
        event_clips = self.truth.events[label].clips
        event_count = max(int(among[event_clips].sum()), 1)
        if not (len(changes.scores) and hours):
            return Staircase.best_of(np.zeros(0), np.zeros(0))
        scores, costs, hits = sweep.worth_sorting(changes, among, MAX_RATE * hours)
        order = np.argsort(-scores)
        last_of_equals = np.diff(scores[order], append=-np.inf) != 0
        rates = np.maximum(costs[order].cumsum()[last_of_equals], 0) / hours
        recalls = hits[order].cumsum()[last_of_equals] / event_count
        return Staircase.best_of(rates, recalls)


def _lay_out(truth: Truth, frames: Frames) -> sweep.Layout:
    class_count = len(truth.classes)
    clips, onsets, offsets = np.concatenate(truth.events, axis=1)
    labels = np.repeat(np.arange(class_count), [spans.size for spans in truth.events])
    order = np.argsort(clips, kind="stable")
    pair_codes = clips[order] * class_count + labels[order]
    pairs, first_event = np.unique(pair_codes, return_index=True)
    pair_clip, pair_class = np.divmod(pairs, class_count)
    edge_counts = np.diff(frames.starts)[pair_clip] + 1
    first_coverage = np.append(0, np.cumsum(edge_counts))
    layout = sweep.Layout(
        starts=frames.starts,
        edges=frames.edges,
        first_pair=np.searchsorted(pair_clip, np.arange(len(frames.starts))),
        pair_class=pair_class,
        first_event=np.append(first_event, len(order)),
        onsets=onsets[order],
        offsets=offsets[order],
        first_coverage=first_coverage,
        coverage=np.empty(first_coverage[-1], np.int64),
    )
    sweep.fill_coverage(layout)
    return layout
