"""Shares out the 5% chance of naming a false winner, among all the looks that a study can take.

A tail is the chance of error on one side of one interval. `benchmarks/verdicts.py` measures what
these add up to.
"""

import math

from sedstudy.stats.intervals import TAIL

SEQUENTIAL_TAILS = {4: 0.010, 6: 0.016, 8: 0.018, 12: 0.018, 16: 0.008, 24: 0.004, 32: 0.002}
"""At these numbers of seeds a leader is compared with the baseline, with this tail for all
objectives together. The looks share most of their runs, so their errors add up to far less."""
LATER_LEADER_SHARE = 0.12
"""Of the first leader's tails, for the second. Each further leader has half of the one before."""
PAIRED_SHARE = 0.15
"""Of a sequential tail, for a paired reading beside the unpaired one. It wins where runs that
share a seed stay alike."""


def looks(folds: int) -> list[int]:
    """The numbers of seeds at which a leader is compared. Each goes through all folds equally."""
    return sorted({whole_rounds(seeds, folds) for seeds in SEQUENTIAL_TAILS})


def whole_rounds(seeds: int, folds: int) -> int:
    """Rounds a number of seeds up, so that every fold gets equally many."""
    return math.ceil(seeds / folds) * folds


def sequential_tail(seeds: int, folds: int, earlier_leaders: int, objectives: int) -> float:
    """The tail of one objective at one of `looks`."""
    tail = max(own for look, own in SEQUENTIAL_TAILS.items() if whole_rounds(look, folds) == seeds)
    share = LATER_LEADER_SHARE / 2 ** (earlier_leaders - 1) if earlier_leaders else 1
    return tail * share / objectives


def fixed_tail(intervals: int, earlier_looks: int = 0) -> float:
    """The tail of each of several intervals that hold together 95% of the time (Bonferroni).

    It halves with each earlier look, so that all looks together stay under twice the first's 2.5%.
    """
    return TAIL / intervals / 2**earlier_looks
