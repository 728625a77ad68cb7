"""Chooses post-processing and thresholds anew, from the validation scores that runs have stored."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sedstudy.analysis.study import Study
from sedstudy.data.dataset import Dataset
from sedstudy.errors import some_of
from sedstudy.metrics import counting
from sedstudy.metrics.detection import THRESHOLD_GRID
from sedstudy.metrics.events import Truth
from sedstudy.metrics.frames import Frames, FrameScores
from sedstudy.scoring.scorer import RawScores, Scorer, mean_of
from sedstudy.store.outputs import Decoding
from sedstudy.store.runs import RunRecord, fold_of
from sedstudy.training.own_trainer import usual_frame_seconds


class Target(NamedTuple):
    """What each class's threshold is to reach, counting events by their overlap."""

    measure: str
    """`precision` or `recall`."""
    value: float


class Tuned(NamedTuple):
    """A decoding, and its scores on validation if it may claim any."""

    decoding: Decoding
    metrics: dict[str, float]
    notes: list[str]


def tune_decoding(
    study: Study, runs: Sequence[RunRecord], dataset: Dataset, target: Target | None = None
) -> Tuned:
    """Tunes for the mean of some runs of one trial, each on its own validation recordings."""
    by_fold: dict[int, list[RunRecord]] = {}
    for run in runs:
        by_fold.setdefault(fold_of(run.seed, study.search_seed, dataset.fold_count), []).append(run)
    folds = [dataset.parts, *dataset.other_folds]
    clips = []
    outputs = []
    for fold, own in by_fold.items():
        in_fold = dataclasses.replace(dataset, parts=folds[fold])
        clips += in_fold.parts["validation"]
        outputs.append(mean_of([_stored_output(study, run, in_fold) for run in own]))
    raw = _joined(outputs)

    pooled = dataclasses.replace(dataset, parts={"validation": clips})
    frames = raw.scores.frames
    frame_seconds = usual_frame_seconds(raw)
    objectives = list(study.objectives)
    scorer = Scorer(pooled, "validation", runs[0].settings, frames, frame_seconds, objectives)
    scored = scorer.choosing(raw)
    if target:
        processed = scorer.with_frozen(raw, scored.decoding).scores
        thresholds, notes = _thresholds_for(target, scorer.truth, processed)
        return Tuned(Decoding(scored.decoding.post, thresholds), {}, notes)
    # Runs on different folds have trained on each other's validation recordings.
    return Tuned(scored.decoding, scored.evaluation.metrics if len(by_fold) == 1 else {}, [])


def _stored_output(study: Study, run: RunRecord, dataset: Dataset) -> RawScores:
    output = study.folder.run(run.name).validation_output()
    # The stored frames repeat a recording for each annotator that it is scored against.
    _, recordings = dataset.truth("validation", run.settings["eval.annotators"])
    _, firsts = np.unique(recordings, return_index=True)
    frames = Frames.from_edges([output.frames.edges_of(clip) for clip in firsts])
    return RawScores(FrameScores(frames, output.raw), output.tags)


def _joined(outputs: Sequence[RawScores]) -> RawScores:
    every = [output.scores.frames for output in outputs]
    edges = [own.edges_of(clip) for own in every for clip in range(len(own.starts) - 1)]
    values = np.hstack([output.scores.values for output in outputs])
    tags = np.hstack([output.tags for output in outputs])
    return RawScores(FrameScores(Frames.from_edges(edges), values), tags)


def _thresholds_for(
    target: Target, truth: Truth, scores: FrameScores
) -> tuple[list[float], list[str]]:
    """Of the thresholds that reach the target, takes the one that is best on the other measure."""
    other = "recall" if target.measure == "precision" else "precision"
    thresholds = []
    short = []
    for label, name in enumerate(truth.classes):
        merits = []
        for threshold in THRESHOLD_GRID:
            found = scores.frames.detect(scores.values[label], threshold)
            found = found.without(truth.unknown_of(label))
            counts = counting.intersection_counts(truth.events[label], found, truth.durations)
            reached = min(getattr(counts, target.measure), target.value)
            merits.append((reached, getattr(counts, other), -abs(threshold - 0.5)))
        best = max(merits)
        thresholds.append(float(THRESHOLD_GRID[merits.index(best)]))
        if best[0] < target.value:
            short.append(f"{name} ({best[0]:.2f})")
    if not short:
        return thresholds, []
    return thresholds, [
        f"No threshold gives a {target.measure} of {target.value:g} on validation for these "
        f"classes, so each has its best: {some_of(short, 50)}."
    ]
