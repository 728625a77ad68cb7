"""The best scores that a configuration's frames and filter allow on the validation labels."""

import numpy as np

from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import ticks
from sedstudy.metrics.frames import Frames, FrameScores
from sedstudy.models.base import Sizes
from sedstudy.models.crnn import NETWORK
from sedstudy.scoring.scorer import RawScores, Scorer
from sedstudy.study.planning import Plan

SHOWN = ("psds1", "event_f1")


def ceiling_of(plan: Plan) -> dict[str, float]:
    """Scores a detector that gives each frame the share of it that true events cover."""
    settings = plan.space.baseline.settings
    dataset = plan.dataset
    sizes = Sizes(len(dataset.classes), settings["features.mels"])
    frame_seconds = Framing.of(settings, NETWORK.build(settings, sizes).time_pool).frame_seconds
    frame = ticks(frame_seconds)
    truth, _ = dataset.truth("validation", "majority")
    counts = np.maximum(np.rint(truth.durations / frame), 1).astype(np.int64)
    frames = Frames.regular(counts.tolist(), frame_seconds, truth.durations.tolist())

    covered = np.zeros((len(dataset.classes), frames.starts[-1]), dtype=np.float32)
    for label, events in enumerate(truth.events):
        for clip, onset, offset, first, stop in zip(*events, *frames.touching(events), strict=True):
            edges = frames.edges[first + clip : stop + clip + 1]
            covered[label, first:stop] += np.diff(np.clip(edges, onset, offset)) / np.diff(edges)
    raw = RawScores(FrameScores(frames, covered), np.ones_like(covered))
    ceiling = {}
    for name in dict.fromkeys([*plan.spec.objectives, *SHOWN]):
        # Post-processing that is chosen for one metric can cost another.
        scorer = Scorer(dataset, "validation", settings, frames, frame_seconds, [name])
        ceiling[name] = scorer.choosing(raw).evaluation.metrics[name]
    return ceiling
