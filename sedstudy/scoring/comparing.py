"""Compares anyone's systems, from their scores or detections."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sedstudy.data.dataset_file import Split
from sedstudy.data.reference import Reference, is_path, reading_for
from sedstudy.data.system_output import holds_scores
from sedstudy.errors import InputError
from sedstudy.metrics.names import needs_scores
from sedstudy.metrics.resampling import resample
from sedstudy.scoring.evaluating import (
    SystemOutput,
    check_metrics,
    check_scoring_options,
    metrics_of,
    output_from_detections,
    output_from_scores,
)
from sedstudy.stats.intervals import RunScores
from sedstudy.stats.systems import Compared, Setting, compare_systems

SCORE_METRICS = ("psds1", "psds2")
DETECTION_METRICS = ("event_f1", "intersection_f1", "segment_f1")


def compare(
    truth: Any,
    durations: Any,
    systems: Mapping[str, Any],
    metrics: Sequence[str] | None = None,
    *,
    segment: float = 1.0,
    threshold: float = 0.5,
    annotators: str = "majority",
    heard: str | None = None,
    columns: Mapping[str, Any] | None = None,
    detection_columns: Mapping[str, Any] | None = None,
    label: str | None = None,
    group: str | None = None,
) -> Compared:
    """Compares each system with the first, over seeds and recordings together.

    Args:
        truth: As in `evaluate`, as are the arguments that are not listed here.
        systems: Each system's runs by its name: a list, or a path with wildcards. A run is a
            folder of score files, a mapping from each clip to a data frame of scores, or a table
            or data frame of detections.
        metrics: By default both PSDS values, or three F1s if any run is only detections.
        group: A regular expression. Clips in whose names it finds the same text are resampled
            together, as parts of one recording should be.

    Raises:
        InputError: If any input is wrong.
    """
    if len(systems) < 2:
        raise InputError("Give two systems or more, as in old='a/seed*' new='b/seed*'.")
    check_scoring_options(segment, threshold)
    runs = {name: _runs_of(name, given) for name, given in systems.items()}
    has_scores = all(_is_scores(run) for own in runs.values() for run in own)
    metrics = check_metrics(metrics or (SCORE_METRICS if has_scores else DETECTION_METRICS))
    if not has_scores and (lacking := list(filter(needs_scores, metrics))):
        raise InputError(f"{lacking[0]} needs frame scores, and some runs are only detections.")

    reading = reading_for("--columns", columns, label)
    reference = Reference(truth, durations, annotators, heard, reading)
    reading = reading_for("--detection-columns", detection_columns, label)
    scored_clips: list[Sequence[str]] = []

    def score(name: str, run: Any) -> RunScores:
        if _is_scores(run):
            output = output_from_scores(reference, run, threshold)
        else:
            output = output_from_detections(reference, run, reading)
        scored_clips.append(output.truth.clips)
        if scored_clips[-1] != scored_clips[0]:
            raise InputError(f"A run of {name} has scores for other clips than the first run.")
        return _run_scores(name, output, _units(reference, output, group), metrics, segment)

    scores = {name: [score(name, run) for run in own] for name, own in runs.items()}
    compared = compare_systems(scores, metrics, Setting())
    return Compared(compared.rows, [*compared.notes, *dict.fromkeys(reference.notes)])


def _runs_of(name: str, given: Any) -> list[Any]:
    runs = []
    for run in given if isinstance(given, list | tuple) else [given]:
        if not is_path(run):
            runs.append(run)
            continue
        path = os.path.expanduser(run)
        found = [path] if os.path.exists(path) else sorted(glob.glob(path))
        if not found:
            raise InputError(f"{name}: nothing is at {run}.")
        runs += map(Path, found)
    if not runs:
        raise InputError(f"{name} has no runs.")
    return runs


def _is_scores(run: Any) -> bool:
    return holds_scores(run) if is_path(run) else isinstance(run, Mapping)


def _units(reference: Reference, output: SystemOutput, group: str | None) -> list[str]:
    names = [reference.recording_of(clip) for clip in output.truth.clips]
    if group is None:
        return names
    try:
        split = Split.model_validate({"group": {"pattern": group}})
    except ValueError:
        raise InputError(f"--group {group} is no regular expression.") from None
    for name in names:
        if not split.group_in(name):
            raise InputError(f"--group {group} finds nothing in the name {name}.")
    return list(map(split.group_in, names))


def _run_scores(
    name: str, output: SystemOutput, units: Sequence[str], metrics: Sequence[str], segment: float
) -> RunScores:
    if output.detections is None:
        raise InputError(
            f"A run of {name} is a folder of several tables. If each is a run, name them with a "
            f"wildcard, as in {name}='folder/*.tsv'."
        )
    scores = None
    if output.scores is not None:
        from sedstudy.metrics.score_metrics import ScoreMetrics

        scores = (ScoreMetrics(output.truth, output.scores.frames, segment), output.scores.values)
    resamples = resample(output.truth, units, output.detections, segment, metrics, scores)
    return RunScores(metrics_of(output, segment, metrics).metrics, resamples)
