"""Scores a trainer's output against the truth of the validation or the test split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sedstudy.data.dataset import Dataset
from sedstudy.metrics import detection
from sedstudy.metrics.evaluation import Evaluation
from sedstudy.metrics.events import Floats, ticks
from sedstudy.metrics.frames import Frames, FrameScores, above
from sedstudy.metrics.names import METRICS, PSDS_METRICS, needs_scores, threshold_metric
from sedstudy.metrics.resampling import Resamples, resample
from sedstudy.metrics.roc import SCENARIOS
from sedstudy.metrics.score_metrics import ScoreMetrics
from sedstudy.options import Settings
from sedstudy.scoring.postprocessing import POST, Choice, process_all, process_class
from sedstudy.store.outputs import Decoding

FOLDS = 5

Flags = NDArray[np.bool_]


class RawScores(NamedTuple):
    """What a trainer makes of some recordings, before any post-processing."""

    scores: FrameScores
    tags: Floats
    """(class, frame): the pooled output of the window that each frame was taken from."""


def mean_of(outputs: Sequence[RawScores]) -> RawScores:
    """Averages several networks' outputs on the same frames."""
    values = np.mean([output.scores.values for output in outputs], 0)
    tags = np.mean([output.tags for output in outputs], 0)
    return RawScores(FrameScores(outputs[0].scores.frames, values), tags)


@dataclass(frozen=True)
class Scored:
    """The metrics, and the scores and detections that they were computed from."""

    evaluation: Evaluation
    decoding: Decoding
    scores: FrameScores
    """After post-processing, for each clip of the truth."""
    active: Flags
    """(class, frame): what was detected."""


class _ClassOutcome(NamedTuple):
    choice: Choice
    threshold: float
    scores: Floats
    active: Flags


