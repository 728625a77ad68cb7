"""An interval for a contrast, over seeds and recordings together, and the verdict that it allows.

The two kinds of luck are independent, so their half-widths add in squares. Each has a level of
its own, since each has had its own number of chances to mislead.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from sedstudy.metrics.events import Floats
from sedstudy.metrics.names import better_direction, largest_value
from sedstudy.metrics.resampling import Resamples
from sedstudy.stats.contrasts import Contrast

BETTER = "better"
WORSE = "worse"
CANNOT_TELL = "cannot tell"

TAIL = 0.025
"""The chance of missing the truth on one side, for a lone 95% interval."""
LEAST_RECORDING_SHARE = 0.25
"""Of the bootstrap's variance. The share that is taken off as the seeds' is itself uncertain."""
FEW_RECORDINGS = 20
"""With no more than these, that share is so uncertain that none is taken off."""
RECORDINGS_PER_DEGREE = 5
"""A few recordings hold most of a difference, so the bootstrap's variance is less sure than that
of as many normal values. Intervals on real runs keep their level with a fifth as many."""
FEWEST_DEGREES = 3
ROUNDING = 1e-9
SETTLING_SHARE = 0.75
"""A half-width of this share of the difference would usually settle it."""


class RunScores(NamedTuple):
    """All that the statistics need of one run."""

    metrics: Mapping[str, float]
    resamples: Resamples | None
    """None if the recordings cannot be resampled."""


class Reading(NamedTuple):
    """One way of judging the seeds' noise, and the chance of error on each side that it may use."""

    contrast: Contrast
    tail: float


@dataclass(frozen=True)
class Interval:
    """A difference, how sure it is, and what would make it surer."""

    difference: float
    low: float
    high: float
    verdict: str
    seeds_low: float | None
    """With `seeds_high`, the interval on these very recordings. None if seeds are not covered."""
    seeds_high: float | None
    recordings: int | None
    """How many independent recordings or groups it rests on. None if they are not covered."""
    seeds_factor: float
    """With `recordings_factor`: how many times as many would bring it to `reachable` each way."""
    recordings_factor: float
    reachable: float
    recordings_margin: float
    """The half-width that no number of seeds would remove."""


def critical_t(degrees: float, tail: float) -> float:
    """The value that Student's t exceeds with the chance `tail`."""
    return -float(special.stdtrit(degrees, tail))


def half_width(values: Sequence[float]) -> float:
    """Of the 95% interval of a mean of independent values."""
    error = float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return critical_t(len(values) - 1, TAIL) * error


def interval_of(
    runs: Sequence[RunScores],
    metric: str,
    readings: Sequence[Reading],
    recordings_tail: float,
    folds: int = 1,
    span: float = 1.0,
) -> Interval:
    """Estimates a contrast between runs.

    Args:
        runs: In the order of the contrast's weights.
        metric: What is compared.
        readings: Ways of judging one contrast. The narrowest counts, so their tails add up.
        recordings_tail: The chance of error on each side that the choice of recordings may use.
        folds: How many different sets of recordings the runs were scored on.
        span: The largest that the contrast can be, in ranges of the metric.
    """
    values, recordings = _values(runs, metric, folds)
    contrast, seeds_margin = min(
        (_seeds_margin(reading, values) for reading in readings), key=lambda pair: pair[1] or 0
    )
    # Rounding error is the same on every seed, and would pass for a sure and tiny difference.
    difference = round(float(contrast.weights @ values[:, 0]), 12)
    limit = span * largest_value(metric)
    recordings_margin = 0.0
    if recordings:
        recordings_margin = _recordings_margin(contrast, values, recordings, recordings_tail)
    # Ties show only that a difference is rarer than the recordings could reveal.
    tie_margin = min(3 / (recordings or len(runs)), 1)
    if recordings_margin < ROUNDING and (seeds_margin or 0) < ROUNDING:
        recordings_margin = tie_margin
    margin = math.hypot(seeds_margin or 0, recordings_margin)
    if seeds_margin is not None and seeds_margin < ROUNDING:
        seeds_margin = min(margin, tie_margin / 3)

    def ends(half: float) -> tuple[float, float]:
        return max(difference - half, -limit), min(difference + half, limit)

    low, high = ends(margin)
    seeds_low, seeds_high = (None, None) if seeds_margin is None else ends(seeds_margin)
    reachable = min(max(SETTLING_SHARE * abs(difference), margin / 2), margin, limit / 2)
    seeds_factor, recordings_factor = _factors(seeds_margin or 0, recordings_margin, reachable)
    return Interval(
        difference=difference,
        low=low,
        high=high,
        verdict=_verdict(low, high, metric),
        seeds_low=seeds_low,
        seeds_high=seeds_high,
        recordings=recordings,
        seeds_factor=seeds_factor,
        recordings_factor=recordings_factor,
        reachable=reachable,
        recordings_margin=recordings_margin,
    )


def _values(runs: Sequence[RunScores], metric: str, folds: int) -> tuple[Floats, int | None]:
    """Each run's score and then its centred resamples, and the number of recordings in all."""
    scores = np.array([[run.metrics[metric]] for run in runs])
    resamples = [run.resamples for run in runs if run.resamples]
    if len(resamples) < len(runs) or resamples[0].recordings * folds < 2:
        return scores, None
    changes = np.array([own.changes[metric] for own in resamples])
    recordings = round(folds * float(np.mean([own.recordings for own in resamples])))
    return np.hstack([scores, changes - changes.mean(1, keepdims=True)]), recordings


def _seeds_margin(reading: Reading, values: Floats) -> tuple[Contrast, float | None]:
    variances, degrees = reading.contrast.noise(values[:, :1])
    if not degrees:
        return reading.contrast, None
    return reading.contrast, critical_t(degrees, reading.tail) * math.sqrt(variances[0])


def _recordings_margin(contrast: Contrast, values: Floats, recordings: int, tail: float) -> float:
    resampled = float(np.mean((contrast.weights @ values[:, 1:]) ** 2))
    # Each run also has luck of its own on each recording, which the seeds' spread already holds.
    of_single_runs = float(contrast.noise(values).variances[1:].mean())
    least_share = max(min(FEW_RECORDINGS / recordings, 1), LEAST_RECORDING_SHARE)
    variance = max(resampled - of_single_runs, least_share * resampled)
    unbiased = variance * recordings / (recordings - 1)
    degrees = max((recordings - 1) / RECORDINGS_PER_DEGREE, min(recordings - 1, FEWEST_DEGREES))
    return critical_t(degrees, tail) * math.sqrt(unbiased)


def _verdict(low: float, high: float, metric: str) -> str:
    if low <= 0 <= high:
        return CANNOT_TELL
    return BETTER if (low > 0) == (better_direction(metric) == "maximize") else WORSE


def _factors(seeds_margin: float, recordings_margin: float, target: float) -> tuple[float, float]:
    """Leaves a part as it is if it takes under half of the target's square."""
    room = target**2
    seeds = seeds_margin**2
    recordings = recordings_margin**2
    if recordings <= room / 2:
        return seeds / (room - recordings), 1
    if seeds <= room / 2:
        return 1, recordings / (room - seeds)
    return 2 * seeds / room, 2 * recordings / room
