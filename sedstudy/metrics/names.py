"""The metrics' names, which are also keys in space files and columns in tables."""

from collections.abc import Iterable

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
METRICS = PSDS_METRICS + DETECTION_METRICS


def family_and_measure(name: str) -> tuple[str, str]:
    """Splits the name of a detection metric: `segment_f1_micro` gives `("segment", "f1")`."""
    family, measure, *_ = name.split("_")
    return family, measure


def better_direction(name: str) -> str:
    """Says whether to `minimize` or to `maximize` the metric. Error rates are minimized."""
    return "minimize" if "_er" in name else "maximize"


def threshold_metric(objectives: Iterable[str]) -> str | None:
    """The first objective that a threshold can be tuned for, which is an F1 or an error rate."""
    for name in objectives:
        if name in DETECTION_METRICS:
            _, measure = family_and_measure(name)
            if measure in ("f1", "er"):
                return name
    return None
