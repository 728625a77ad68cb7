"""Scores any system's output, with no study."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sedstudy.data.labels import Reading
from sedstudy.data.reference import Reference, is_path, reading_for
from sedstudy.data.system_output import (
    holds_a_file_per_recording,
    read_detections,
    read_scores,
    tables_in,
)
from sedstudy.errors import InputError, count, some_of
from sedstudy.metrics.evaluation import Evaluation
from sedstudy.metrics.events import Events, Truth, merged
from sedstudy.metrics.frames import FrameScores
from sedstudy.metrics.names import METRICS, settings_of


@dataclass
class Result(Evaluation):
    """A system's metrics, with what there is to say about its input."""

    counts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    official: list[dict[str, Any]] | None = None

    def _repr_html_(self) -> str:
        rows = [
            f"<tr><td>{name}</td><td>{value:.4f}</td></tr>" for name, value in self.metrics.items()
        ]
        return f"<table>{''.join(rows)}</table>"

    def to_json(self) -> dict[str, Any]:
        """Puts it as `evaluate --json` prints it."""
        curves = {name: dataclasses.asdict(roc) for name, roc in self.sampled_curves().items()}
        rest = {"per_class": self.per_class, "curves": curves, "counts": self.counts}
        official = {} if self.official is None else {"official": self.official}
        return self.metrics | rest | {"notes": self.notes} | official


@dataclass(frozen=True)
class SystemOutput:
    """One run's output, lined up with the truth. Detections are as they were written."""

    truth: Truth
    scores: FrameScores | None = None
    detections: Events | None = None
    operating_points: Sequence[Events] = ()


def evaluate(
    truth: Any,
    durations: Any,
    scores: Any = None,
    detections: Any = None,
    *,
    metrics: Sequence[str] = (),
    segment: float = 1.0,
    threshold: float | None = None,
    annotators: str = "majority",
    heard: str | None = None,
    columns: Mapping[str, Any] | None = None,
    detection_columns: Mapping[str, Any] | None = None,
    label: str | None = None,
    official: bool = False,
    classes: Sequence[str] | None = None,
    frame_seconds: float | None = None,
) -> Result:
    """Scores frame scores or detections against the truth. Any table may be a data frame.

    Args:
        truth: A table of events, or a folder of label files.
        durations: A table of `filename` and `duration`, a mapping, or the recordings' folder.
        scores: A folder of score files, or a mapping from each clip to a data frame or an array.
        detections: A table or a folder with a file per recording. A list or a folder of whole
            tables is taken as operating points.
        metrics: Further metrics to give, such as `psds(dtc=0.5 gtc=0.5)`.
        segment: Seconds per segment.
        threshold: Turns `scores` into detections for the F1s. The default is 0.5.
        annotators: `majority` or `each`, for a truth with several.
        heard: `all` or `listed`: which of the clips with a duration the annotators heard.
        columns: The truth's columns, where they have unusual names, as `{"onset": "from"}`.
        detection_columns: The same for the detections.
        label: The class of every event, for tables that have none.
        official: Whether psds_eval and sed_eval are asked too.
        classes: The columns of `scores` that are (frame, class) arrays.
        frame_seconds: The length of their rows.

    Raises:
        InputError: If any input is wrong.
    """
    if (scores is None) == (detections is None):
        raise InputError("Give either --scores or --detections.")
    if threshold is not None and scores is None:
        raise InputError("--threshold acts only on --scores.")
    threshold = 0.5 if threshold is None else threshold
    check_scoring_options(segment, threshold)
    metrics = check_metrics(metrics)
    reading = reading_for("--columns", columns, label)
    reference = Reference(truth, durations, annotators, heard, reading)
    result = Result()
    if scores is None:
        reading = reading_for("--detection-columns", detection_columns, label)
        output = output_from_detections(reference, detections, reading)
    else:
        output = output_from_scores(reference, scores, threshold, classes, frame_seconds)
        result.notes.append(
            f"The F1s and error rates are at a threshold of {threshold:g}. "
            "For a system with its own thresholds, give its --detections."
        )
    vars(result).update(vars(metrics_of(output, segment, check_metrics([*METRICS, *metrics]))))
    if lacking := [name for name in metrics if name not in result.metrics]:
        raise InputError(f"{lacking[0]} cannot be told from these --detections. Give --scores.")
    _describe(result, output)
    result.notes += reference.notes
    if official:
        _add_second_opinion(result, output, segment)
    return result


