"""All the metrics that a system's output allows, as one result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sedstudy.metrics.detection import score_detections
from sedstudy.metrics.events import Events, Truth, ticks
from sedstudy.metrics.roc import MAX_RATE, SCENARIOS, Roc, roc_from_operating_points


@dataclass
class Evaluation:
    metrics: dict[str, float] = field(default_factory=dict)
    per_class: dict[str, dict[str, float]] = field(default_factory=dict)
    """By metric, then by class. A class's PSDS is the area under its own curve."""
    curves: dict[str, Roc] = field(default_factory=dict)

    def add_detections(self, truth: Truth, detections: Events, segment_seconds: float) -> None:
        scores = score_detections(truth, detections, ticks(segment_seconds))
        self.metrics |= scores.metrics
        self.per_class |= scores.per_class

    def add_operating_points(self, truth: Truth, points: Sequence[Events]) -> None:
        for name, scenario in SCENARIOS.items():
            self.add_roc(name, roc_from_operating_points(truth, points, scenario))

    def add_roc(self, name: str, roc: Roc) -> None:
        self.curves[name] = roc
        self.metrics[name] = roc.overall.area
        self.per_class[name] = {label: curve.area for label, curve in roc.per_class.items()}

    def sampled_curves(self) -> dict[str, Any]:
        """The curves at each whole number of false positives an hour, for storing and drawing."""
        rates = np.arange(MAX_RATE + 1)
        return {
            name: {
                "overall": roc.overall.at(rates).round(4).tolist(),
                "per_class": {
                    label: curve.at(rates).round(4).tolist()
                    for label, curve in roc.per_class.items()
                },
            }
            for name, roc in self.curves.items()
        }
