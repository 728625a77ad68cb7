"""The metrics' names, which are also keys in space files and columns in tables.

A name can hold settings in brackets, as in `psds(dtc=0.5 gtc=0.5)` or `event_f1(collar=0.5)`.
"""

import functools
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from sedstudy.errors import InputError, suggestion

PSDS_METRICS = ("psds1", "psds2")
DETECTION_METRICS = (
    "event_f1",
    "event_f1_micro",
    "intersection_f1",
    "segment_f1",
    "segment_f1_micro",
    "segment_er",
    "segment_er_micro",
    "segment_precision",
    "segment_precision_micro",
    "segment_recall",
    "segment_recall_micro",
    "clip_f1",
)
RANKING_METRICS = ("map", "auc", "mpauc")
METRICS = PSDS_METRICS + DETECTION_METRICS + RANKING_METRICS


class _Setting(NamedTuple):
    default: str | None
    least: str
    most: str


_PSDS = {
    "dtc": _Setting("0.7", "0.001", "1"),
    "gtc": _Setting("0.7", "0.001", "1"),
    "cttc": _Setting("0.3", "0.001", "1"),
    "alpha_ct": _Setting("0", "0", "1"),
    "alpha_st": _Setting("1", "0", "100"),
    "max_rate": _Setting("100", "0.001", "1000000"),
}
_COLLARS = {
    "collar": _Setting("0.2", "0", "3600"),
    "offset_collar": _Setting(None, "0", "3600"),
    "offset_share": _Setting("0.2", "0", "100"),
}
_SETTINGS = {
    "psds": _PSDS,
    "event_f1": _COLLARS,
    "event_f1_micro": _COLLARS,
    "mpauc": {"max_fpr": _Setting("0.1", "0.001", "1")},
}
_NAME = re.compile(r"(\w+)(?:\((.*=.*)\))?")
_ASSIGNMENT = re.compile(r"(\w+)=(\d{1,7}(?:\.\d{1,3})?)")


def base_of(name: str) -> str:
    """A metric's name without its settings."""
    return name.partition("(")[0]


@functools.cache
def settings_of(name: str) -> dict[str, Fraction]:
    """Reads the settings in a metric's name, and adds the defaults of the others.

    Raises:
        InputError: If the metric or a setting is unknown, or a value is out of range.
    """
    parts = _NAME.fullmatch(name)
    if not parts or parts[1] not in (*METRICS, *(_SETTINGS if parts[2] else ())):
        raise InputError(f"unknown metric '{name}'. {suggestion(base_of(name), METRICS)}")
    known = _SETTINGS.get(parts[1], {})
    given: dict[str, Fraction] = {}
    for text in (parts[2] or "").replace(",", " ").split():
        assignment = _ASSIGNMENT.fullmatch(text)
        if not assignment or assignment[1] not in known.keys() - given.keys():
            raise InputError(
                f"in {name}, '{text}' should be NAME=NUMBER, with up to three decimals and each "
                f"name once. The settings of {parts[1]} are: {', '.join(known) or 'none'}."
            )
        key, value = assignment[1], Fraction(assignment[2])
        _, least, most = known[key]
        if not Fraction(least) <= value <= Fraction(most):
            raise InputError(f"in {name}, {key} should be from {least} to {most}.")
        given[key] = value
    return {key: Fraction(one.default) for key, one in known.items() if one.default} | given


def is_psds(name: str) -> bool:
    """Whether the metric is a PSDS, with any settings."""
    return name.startswith("psds")


def needs_scores(name: str) -> bool:
    """Whether the metric goes over all thresholds, and so cannot be told from detections."""
    return base_of(name) not in DETECTION_METRICS


def family_and_measure(name: str) -> tuple[str, str]:
    """Splits the name of a detection metric: `segment_f1_micro` gives `("segment", "f1")`."""
    family, measure, *_ = base_of(name).split("_")
    return family, measure


def better_direction(name: str) -> str:
    """Says whether to `minimize` or to `maximize` the metric. Error rates are minimized."""
    return "minimize" if "_er" in base_of(name) else "maximize"


def largest_value(name: str) -> float:
    """The top of the metric's range, which starts at 0. An error rate has no top."""
    return math.inf if better_direction(name) == "minimize" else 1.0


def threshold_metric(objectives: Iterable[str]) -> str | None:
    """The first objective that a threshold can be tuned for, which is an F1 or an error rate."""
    for name in objectives:
        if not needs_scores(name) and family_and_measure(name)[1] in ("f1", "er"):
            return name
    return None
