"""All the metrics that a system's output allows, as one result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sedstudy.metrics.detection import score_detections
from sedstudy.metrics.events import Events, Truth, merged, ticks
from sedstudy.metrics.names import METRICS, is_psds, needs_scores
from sedstudy.metrics.roc import MAX_RATE, Roc, Staircase, roc_from_operating_points, scenario_of


@dataclass(frozen=True)
class SampledRoc:
    """A PSD-ROC at 0, 1, ..., 100 false positives an hour, or hundredths of another limit."""

    overall: list[float]
    per_class: dict[str, list[float]]


@dataclass
class Evaluation:
    """The metrics of one system. It starts empty, and each `add_` method fills in a part."""

    metrics: dict[str, float] = field(default_factory=dict)
    per_class: dict[str, dict[str, float]] = field(default_factory=dict)
    """By metric, then by class. A class's PSDS is the area under its own curve."""
    curves: dict[str, Roc] = field(default_factory=dict)

    def add_detections(
        self,
        truth: Truth,
        detections: Events,
        segment_seconds: float,
        names: Sequence[str] = METRICS,
    ) -> None:
        """Adds those of the named metrics that one set of detections gives."""
        names = [name for name in names if not needs_scores(name)]
        scores = score_detections(truth, merged(detections), ticks(segment_seconds), names)
        self.metrics |= scores.metrics
        self.per_class |= scores.per_class

    def add_operating_points(
        self, truth: Truth, points: Sequence[Events], names: Sequence[str] = METRICS
    ) -> None:
        """Adds each named PSDS, from the detections at each of several thresholds."""
        points = list(map(merged, points))
        for name in filter(is_psds, names):
            self.add_roc(name, roc_from_operating_points(truth, points, scenario_of(name)))

    def add_roc(self, name: str, roc: Roc) -> None:
        """Adds the curves of the PSDS called `name`, and their areas as its values."""
        self.curves[name] = roc
        self.metrics[name] = roc.overall.area
        self.per_class[name] = {label: curve.area for label, curve in roc.per_class.items()}

    def sampled_curves(self) -> dict[str, SampledRoc]:
        """The curves at each whole number of false positives an hour, for storing and drawing."""
        rates = np.arange(MAX_RATE + 1)

        def sample(curve: Staircase) -> list[float]:
            return curve.at(rates).round(4).tolist()

        sampled = {}
        for name, roc in self.curves.items():
            per_class = {label: sample(curve) for label, curve in roc.per_class.items()}
            sampled[name] = SampledRoc(sample(roc.overall), per_class)
        return sampled
