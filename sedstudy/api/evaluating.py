"""`evaluate`: scores any system's output."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sedstudy.data.system_output import Reference, is_path, read_detections, read_scores, tables_in
from sedstudy.errors import InputError, count, some_of
from sedstudy.metrics.evaluation import Evaluation
from sedstudy.metrics.events import Events, Truth
from sedstudy.metrics.roc import SCENARIOS


@dataclass
class Result(Evaluation):
    counts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    official: list[dict[str, Any]] | None = None

    def to_json(self) -> dict[str, Any]:
        rest = {
            "per_class": self.per_class,
            "curves": self.sampled_curves(),
            "counts": self.counts,
            "notes": self.notes,
        }
        return self.metrics | rest | ({} if self.official is None else {"official": self.official})


def evaluate(
    truth: Any,
    durations: Any,
    scores: Any = None,
    detections: Any = None,
    *,
    segment: float = 1.0,
    threshold: float | None = None,
    annotators: str = "majority",
    official: bool = False,
    classes: Sequence[str] | None = None,
    frame_seconds: float | None = None,
) -> Result:
    """Tables are paths or data frames, and `durations` may be a mapping.

    `scores` is a folder, or maps each clip to a data frame or to a (frame, class) array with `classes` and
    `frame_seconds`. `detections` is one table, or a folder or list of tables that are operating points.
    """
    if (scores is None) == (detections is None):
        raise InputError("Give either --scores or --detections.")
    if not 0.01 <= segment <= 3600:
        raise InputError(f"--segment is {segment}. It should be from 0.01 to 3600 seconds.")
    if threshold is not None and scores is None:
        raise InputError("--threshold acts only on --scores.")
    threshold = 0.5 if threshold is None else threshold
    if not abs(threshold) < float("inf"):
        raise InputError(f"--threshold is {threshold}. It should be a finite number.")
    if annotators not in ("majority", "each"):
        raise InputError(f"--annotators is '{annotators}'. It should be 'majority' or 'each'.")
    reference, result = Reference(truth, durations, annotators), Result()
    points: list[Events] = []
    found: Events | None = None
    if scores is not None:
        from sedstudy.metrics.exact_psds import ExactPsds

        true, frame_scores = read_scores(reference, scores, classes, frame_seconds)
        psds = ExactPsds(true, frame_scores.frames)
        for name, scenario in SCENARIOS.items():
            result.add_roc(name, psds.roc(frame_scores.values, scenario))
        found = frame_scores.detect([threshold] * len(true.classes))
        result.notes.append(
            f"The F1s and error rates are at a threshold of {threshold:g}. "
            "For a system with its own thresholds, give its --detections."
        )
    elif isinstance(detections, list | tuple) or (
        is_path(detections) and Path(detections).expanduser().is_dir()
    ):
        sources = (
            list(tables_in(Path(detections).expanduser()).values())
            if is_path(detections)
            else detections
        )
        true, points = read_detections(reference, sources)
        result.add_operating_points(true, points)
    else:
        true, (found,) = read_detections(reference, [detections])
    if found is not None:
        result.add_detections(true, found, segment)
    _describe(result, true, points if found is None else [found])
    result.notes += reference.notes
    if official:
        from sedstudy.metrics import official as tools

        points = tools.operating_points(frame_scores) if scores is not None else points
        result.official = [
            dataclasses.asdict(opinion)
            for opinion in tools.second_opinion(true, points, found, segment)
        ]
        if scores is not None:
            result.notes.append(
                "psds_eval takes operating points, so PSDS is compared at 50 thresholds. The exact PSDS uses all."
            )
    return result


def _describe(result: Result, truth: Truth, detections: Sequence[Events]) -> None:
    every = [spans for events in detections for spans in events]
    absent = [name for label, name in enumerate(truth.classes) if label not in truth.present]
    result.counts = {
        "clips": len(truth.clips),
        "hours": truth.hours,
        "true_events": sum(spans.size for spans in truth.events),
        "merged_true_events": truth.merged_count,
        "detections": sum(spans.size for spans in every),
        "detections_starting_past_end": sum(
            int((spans.onsets >= truth.durations[spans.clips]).sum()) for spans in every
        ),
        "detections_ending_past_end": sum(
            int((spans.offsets > truth.durations[spans.clips]).sum()) for spans in every
        ),
        "classes_absent_from_truth": absent,
    }
    if truth.merged_count:
        result.notes.append(
            f"{count(truth.merged_count, 'true event')} merged with an overlapping or touching one of the same class."
        )
    if late := result.counts["detections_ending_past_end"]:
        starting = result.counts["detections_starting_past_end"]
        result.notes.append(
            f"{count(late, 'detection')} past the clip's end, {starting:,} of them wholly."
        )
    if absent:
        result.notes.append(
            f"Absent from the truth, so left out of the means over classes: {some_of(absent, 20)}."
        )
