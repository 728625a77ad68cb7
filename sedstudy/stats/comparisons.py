"""One system against another on one metric, as tables show it, and its verdict in words."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sedstudy.errors import count
from sedstudy.metrics.names import better_direction
from sedstudy.stats.intervals import CANNOT_TELL, Interval, RunScores


@dataclass(frozen=True)
class Outcome:
    """The columns that every table of comparisons has."""

    seeds: int
    """How many runs of its own it rests on."""
    mean: float | None = None
    baseline_mean: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: str = CANNOT_TELL
    seeds_needed: int | None = None
    """With `recordings_needed`, what would narrow an open interval to `reachable` each way. Each
    is None if no more of it is needed."""
    missing_seeds: int = 0
    seeds_low: float | None = None
    """With `seeds_high`, the interval on these very recordings."""
    seeds_high: float | None = None
    recordings: int | None = None
    recordings_needed: int | None = None
    reachable: float | None = None


def outcome_of(
    own: Sequence[RunScores],
    reference: Sequence[RunScores],
    metric: str,
    interval: Interval | None,
    missing_seeds: int = 0,
) -> Outcome:
    """Puts two systems' runs and their interval, if they have one, in a table's columns."""
    if not (own and reference):
        return Outcome(len(own), missing_seeds=missing_seeds)
    mean = statistics.fmean(run.metrics[metric] for run in own)
    reference_mean = statistics.fmean(run.metrics[metric] for run in reference)
    if interval is None:
        difference = mean - reference_mean
        return Outcome(len(own), mean, reference_mean, difference, missing_seeds=missing_seeds)
    is_open = interval.verdict == CANNOT_TELL

    def needed(now: int | None, factor: float) -> int | None:
        return math.ceil(now * factor) if is_open and now and factor > 1 else None

    return Outcome(
        seeds=len(own),
        mean=mean,
        baseline_mean=reference_mean,
        difference=interval.difference,
        low=interval.low,
        high=interval.high,
        verdict=interval.verdict,
        seeds_needed=needed(len(own), interval.seeds_factor),
        seeds_low=interval.seeds_low,
        seeds_high=interval.seeds_high,
        recordings=interval.recordings,
        recordings_needed=needed(interval.recordings, interval.recordings_factor),
        reachable=interval.reachable if is_open else None,
    )


def show_bound(low: float, high: float, metric: str) -> str:
    """Says how large a gain an open interval still allows."""
    gain = high if better_direction(metric) == "maximize" else -low
    return f"any gain is under {math.ceil(gain * 1000) / 1000:.3f}"


def show_advice(outcome: Mapping[str, Any]) -> str:
    """Says what would narrow an open interval. It is empty for any other."""
    wanted = [
        count(outcome[f"{noun}s_needed"], noun)
        for noun in ("seed", "recording")
        if outcome[f"{noun}s_needed"]
    ]
    if not wanted:
        return ""
    return f"about {' and '.join(wanted)} would narrow it to ±{outcome['reachable']:.3f}"


def show_verdict(outcome: Mapping[str, Any], metric: str) -> str:
    """Gives the verdict, and with "cannot tell" its bound and what would help."""
    if outcome["verdict"] != CANNOT_TELL:
        return outcome["verdict"]
    if outcome["low"] is None:
        return f"cannot tell: {outcome['missing_seeds']} of its seeds failed or have not run"
    parts = [show_bound(outcome["low"], outcome["high"], metric), show_advice(outcome)]
    return f"cannot tell: {'; '.join(filter(None, parts))}"


def show_range(low: float | None, high: float | None) -> str:
    """Writes an interval's ends. It is empty if there is no interval."""
    return "" if low is None else f"{low:+.3f} to {high:+.3f}"


def show_difference(outcome: Mapping[str, Any]) -> str:
    """Writes a difference with its interval."""
    if outcome["difference"] is None:
        return ""
    ends = show_range(outcome["low"], outcome["high"])
    return f"{outcome['difference']:+.3f}" + (f" ({ends})" if ends else "")
