"""Tests the two papers' claims on a finished, replicated grid.

    python benchmarks/claims.py balancing STUDY
    python benchmarks/claims.py crowd STUDY

Each claim is a contrast between groups of cells, over their fresh seeds. All intervals of one
paper hold together with 95% confidence.
"""

import sys

import numpy as np

from sedstudy import api
from sedstudy.stats.comparisons import show_difference, show_range
from sedstudy.stats.contrasts import Independent, Paired
from sedstudy.stats.intervals import Reading, interval_of
from sedstudy.stats.levels import fixed_tail

MAX = {"pooling.type": "max"}
MEAN = {"pooling.type": "mean"}
PLAIN = {"loss.strong.type": "bce", "loss.weak.type": "bce"}
BALANCED = {"loss.strong.type": "balanced", "loss.weak.type": "balanced"}
ATTENTION = {"model.attention": "class"}
LAYERS = ("scalar", "scale", "bias", "scale_bias", "matrix", "reliability")

# Each claim's metric, the cells that it favours, and those that it sets them against.
BALANCING = {
    "PSDS1, max less mean": ("psds1", MAX, MEAN),
    "PSDS2, max less mean, both losses plain": ("psds2", MAX | PLAIN, MEAN | PLAIN),
    "PSDS2, max less mean, both balanced": ("psds2", MAX | BALANCED, MEAN | BALANCED),
    "PSDS1 with attention, balanced less plain": ("psds1", ATTENTION | BALANCED, ATTENTION | PLAIN),
    "PSDS2 with attention, balanced less plain": ("psds2", ATTENTION | BALANCED, ATTENTION | PLAIN),
}
CROWD = {
    f"{layer} less {plain}": ("segment_f1_micro", {"crowd.type": layer}, {"crowd.type": plain})
    for layer in LAYERS
    for plain in ("none", "majority", "soft")
}


def mean_weights(runs, settings):
    is_in = np.array([settings.items() <= run.settings.items() for run in runs])
    return is_in / is_in.sum()


def main(paper, folder):
    claims = {"balancing": BALANCING, "crowd": CROWD}[paper]
    study = api.load_study(folder)
    plan = study.ledger.confirmation
    runs = [run for trial in study.records for run in study.fresh_runs(trial.trial)]
    trials, places = np.divmod(np.arange(len(runs)), len(plan.seeds))
    scores = list(map(study.scores_of, runs))
    tail = fixed_tail(len(claims))
    for name, (metric, favoured, other) in claims.items():
        weights = mean_weights(runs, favoured) - mean_weights(runs, other)
        contrast = (
            Independent(weights, trials) if plan.method == "own_seeds" else Paired(weights, places)
        )
        interval = interval_of(scores, metric, [Reading(contrast, tail)], tail)
        seeds_only = show_range(interval.seeds_low, interval.seeds_high)
        print(f"{name}: {show_difference(vars(interval))}, seeds only {seeds_only}")


if __name__ == "__main__":
    main(*sys.argv[1:])
