"""Checks with real runs how often an interval covers the difference on a whole pool of recordings.

    python benchmarks/interval_coverage.py DATASET [--draws N]

It trains four configurations on ten seeds each. Then it draws some of the validation recordings
and of the seeds, both with replacement, and compares each pair as `sedstudy compare` does.
"""

import argparse
import itertools

import numpy as np
import torch
from learning import HEAD, scored_runs

from sedstudy.metrics.resampling import Resamples, resample_weights
from sedstudy.metrics.score_metrics import ScoreMetrics
from sedstudy.stats.intervals import RunScores
from sedstudy.stats.systems import Setting, compare_systems
from sedstudy.training.hardware import keep_freed_pages

METRIC = "psds1"
SEEDS = 10
SHORT = HEAD | {"train.epochs": 5}
CONFIGURATIONS = (
    {},
    {"input.scaling": "range"},
    {"optimizer.muon": False},
    {"model.time_pools": [], "train.clip_seconds": 5, "post.frames": 3},
)


def train(dataset, changes):
    """Returns, for each seed, a function from weights over the recordings to the metric."""
    runs = []
    for _, scorer, scored in scored_runs(dataset, SHORT | changes, range(SEEDS)):
        prepared = ScoreMetrics(scorer.truth, scorer.frames, 1)
        runs.append((prepared, scored.scores.values))
    return runs


def values(run, weights):
    prepared, scores = run
    return prepared.weighted(METRIC, scores, weights)


def covers(random, pair, truth, recordings, seeds):
    pool = len(pair[0][0][0].truth.clips)
    drawn = np.eye(pool)[random.integers(pool, size=recordings)]
    weights = resample_weights(list(map(str, range(recordings)))) @ drawn
    systems = {}
    for name, runs in zip(("old", "new"), pair, strict=True):
        systems[name] = []
        for seed in random.integers(SEEDS, size=seeds):
            own = values(runs[seed], weights)
            resamples = Resamples(recordings, {METRIC: own[1:] - own[0]})
            systems[name].append(RunScores({METRIC: own[0]}, resamples))
    (row,) = compare_systems(systems, [METRIC], Setting()).rows
    return row["low"] <= truth <= row["high"], row["seeds_low"] <= truth <= row["seeds_high"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--draws", type=int, default=50, help="For each pair.")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_pages()
    systems = [train(arguments.dataset, changes) for changes in CONFIGURATIONS]
    whole = np.ones((1, len(systems[0][0][0].truth.clips)))
    means = [np.mean([values(run, whole) for run in runs]) for runs in systems]
    print(f"{whole.size} recordings. The configurations' means: {np.round(means, 3)}")
    random = np.random.default_rng(0)
    for recordings, seeds in itertools.product((20, 80), (3, 5, 10)):
        outcomes = [
            covers(random, (systems[old], systems[new]), means[new] - means[old], recordings, seeds)
            for old, new in itertools.combinations(range(len(systems)), 2)
            for _ in range(arguments.draws)
        ]
        both, seeds_only = np.mean(outcomes, 0)
        print(
            f"{recordings} recordings, {seeds} seeds: {both:.1%}, seeds only {seeds_only:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
