"""Reads what the statistics need of a study's runs."""

import functools
from collections.abc import Callable

from sedstudy.metrics.resampling import Resamples, resample
from sedstudy.stats.intervals import RunScores
from sedstudy.store.runs import RunRecord
from sedstudy.store.study_folder import StudyFolder

ScoresOf = Callable[[RunRecord], RunScores]
"""Gives a complete run's scores on validation."""


class StoredScores:
    """A `ScoresOf` that reads each run once."""

    def __init__(self, folder: StudyFolder) -> None:
        self.folder = folder
        self._read: dict[object, Resamples | None] = {}

    def __call__(self, run: RunRecord) -> RunScores:
        if run.name not in self._read:
            self._read[run.name] = self.folder.run(run.name).resamples() or self._resample(run)
        return RunScores(run.metrics, self._read[run.name])

    def _resample(self, run: RunRecord) -> Resamples | None:
        """Without stored resamples, each recording is its own unit, as no groups were stored."""
        if not self.folder.run(run.name).has_scores():
            return None
        # Imported here, so that reading a study seldom waits for numba.
        from sedstudy.metrics.score_metrics import ScoreMetrics

        output = self.folder.run(run.name).validation_output()
        truth = self.folder.validation_truth()
        segment = run.settings["eval.segment"]
        scores = (ScoreMetrics(truth, output.frames, segment), output.scores.values)
        return resample(truth, self._units, output.detections, segment, list(run.metrics), scores)

    @functools.cached_property
    def _units(self) -> list[str]:
        recordings = {name for name, _ in self.folder.clips()["validation"]}
        # A recording that is scored once per annotator has their name in brackets after its own.
        return [
            name if name in recordings else name.rpartition(" (")[0]
            for name in self.folder.validation_truth().clips
        ]
