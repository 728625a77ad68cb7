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
from sedstudy.metrics.frames import Frames, FrameScores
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


class Scorer:
    def __init__(self, dataset: Dataset, role: str, settings: Settings, frames: Frames, frame_seconds: float) -> None:
        self.settings = settings
        self.processor = POST.build(settings, frame_seconds)
        self.truth, recordings = dataset.truth(role, settings["eval.annotators"])
        # A recording appears once for each annotator that it is scored against.
        self.frames = Frames.from_edges([frames.edges_of(recording) for recording in recordings])
        self._sources = frames.indexes_of(recordings)
        self._psds = ExactPsds(self.truth, self.frames)
        units = [
            dataset.parts[role][recording].group or dataset.parts[role][recording].digest for recording in recordings
        ]
        self._folds = np.unique(units, return_inverse=True)[1] % FOLDS

    def with_frozen(self, raw: RawScores, decoding: Decoding) -> Scored:
        return self._evaluate(process_all(self.processor, self.frames, *self._arrays(raw), decoding.post), decoding)

    def choosing(self, raw: RawScores, objectives: Sequence[str]) -> Scored:
        chosen = [
            self._choose_post(label, *one, objectives) for label, one in enumerate(zip(*self._arrays(raw), strict=True))
        ]
        post, whole, out_of_fold = (list(column) for column in zip(*chosen, strict=True))
        return self._evaluate(np.stack(out_of_fold), Decoding(post, self._thresholds(whole, objectives)))

    def unprocessed(self, raw: RawScores) -> dict[str, float]:
        """Only PSDS, since the thresholds belong to the processed scores."""
        values = self._arrays(raw)[0]
        return {name: self._psds.roc(values, scenario).overall.area for name, scenario in SCENARIOS.items()}

    def _arrays(self, raw: RawScores) -> tuple[Floats, Floats]:
        return raw.scores.values[:, self._sources], raw.tags[:, self._sources]

    def _evaluate(self, values: Floats, decoding: Decoding) -> Scored:
        if not np.isfinite(values).all():
            raise ValueError(f"post.type {self.settings['post.type']} gave scores that are not finite.")
        scores, evaluation = FrameScores(self.frames, values), Evaluation()
        for name, scenario in SCENARIOS.items():
            evaluation.add_roc(name, self._psds.roc(values, scenario))
        evaluation.add_detections(self.truth, scores.detect(decoding.thresholds), self.settings["eval.segment"])
        return Scored(evaluation, decoding, scores)

    def _thresholds(self, rows: Sequence[Floats], objectives: Sequence[str]) -> list[float]:
        if self.settings["eval.thresholds"] != "tuned":
            return [self.settings["eval.thresholds"]] * len(rows)
        metric, segment = threshold_metric(objectives) or "event_f1", ticks(self.settings["eval.segment"])
        return [
            detection.tune_threshold(metric, self.truth, label, self.frames, row, segment)
            for label, row in enumerate(rows)
        ]

    def _choose_post(
        self, label: int, scores: Floats, tags: Floats, objectives: Sequence[str]
    ) -> tuple[Choice, Floats, Floats]:
        """The best choice on all clips, its scores, and the scores when each fold takes the other folds' best."""
        choices = self.processor.choices()
        processed: dict[int, Floats] = {}

        def scores_of(index: int) -> Floats:
            if index not in processed:
                processed[index] = process_class(self.processor, self.frames, scores, tags, choices[index])
            return processed[index]

        if len(choices) == 1 or label not in self.truth.present:
            return choices[0], scores_of(0), scores_of(0)
        subsets = [self._folds != fold for fold in range(FOLDS + 1)]
        merits = [self._merits(label, scores_of(index), subsets, objectives) for index in range(len(choices))]
        *by_fold, overall = np.argmax(merits, axis=0).tolist()
        out_of_fold = np.choose(self._folds[self.frames.clip_of_frame], [scores_of(index) for index in by_fold])
        return choices[overall], scores_of(overall), out_of_fold

    def _merits(
        self, label: int, scores: Floats, subsets: Sequence[NDArray[np.bool_]], objectives: Sequence[str]
    ) -> Any:
        """On each subset of clips, the sum of the class's parts in the objectives: one choice serves them all."""
        merits = np.zeros(len(subsets))
        tunable = threshold_metric(objectives)
        for name in [name for name in objectives if name in PSDS_METRICS] or (() if tunable else PSDS_METRICS):
            changes = self._psds.changes(label, scores, SCENARIOS[name])
            merits += [self._psds.curve(label, changes, among).area if among.any() else 0 for among in subsets]
        if tunable:
            segment = ticks(self.settings["eval.segment"])
            merits += detection.best_merits(tunable, self.truth, label, self.frames, scores, segment, subsets)
        return merits
