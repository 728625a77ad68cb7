"""How each metric would change on other recordings like these: a bootstrap over whole recordings.

Every system that is scored on the same recordings gets the same resamples, so their differences
are paired.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sedstudy.metrics.detection import weighted_scores
from sedstudy.metrics.events import Events, Floats, Truth, merged, ticks
from sedstudy.metrics.names import needs_scores

if TYPE_CHECKING:
    from sedstudy.metrics.score_metrics import ScoreMetrics

RESAMPLES = 200
DIGITS = 5


@dataclass(frozen=True)
class Resamples:
    """One run's metrics on resampled recordings."""

    recordings: int
    """How many recordings or groups were drawn from. Clips that are related count as one."""
    changes: dict[str, list[float]]
    """By metric, its value on each resample less its value on the recordings as they are."""


def resample_weights(units: Sequence[str]) -> Floats:
    """Draws units with replacement, given the unit of each clip.

    Returns:
        (1 + RESAMPLES, clip): how often each clip is drawn. The first row holds each clip once.
    """
    names, unit_of_clip = np.unique(units, return_inverse=True)
    # Other recordings, such as another fold's, get draws of their own.
    seed = zlib.crc32("\n".join(names).encode(errors="replace"))
    # Stored resamples are paired with later ones, and numpy keeps only this generator's stream.
    random = np.random.RandomState(seed)
    draws = random.multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    return np.vstack([np.ones(len(names)), draws])[:, unit_of_clip]


def resample(
    truth: Truth,
    units: Sequence[str],
    detections: Events,
    segment_seconds: float,
    names: Sequence[str],
    scores: "tuple[ScoreMetrics, Floats] | None",
) -> Resamples:
    """Scores one run on each resample.

    Args:
        truth: What the run is scored against.
        units: For each clip of the truth, a name that it shares with the clips related to it.
        detections: The run's events.
        segment_seconds: The length of a segment.
        names: The metrics to compute.
        scores: The prepared truth and the (class, frame) scores, if any metric needs them.
    """
    weights = resample_weights(units)
    simple = [name for name in names if not needs_scores(name)]
    values = weighted_scores(truth, merged(detections), ticks(segment_seconds), weights, simple)
    if scores is not None:
        prepared, frame_scores = scores
        for name in filter(needs_scores, names):
            values[name] = prepared.weighted(name, frame_scores, weights)
    changes = {name: (own[1:] - own[0]).round(DIGITS).tolist() for name, own in values.items()}
    return Resamples(len(set(units)), changes)
