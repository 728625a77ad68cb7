"""Intervals over seeds, and the verdicts that they allow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from sedstudy.search.pareto import Objectives

CONFIDENCE = 0.95
POWER = 0.8
MOST_SEEDS = 1000
BETTER, WORSE, CANNOT_TELL = "better", "worse", "cannot tell"

SeedScores = Mapping[tuple[int, int], Mapping[str, float]]
"""Metrics by trial and seed."""


@dataclass(frozen=True)
class Comparison:
    """One finalist against the baseline, on one objective."""

    trial: int
    objective: str
    seeds: int
    mean: float | None
    baseline_mean: float | None
    difference: float | None
    low: float | None
    high: float | None
    verdict: str
    seeds_needed: int | None
    """For `cannot tell`: the seeds that would settle it, if the difference and its spread are as seen."""
    missing_seeds: int


def critical_t(degrees: int, comparisons: int = 1) -> float:
    """Bonferroni's: all `comparisons` intervals hold together at least 95% of the time."""
    return float(special.stdtrit(degrees, 1 - (1 - CONFIDENCE) / (2 * comparisons)))


def half_width(values: Sequence[float], comparisons: int = 1) -> float:
    return (
        critical_t(len(values) - 1, comparisons)
        * float(np.std(values, ddof=1))
        / len(values) ** 0.5
    )


def verdict_of(low: float, high: float, direction: str) -> str:
    if low <= 0 <= high:
        return CANNOT_TELL
    return BETTER if (low > 0) == (direction == "maximize") else WORSE


def compare_with_baseline(
    scores: SeedScores,
    baseline: int,
    finalists: Sequence[int],
    seeds: Sequence[int],
    objectives: Objectives,
    rivals: int = 0,
) -> list[Comparison]:
    """Paired t intervals. `rivals` counts all that have ever been finalists, if that is more than these."""
    comparisons = max(len(finalists), rivals) * len(objectives)
    found = []
    for trial in finalists:
        paired = [seed for seed in seeds if (trial, seed) in scores and (baseline, seed) in scores]
        for objective, direction in objectives.items():
            own, base = (
                np.array([scores[number, seed][objective] for seed in paired])
                for number in (trial, baseline)
            )
            means = [float(values.mean()) if paired else None for values in (own, base, own - base)]
            low = high = needed = None
            verdict = CANNOT_TELL
            # The runs that are left would be the lucky ones, or an early look.
            if len(paired) == len(seeds):
                differences = (own - base).tolist()
                centre, width = float(np.mean(differences)), half_width(differences, comparisons)
                low, high = centre - width, centre + width
                verdict = verdict_of(low, high, direction)
                needed = _seeds_needed(differences, comparisons) if verdict == CANNOT_TELL else None
            found.append(
                Comparison(
                    trial,
                    objective,
                    len(paired),
                    means[0],
                    means[1],
                    means[2],
                    low,
                    high,
                    verdict,
                    needed,
                    len(seeds) - len(paired),
                )
            )
    return found


def _seeds_needed(differences: Sequence[float], comparisons: int) -> int | None:
    size, spread = abs(float(np.mean(differences))), float(np.std(differences, ddof=1))
    for seeds in range(len(differences) + 1, MOST_SEEDS + 1) if size else ():
        if (
            critical_t(seeds - 1, comparisons) + special.stdtrit(seeds - 1, POWER)
        ) * spread / seeds**0.5 <= size:
            return seeds
    return None