def check_scoring_options(segment: float, threshold: float) -> None:
    """Checks a command's segment length and threshold.

    Raises:
        InputError: If either is out of range.
    """
    if not 0.01 <= segment <= 3600:
        raise InputError(f"--segment is {segment}. It should be from 0.01 to 3600 seconds.")
    if not math.isfinite(threshold):
        raise InputError(f"--threshold is {threshold}. It should be a finite number.")


def check_metrics(metrics: Sequence[str]) -> list[str]:
    """Lists each metric once.

    Raises:
        InputError: If one is unknown, or has wrong settings.
    """
    names = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    for name in names:
        settings_of(name)
    return names


def output_from_scores(
    reference: Reference,
    scores: Any,
    threshold: float,
    classes: Sequence[str] | None = None,
    frame_seconds: float | None = None,
) -> SystemOutput:
    """Reads frame scores, and detects at one threshold."""
    truth, frame_scores = read_scores(reference, scores, classes, frame_seconds)
    return SystemOutput(truth, frame_scores, frame_scores.detect([threshold] * len(truth.classes)))


def output_from_detections(reference: Reference, detections: Any, reading: Reading) -> SystemOutput:
    """Reads one set of detections, or several that are operating points."""
    if is_path(detections):
        path = Path(detections).expanduser()
        if path.is_dir() and not holds_a_file_per_recording(reference, path):
            detections = list(tables_in(path).values())
    if isinstance(detections, list | tuple):
        truth, points = read_detections(reference, detections, reading)
        return SystemOutput(truth, operating_points=points)
    truth, (found,) = read_detections(reference, [detections], reading)
    return SystemOutput(truth, detections=found)


def metrics_of(output: SystemOutput, segment: float, names: Sequence[str]) -> Evaluation:
    """Computes those of the named metrics that the output allows."""
    evaluation = Evaluation()
    if output.scores is not None:
        # Imported here, so that scoring detections does not wait for numba.
        from sedstudy.metrics.score_metrics import ScoreMetrics

        prepared = ScoreMetrics(output.truth, output.scores.frames, segment)
        prepared.add_to(evaluation, output.scores.values, names)
    if output.operating_points:
        evaluation.add_operating_points(output.truth, output.operating_points, names)
    if output.detections is not None:
        evaluation.add_detections(output.truth, output.detections, segment, names)
    return evaluation


def _add_second_opinion(result: Result, output: SystemOutput, segment: float) -> None:
    from sedstudy.metrics import official

    points = output.operating_points
    if output.scores is not None:
        points = official.operating_points(output.scores)
        result.notes.append(
            "psds_eval takes operating points, so PSDS is compared at 50 thresholds. "
            "The exact PSDS uses all."
        )
    opinions = official.second_opinion(output.truth, points, output.detections, segment)
    result.official = [dataclasses.asdict(opinion) for opinion in opinions]


def _describe(result: Result, output: SystemOutput) -> None:
    truth = output.truth
    sets = output.operating_points if output.detections is None else [output.detections]
    every = [spans for events in sets for spans in events]
    written = sum(spans.size for spans in every)
    joined = written - sum(spans.size for spans in merged(every))
    starting_late = sum(
        int((spans.onsets >= truth.durations[spans.clips]).sum()) for spans in every
    )
    ending_late = sum(int((spans.offsets > truth.durations[spans.clips]).sum()) for spans in every)
    absent = [name for label, name in enumerate(truth.classes) if not truth.events[label].size]
    result.counts = {
        "clips": len(truth.clips),
        "hours": truth.hours,
        "true_events": sum(spans.size for spans in truth.events),
        "merged_true_events": truth.merged_count,
        "detections": written,
        "merged_detections": joined,
        "detections_starting_past_end": starting_late,
        "detections_ending_past_end": ending_late,
        "classes_absent_from_truth": absent,
    }
    for number, noun in ((truth.merged_count, "true event"), (joined, "detection")):
        if number:
            result.notes.append(
                f"{count(number, noun)} merged with an overlapping or touching one "
                "of the same class."
            )
    if ending_late:
        result.notes.append(
            f"{count(ending_late, 'detection')} past the clip's end, "
            f"{starting_late:,} of them wholly."
        )
    if absent:
        result.notes.append(
            f"Absent from the truth, so left out of the means over classes: {some_of(absent, 20)}."
        )