class Scorer:
    """Prepares one part's truth once, for any number of outputs on the same frames."""

    def __init__(
        self,
        dataset: Dataset,
        role: str,
        settings: Settings,
        frames: Frames,
        frame_seconds: float,
        objectives: Sequence[str],
    ) -> None:
        self.objectives = objectives
        self.metrics = list(dict.fromkeys([*METRICS, *objectives]))
        self.settings = settings
        self.processor = POST.build(settings, frame_seconds)
        self.truth, recordings = dataset.truth(role, settings["eval.annotators"])
        # A recording appears once for each annotator that it is scored against.
        self.frames = Frames.from_edges([frames.edges_of(recording) for recording in recordings])
        self._sources = frames.indexes_of(recordings)
        self._of_scores = ScoreMetrics(
            self.truth,
            self.frames,
            settings["eval.segment"],
            settings["eval.psds_classes"],
            settings["eval.ranking_classes"],
        )
        self._segment = ticks(settings["eval.segment"])

        clips = [dataset.parts[role][recording] for recording in recordings]
        self._units = [clip.unit for clip in clips]
        if len(set(self._units)) == 1:
            self._units = [clip.recording for clip in clips]
        units = [clip.family or clip.group or clip.digest for clip in clips]
        if len(set(units)) == 1:
            # One group would leave no other fold to choose on.
            units = [clip.digest for clip in clips]
        self._folds = np.unique(units, return_inverse=True)[1] % FOLDS
        # The last subset leaves out no fold.
        self._subsets = 1.0 * (self._folds != np.arange(FOLDS + 1)[:, None])

    def with_frozen(self, raw: RawScores, decoding: Decoding) -> Scored:
        """Scores with post-processing and thresholds that were chosen elsewhere."""
        scores, tags = self._arrays(raw)
        processed = process_all(self.processor, self.frames, scores, tags, decoding.post)
        active = np.stack(list(map(above, processed, decoding.thresholds)))
        return self._evaluate(processed, active, decoding)

    def choosing(self, raw: RawScores) -> Scored:
        """Chooses each class's post-processing and threshold for the objectives, and scores."""
        scores, tags = self._arrays(raw)
        outcomes = [self._choose(label, scores[label], tags[label]) for label in range(len(scores))]
        decoding = Decoding(
            post=[outcome.choice for outcome in outcomes],
            thresholds=[outcome.threshold for outcome in outcomes],
        )
        processed = np.stack([outcome.scores for outcome in outcomes])
        active = np.stack([outcome.active for outcome in outcomes])
        return self._evaluate(processed, active, decoding)

    def unprocessed(self, raw: RawScores) -> dict[str, float]:
        """Gives PSDS without post-processing. The thresholds belong to the processed scores."""
        scores, _ = self._arrays(raw)
        return {
            name: self._of_scores.psds.roc(scores, scenario).overall.area
            for name, scenario in SCENARIOS.items()
        }

    def resamples(self, scored: Scored) -> Resamples:
        """Scores the same output on resampled recordings."""
        detections = [self.frames.runs(row) for row in scored.active]
        segment = self.settings["eval.segment"]
        scores = (self._of_scores, scored.scores.values)
        return resample(self.truth, self._units, detections, segment, self.metrics, scores)

    def _arrays(self, raw: RawScores) -> tuple[Floats, Floats]:
        return raw.scores.values[:, self._sources], raw.tags[:, self._sources]

    def _evaluate(self, processed: Floats, active: Flags, decoding: Decoding) -> Scored:
        evaluation = Evaluation()
        self._of_scores.add_to(evaluation, processed, self.metrics)
        detections = [self.frames.runs(row) for row in active]
        evaluation.add_detections(
            self.truth, detections, self.settings["eval.segment"], self.metrics
        )
        return Scored(evaluation, decoding, FrameScores(self.frames, processed), active)

    def _thresholds(self, label: int, scores: Floats) -> list[float]:
        """The threshold for scoring each fold, and then the one to keep."""
        if self.settings["eval.thresholds"] != "tuned":
            return [self.settings["eval.thresholds"]] * len(self._subsets)
        metric = threshold_metric(self.objectives) or "event_f1"
        thresholds = detection.tune_thresholds(
            metric, self.truth, label, self.frames, scores, self._segment, self._subsets
        )
        if self.settings["eval.cross_validate_thresholds"]:
            return thresholds
        return thresholds[-1:] * len(thresholds)

    def _choose(self, label: int, scores: Floats, tags: Floats) -> _ClassOutcome:
        """Each fold is scored with the other folds' best choice. The best on all is kept."""
        choices = self.processor.choices()
        if label not in self.truth.present:
            choices = choices[:1]
        processed = [
            process_class(self.processor, self.frames, scores, tags, choice) for choice in choices
        ]
        if not all(np.isfinite(one).all() for one in processed):
            kind = self.settings["post.type"]
            raise ValueError(f"post.type {kind} gave scores that are not finite.")

        best = [0] * len(self._subsets)
        if len(choices) > 1:
            merits = [self._merits(label, one) for one in processed]
            best = np.argmax(merits, axis=0).tolist()
        *by_fold, overall = best

        # Choices differ in scale, so each has its own threshold.
        thresholds = {index: self._thresholds(label, processed[index]) for index in set(best)}
        fold_of_frame = self._folds[self.frames.clip_of_frame]
        crossed = np.choose(fold_of_frame, [processed[index] for index in by_fold])
        detected = [
            above(processed[index], thresholds[index][fold]) for fold, index in enumerate(by_fold)
        ]
        active = np.choose(fold_of_frame, detected)
        return _ClassOutcome(choices[overall], thresholds[overall][-1], crossed, active)

    def _merits(self, label: int, scores: Floats) -> Floats:
        """On each subset of clips, the sum of the class's parts in the objectives."""
        merits = np.zeros(len(self._subsets))
        tunable = threshold_metric(self.objectives)
        of_scores = list(filter(needs_scores, self.objectives))
        for name in of_scores if of_scores or tunable else PSDS_METRICS:
            merits += self._of_scores.class_merits(name, label, scores, self._subsets)
        if tunable:
            merits += detection.best_merits(
                tunable, self.truth, label, self.frames, scores, self._segment, self._subsets
            )
        return merits
