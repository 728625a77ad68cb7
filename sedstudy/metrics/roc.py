"""PSD-ROC curves and the area under them (Bilen et al., ICASSP 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sedstudy.metrics import counting
from sedstudy.metrics.cross_triggers import CrossTriggers
from sedstudy.metrics.events import Events, Floats, Truth
from sedstudy.metrics.names import settings_of

MAX_RATE = 100.0
"""Effective false positives an hour."""


class Scenario(NamedTuple):
    """The settings of one PSDS.

    Attributes:
        dtc: Detection tolerance criterion. A detection is a false alarm unless true events of its
            class cover this share of it.
        gtc: Ground truth intersection criterion. A true event is found if the detections that
            pass the DTC cover this share of it.
        cttc: Cross-trigger tolerance criterion. A false alarm triggers on another class if that
            class's true events cover this share of it.
        alpha_ct: The weight of cross-triggers in the effective false positive rate.
        alpha_st: The weight of the penalty for recalls that differ between classes.
        max_rate: Where the curve ends, in effective false positives an hour. Curves give their
            rates in units that put this at `MAX_RATE`.
    """

    dtc: Fraction
    gtc: Fraction
    cttc: Fraction
    alpha_ct: float
    alpha_st: float
    max_rate: float = MAX_RATE


SCENARIOS = {
    "psds1": Scenario(Fraction(7, 10), Fraction(7, 10), Fraction(3, 10), 0.0, 1.0),
    "psds2": Scenario(Fraction(1, 10), Fraction(1, 10), Fraction(3, 10), 0.5, 1.0),
}


def scenario_of(name: str) -> Scenario:
    """Gives the settings of the PSDS with this name."""
    if name in SCENARIOS:
        return SCENARIOS[name]
    given = settings_of(name)
    criteria = (given[key] for key in ("dtc", "gtc", "cttc"))
    numbers = (float(given[key]) for key in ("alpha_ct", "alpha_st", "max_rate"))
    return Scenario._make([*criteria, *numbers])


class Staircase(NamedTuple):
    """A curve that holds each of `recalls` from its rate up to the next. The first rate is 0."""

    rates: Floats
    recalls: Floats

    @classmethod
    def best_of(cls, rates: Floats, recalls: Floats) -> "Staircase":
        """The best recall that the operating points offer at each rate or below."""
        rates = np.append(0, rates)
        recalls = np.append(0, recalls)
        order = np.argsort(rates, kind="stable")
        rates = rates[order]
        recalls = np.maximum.accumulate(recalls[order])
        rises = (np.diff(recalls, prepend=-1) > 0) & (rates < MAX_RATE)
        return cls(rates[rises], recalls[rises])

    def at(self, rates: Floats) -> Floats:
        """The curve's recall at each of `rates`."""
        return self.recalls[np.searchsorted(self.rates, rates, "right") - 1]

    @property
    def area(self) -> float:
        """The area under the curve up to `MAX_RATE`, on a scale from 0 to 1."""
        return float(np.diff(self.rates, append=MAX_RATE) @ self.recalls / MAX_RATE)


@dataclass(frozen=True)
class Roc:
    """A system's PSD-ROC, whose area is the PSDS, and the curve of each class by name."""

    overall: Staircase
    per_class: dict[str, Staircase]

    @classmethod
    def combine(cls, per_class: dict[str, Staircase], scenario: Scenario) -> "Roc":
        """Builds the overall curve: the classes' mean recall, less a penalty for their spread."""
        curves = list(per_class.values())
        rates = np.unique(np.concatenate([curve.rates for curve in curves]))
        # Class by class, so that memory does not grow with classes times steps.
        total = np.zeros(len(rates))
        for curve in curves:
            total += curve.at(rates)
        mean = total / len(curves)
        squared_deviations = np.zeros(len(rates))
        for curve in curves:
            squared_deviations += (curve.at(rates) - mean) ** 2
        spread = np.sqrt(squared_deviations / len(curves))
        recalls = np.maximum(mean - scenario.alpha_st * spread, 0)
        return cls(Staircase(rates, recalls), per_class)


def cross_trigger_rates(truth: Truth, scenario: Scenario) -> Floats:
    """What one cross-trigger on each class adds to another class's effective rate."""
    rates = np.zeros(len(truth.classes))
    if len(truth.present) > 1:
        weight = scenario.alpha_ct / (len(truth.present) - 1)
        rates[truth.present] = weight / truth.class_hours[truth.present]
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
        hours = truth.known_hours(label).sum()
        rates = []
        recalls = []
        for detections in points:
            known = detections[label].without(truth.unknown_of(label))
            found, rejected = counting.intersect(events, known, scenario.dtc, scenario.gtc)
            rate = counting.starting_in_clip(rejected, truth.durations).size / hours
            # Cross-triggers only raise the rate, and past the range it no longer matters.
            if cross_triggers is not None and rate < scenario.max_rate:
                triggered = cross_triggers.classes_triggered(rejected, label, scenario.cttc)
                rate += cross_rates[triggered].sum()
            rates.append(rate * (MAX_RATE / scenario.max_rate))
            recalls.append(found.size / events.size)
        per_class[truth.classes[label]] = Staircase.best_of(np.array(rates), np.array(recalls))
    return Roc.combine(per_class, scenario)
