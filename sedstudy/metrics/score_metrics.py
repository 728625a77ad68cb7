"""The metrics that go over all thresholds, for any number of scorings on the same frames."""

import functools
from collections.abc import Collection

import numpy as np

from sedstudy.metrics.evaluation import Evaluation
from sedstudy.metrics.events import Floats, Truth, ticks
from sedstudy.metrics.exact_psds import ExactPsds
from sedstudy.metrics.frames import Frames
from sedstudy.metrics.names import is_psds, needs_scores
from sedstudy.metrics.ranking import Ranking, mean_over_classes
from sedstudy.metrics.roc import scenario_of
from sedstudy.metrics.weighted_psds import weighted_psds


class ScoreMetrics:
    """Prepares the truth for each kind of metric when it is first needed.

    Args:
        truth: What scores are scored against.
        frames: Where they lie in time.
        segment_seconds: The length of a segment.
        psds_classes: The classes that PSDS is taken over. By default all.
        ranking_classes: The same for `map`, `auc` and `mpauc`.
    """

    def __init__(
        self,
        truth: Truth,
        frames: Frames,
        segment_seconds: float,
        psds_classes: Collection[str] = (),
        ranking_classes: Collection[str] = (),
    ) -> None:
        self.truth = truth
        self.frames = frames
        self.segment = ticks(segment_seconds)
        self._psds_classes = psds_classes
        self._ranking_classes = ranking_classes

    @functools.cached_property
    def psds(self) -> ExactPsds:
        """Computes any PSDS."""
        return ExactPsds(self.truth.only(self._psds_classes), self.frames)

    @functools.cached_property
    def ranking(self) -> Ranking:
        """Computes `map`, `auc` and `mpauc`."""
        return Ranking(self.truth.only(self._ranking_classes), self.frames, self.segment)

    def add_to(self, evaluation: Evaluation, values: Floats, names: Collection[str]) -> None:
        """Adds those of the named metrics that need scores, given (class, frame) `values`."""
        whole = np.ones((1, len(self.truth.clips)))
        for name in filter(needs_scores, names):
            if is_psds(name):
                evaluation.add_roc(name, self.psds.roc(values, scenario_of(name)))
                continue
            per_class = self.ranking.per_class(name, values, whole)
            evaluation.metrics[name] = float(mean_over_classes(per_class)[0])
            evaluation.per_class[name] = {
                self.truth.classes[label]: float(np.nan_to_num(own[0]))
                for label, own in per_class.items()
            }

    def weighted(self, name: str, values: Floats, weights: Floats) -> Floats:
        """Computes one metric under each row of (weighting, clip) weights."""
        if is_psds(name):
            return weighted_psds(self.psds, values, scenario_of(name), weights)
        return mean_over_classes(self.ranking.per_class(name, values, weights))

    def class_merits(self, name: str, label: int, scores: Floats, subsets: Floats) -> Floats:
        """One class's own value of a metric, on each subset of clips that a row marks with 1."""
        if not is_psds(name):
            return np.nan_to_num(self.ranking.of_class(name, label, scores, subsets))
        scenario = scenario_of(name)
        changes = self.psds.changes(label, scores, scenario)
        curves = [self.psds.curve(label, changes, scenario, among > 0) for among in subsets]
        return np.array([curve.area for curve in curves])
