"""PSD-ROC curves and the area under them (Bilen et al., ICASSP 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sedstudy.metrics import counting
from sedstudy.metrics.cross_triggers import CrossTriggers
from sedstudy.metrics.events import Events, Floats, Truth

MAX_RATE = 100.0
"""Effective false positives an hour."""


class Scenario(NamedTuple):
    dtc: Fraction
    gtc: Fraction
    cttc: Fraction
    alpha_ct: float
    alpha_st: float


SCENARIOS = {
    "psds1": Scenario(Fraction(7, 10), Fraction(7, 10), Fraction(3, 10), 0.0, 1.0),
    "psds2": Scenario(Fraction(1, 10), Fraction(1, 10), Fraction(3, 10), 0.5, 1.0),
}


class Staircase(NamedTuple):
    """A curve that holds each of `recalls` from its rate up to the next. The first rate is 0."""

    rates: Floats
    recalls: Floats

    @classmethod
    def best_of(cls, rates: Floats, recalls: Floats) -> "Staircase":
        """The best recall that the operating points offer at each rate or below."""
        rates, recalls = np.append(0, rates), np.append(0, recalls)
        order = np.argsort(rates, kind="stable")
        rates, recalls = rates[order], np.maximum.accumulate(recalls[order])
        rises = (np.diff(recalls, prepend=-1) > 0) & (rates < MAX_RATE)
        return cls(rates[rises], recalls[rises])

    def at(self, rates: Floats) -> Floats:
        return self.recalls[np.searchsorted(self.rates, rates, "right") - 1]

    @property
    def area(self) -> float:
        return float(np.diff(self.rates, append=MAX_RATE) @ self.recalls / MAX_RATE)


@dataclass(frozen=True)
class Roc:
    overall: Staircase
    per_class: dict[str, Staircase]

    @classmethod
    def combine(cls, per_class: dict[str, Staircase], scenario: Scenario) -> "Roc":
        curves = list(per_class.values())
        rates = np.unique(np.concatenate([curve.rates for curve in curves]))
        # Class by class, so that memory does not grow with classes times steps.
        mean = sum((curve.at(rates) for curve in curves), np.zeros(len(rates))) / len(curves)
        variance = sum(
            ((curve.at(rates) - mean) ** 2 for curve in curves), np.zeros(len(rates))
        ) / len(curves)
        return cls(
            Staircase(rates, np.maximum(mean - scenario.alpha_st * np.sqrt(variance), 0)), per_class
        )


def cross_trigger_rates(truth: Truth, scenario: Scenario) -> Floats:
    """What one cross-trigger on each class adds to another class's effective rate."""
    rates = np.zeros(len(truth.classes))
    if len(truth.present) > 1:
        rates[truth.present] = (
            scenario.alpha_ct / (len(truth.present) - 1) / truth.class_hours[truth.present]
        )
    return rates


def roc_from_operating_points(truth: Truth, points: Sequence[Events], scenario: Scenario) -> Roc:
    """Builds the curves from a few sets of detections, as psds_eval does.

    Args:
        truth: What the detections are scored against.
        points: The detections at each operating point, usually one for each threshold.
        scenario: The criteria and penalties.
    """
    cross_rates = cross_trigger_rates(truth, scenario)
    cross_triggers = CrossTriggers(truth) if cross_rates.any() else None
    per_class = {}
    for label in truth.present:
        events = truth.events[label]
        rates = []
        recalls = []
        for detections in points:
            hits, rejected = counting.intersect(
                events, detections[label], scenario.dtc, scenario.gtc
            )
            rate = counting.starting_in_clip(rejected, truth.durations) / truth.hours
            # Cross-triggers only raise the rate, and past the range it no longer matters.
            if cross_triggers is not None and rate < MAX_RATE:
                triggered = cross_triggers.classes_triggered(rejected, label, scenario.cttc)
                rate += cross_rates[triggered].sum()
            rates.append(rate)
            recalls.append(hits / events.size)
        per_class[truth.classes[label]] = Staircase.best_of(np.array(rates), np.array(recalls))
    return Roc.combine(per_class, scenario)
