"""Scores a network's output against a part's truth, choosing post-processing and thresholds or taking frozen ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sedstudy.data.dataset import Dataset
from sedstudy.inference.forward import RawScores
from sedstudy.inference.postprocessing import POST, Choice, process_all, process_class
from sedstudy.metrics import detection
from sedstudy.metrics.evaluation import Evaluation
from sedstudy.metrics.events import Floats, ticks
from sedstudy.metrics.exact_psds import ExactPsds
from sedstudy.metrics.frames import Frames, FrameScores, above
from sedstudy.metrics.names import PSDS_METRICS, threshold_metric
from sedstudy.metrics.roc import SCENARIOS
from sedstudy.options import Settings

FOLDS = 5


@dataclass(frozen=True)
class Decoding:
    """Per class: all that stands between the network's output and events."""

    post: list[Choice]
    thresholds: list[float]


@dataclass(frozen=True)
class Scored:
    evaluation: Evaluation
    decoding: Decoding
    scores: FrameScores
    """After post-processing, for each clip of the truth."""
    active: NDArray[np.bool_]
    """(class, frame): what was detected."""


class Scorer:
    def __init__(
        self, dataset: Dataset, role: str, settings: Settings, frames: Frames, frame_seconds: float
    ) -> None:
        self.settings = settings
        self.processor = POST.build(settings, frame_seconds)
        self.truth, recordings = dataset.truth(role, settings["eval.annotators"])
        # A recording appears once for each annotator that it is scored against.
        self.frames = Frames.from_edges([frames.edges_of(recording) for recording in recordings])
        self._sources = frames.indexes_of(recordings)
        self._psds = ExactPsds(self.truth, self.frames)
        clips = [dataset.parts[role][recording] for recording in recordings]
        units = [clip.group or clip.digest for clip in clips]
        if len(set(units)) == 1:
            # One group would leave no other fold to choose on.
            units = [clip.digest for clip in clips]
        self._folds = np.unique(units, return_inverse=True)[1] % FOLDS

    def with_frozen(self, raw: RawScores, decoding: Decoding) -> Scored:
        values = process_all(self.processor, self.frames, *self._arrays(raw), decoding.post)
        return self._evaluate(
            values, np.stack(list(map(above, values, decoding.thresholds))), decoding
        )

    def choosing(self, raw: RawScores, objectives: Sequence[str]) -> Scored:
        chosen = [
            self._choose(label, *one, objectives)
            for label, one in enumerate(zip(*self._arrays(raw), strict=True))
        ]
        post, thresholds, values, active = (list(column) for column in zip(*chosen, strict=True))
        return self._evaluate(np.stack(values), np.stack(active), Decoding(post, thresholds))

    def unprocessed(self, raw: RawScores) -> dict[str, float]:
        """Only PSDS, since the thresholds belong to the processed scores."""
        values = self._arrays(raw)[0]
        return {
            name: self._psds.roc(values, scenario).overall.area
            for name, scenario in SCENARIOS.items()
        }

    def _arrays(self, raw: RawScores) -> tuple[Floats, Floats]:
        return raw.scores.values[:, self._sources], raw.tags[:, self._sources]

    def _evaluate(self, values: Floats, active: NDArray[np.bool_], decoding: Decoding) -> Scored:
        scores, evaluation = FrameScores(self.frames, values), Evaluation()
        for name, scenario in SCENARIOS.items():
            evaluation.add_roc(name, self._psds.roc(values, scenario))
        evaluation.add_detections(
            self.truth, list(map(self.frames.runs, active)), self.settings["eval.segment"]
        )
        return Scored(evaluation, decoding, scores, active)

    def _threshold(self, label: int, scores: Floats, objectives: Sequence[str]) -> float:
        if self.settings["eval.thresholds"] != "tuned":
            return self.settings["eval.thresholds"]
        metric, segment = (
            threshold_metric(objectives) or "event_f1",
            ticks(self.settings["eval.segment"]),
        )
        return detection.tune_threshold(metric, self.truth, label, self.frames, scores, segment)

    def _choose(
        self, label: int, scores: Floats, tags: Floats, objectives: Sequence[str]
    ) -> tuple[Choice, float, Floats, NDArray[np.bool_]]:
        """The best choice on all clips and its threshold, then the scores and active frames when each fold takes the
        other folds' best. Choices differ in scale, so each has its own threshold."""
        choices = (
            self.processor.choices()
            if label in self.truth.present
            else self.processor.choices()[:1]
        )
        processed = [
            process_class(self.processor, self.frames, scores, tags, choice) for choice in choices
        ]
        if not all(np.isfinite(one).all() for one in processed):
            raise ValueError(
                f"post.type {self.settings['post.type']} gave scores that are not finite."
            )
        subsets = [self._folds != fold for fold in range(FOLDS + 1)]
        merits = (
            [self._merits(label, one, subsets, objectives) for one in processed]
            if len(choices) > 1
            else [np.zeros(len(subsets))]
        )
        *by_fold, overall = np.argmax(merits, axis=0).tolist()
        thresholds = {
            index: self._threshold(label, processed[index], objectives)
            for index in {overall, *by_fold}
        }
        fold_of_frame = self._folds[self.frames.clip_of_frame]
        values = np.choose(fold_of_frame, [processed[index] for index in by_fold])
        active = np.choose(
            fold_of_frame, [above(processed[index], thresholds[index]) for index in by_fold]
        )
        return choices[overall], thresholds[overall], values, active

    def _merits(
        self,
        label: int,
        scores: Floats,
        subsets: Sequence[NDArray[np.bool_]],
        objectives: Sequence[str],
    ) -> Any:
        """On each subset of clips, the sum of the class's parts in the objectives: one choice serves them all."""
        merits = np.zeros(len(subsets))
        tunable = threshold_metric(objectives)
        for name in [name for name in objectives if name in PSDS_METRICS] or (
            () if tunable else PSDS_METRICS
        ):
            changes = self._psds.changes(label, scores, SCENARIOS[name])
            merits += [
                self._psds.curve(label, changes, among).area if among.any() else 0
                for among in subsets
            ]
        if tunable:
            segment = ticks(self.settings["eval.segment"])
            merits += detection.best_merits(
                tunable, self.truth, label, self.frames, scores, segment, subsets
            )
        return merits
