"""What a run got wrong on validation, class by class and worst first."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sedstudy.analysis.study import Study
from sedstudy.metrics import counting
from sedstudy.metrics.events import SECOND, Floats, Spans, Truth
from sedstudy.store.outputs import ValidationOutput
from sedstudy.store.runs import RunRecord

HALF = Fraction(1, 2)
CONTEXT = 2 * SECOND
LONGEST_EXCERPT = 10 * SECOND


@dataclass(frozen=True)
class Mistake:
    """A true event that was missed, or a detection that is none of its class."""

    kind: str
    """`miss`, `false alarm`, or `confusion with` and the class that was really there."""
    label: int
    clip: int
    onset: int
    offset: int
    score: float
    """The class's mean score during it."""

    @property
    def certainty(self) -> float:
        """How wrong the scores were."""
        return 1 - self.score if self.kind == "miss" else self.score

    def excerpt(self, truth: Truth) -> tuple[float, float]:
        """From when to when to show it, in seconds."""
        start = max(self.onset - CONTEXT, 0)
        end = min(self.offset + CONTEXT, start + LONGEST_EXCERPT, int(truth.durations[self.clip]))
        return start / SECOND, end / SECOND


def featured_run(study: Study) -> RunRecord | None:
    """The run to look at closely: a typical one of the recommended trial, on the search's fold."""
    if study.recommended is None or not study.has_scores:
        return None
    run = study.typical_run(study.recommended)
    if study.data.folds > 1:
        run = study.records[study.recommended]
    return run if run.state == "complete" else study.records[study.front_numbers[0]]


def worst_classes(study: Study, run: RunRecord) -> list[int]:
    """The classes that have true events, from the lowest score on the first objective up."""
    per_class = study.result_of(run).per_class
    scores = per_class.get(next(iter(study.objectives)), per_class["intersection_f1"])
    sign = -1 if scores is per_class.get("segment_er") else 1
    names = sorted(scores, key=lambda name: sign * scores[name])
    return [list(study.truth.classes).index(name) for name in names]


def mistakes_of(truth: Truth, output: ValidationOutput, label: int) -> list[Mistake]:
    """Lists one class's mistakes, the surest first. Half an overlap counts as right."""
    events = truth.events[label]
    detections = output.frames.runs(output.active[label]).without(truth.unknown_of(label))
    missed = events.where(~counting.covered(events, detections, HALF))
    false = detections.where(~counting.covered(detections, events, HALF))
    kinds = ["false alarm"] * false.size
    for other in truth.present:
        if other != label:
            for index in np.flatnonzero(counting.covered(false, truth.events[other], HALF)):
                kinds[index] = f"confusion with {truth.classes[other]}"
    mistakes: list[Mistake] = []
    for spans, own_kinds in ((missed, ["miss"] * missed.size), (false, kinds)):
        scores = _mean_scores(output, label, spans).tolist()
        clips, onsets, offsets = (column.tolist() for column in spans)
        mistakes += map(Mistake, own_kinds, [label] * spans.size, clips, onsets, offsets, scores)
    return sorted(mistakes, key=lambda mistake: -mistake.certainty)


def worst_of_each_kind(mistakes: list[Mistake], each: int) -> list[Mistake]:
    """Keeps the surest few misses, false alarms and confusions, in their order."""
    kept: list[Mistake] = []
    for mistake in mistakes:
        family = mistake.kind.split()[0]
        if sum(other.kind.startswith(family) for other in kept) < each:
            kept.append(mistake)
    return kept


def _mean_scores(output: ValidationOutput, label: int, spans: Spans) -> Floats:
    firsts, stops = output.frames.touching(spans)
    sums = np.append(0, np.cumsum(output.scores.values[label], dtype=np.float64))
    return (sums[stops] - sums[firsts]) / np.maximum(stops - firsts, 1)
