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
    family, measure, *_ = name.split("_")
    return family, measure


def better_direction(name: str) -> str:
    return "minimize" if "_er" in name else "maximize"


def threshold_metric(objectives: Iterable[str]) -> str | None:
    """The first objective that a threshold can be tuned for."""
    tunable = (
        name
        for name in objectives
        if name in DETECTION_METRICS and family_and_measure(name)[1] in ("f1", "er")
    )
    return next(tunable, None)
