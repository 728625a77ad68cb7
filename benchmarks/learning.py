"""Trains 0.4.0's laptop recipe and today's side by side, and compares PSDS1 and CPU time.

    python benchmarks/learning.py DATASET [--seeds N] [--equal-time] [--only old|new] [--set K=V]...

Both recipes use linear-softmax pooling, no attention and plain losses, on one thread of today's
code. The old one trains for 600 steps, or with --equal-time for as long as the new one takes.
--set changes the new one.
"""

import argparse
import statistics
import time

import torch
from scipy import stats

from sedstudy.config.space_file import load_space_file
from sedstudy.progress import Progress
from sedstudy.scoring.scorer import Scorer
from sedstudy.study.planning import join_data, space_of
from sedstudy.training.built_in import BuiltInTrainer
from sedstudy.training.hardware import keep_freed_pages

HEAD = {"pooling.type": "linear_softmax", "model.attention": "none"}
OLD_STEPS_PER_EPOCH = 30
OLD = {
    "features.window": 1024,
    "features.hop": 512,
    "features.mels": 64,
    "input.scaling": "dcase",
    "model.activation": "relu",
    "model.filters": [16, 32, 32, 32],
    "model.time_pools": [2],
    "model.frequency_pools": [4, 2],
    "model.rnn_size": 48,
    "model.rnn_layers": 1,
    "model.dropout": 0.1,
    "model.norm_momentum": 0.1,
    "train.epochs": 20,
    "train.steps_per_epoch": OLD_STEPS_PER_EPOCH,
    "train.batch_strong": 8,
    "train.batch_weak": 8,
    "train.event_share": 0,
    "train.weak_unit": "window",
    "loss.consistency.weight": 0,
    "optimizer.lr": 5e-3,
    "optimizer.warmup": 0.1,
    "optimizer.decay": "cosine",
}


def scored_runs(dataset, overrides, seeds):
    """Yields each seed's CPU time for training, its scorer, and what that made of it."""
    file = load_space_file("laptop.yaml", overrides)
    plan = join_data(file, space_of(file), dataset, Progress())
    data = plan.trial_data(Progress(), baseline_only=True)
    for seed in seeds:
        settings = plan.space.baseline.settings | {"train.seed": seed}
        trainer = BuiltInTrainer(settings, data)
        start = time.process_time()
        for epoch in range(1, settings["train.epochs"] + 1):
            trainer.train_epoch(epoch)
        seconds = time.process_time() - start
        raw = trainer.score(data.dataset.parts["validation"])
        frames = raw.scores.frames
        scorer = Scorer(
            data.dataset, "validation", settings, frames, trainer.frame_seconds, ["psds1"]
        )
        yield seconds, scorer, scorer.choosing(raw)


def run_seeds(dataset, overrides, seeds):
    """Returns each seed's validation metrics, with its training's CPU time as `seconds`."""
    runs = scored_runs(dataset, overrides, seeds)
    return [scored.evaluation.metrics | {"seconds": seconds} for seconds, _, scored in runs]


def column(results, name):
    return [result[name] for result in results]


def report(name, results):
    parts = []
    for metric in ("psds1", "psds2", "event_f1", "segment_f1_micro", "seconds"):
        values = column(results, metric)
        error = stats.sem(values) if len(values) > 1 else 0
        parts.append(f"{metric} {statistics.fmean(values):.3f} ± {error:.3f}")
    print(f"{name}: {', '.join(parts)}", flush=True)


def old_recipe(dataset, seconds=None):
    """The overrides that give the old recipe, cut to `seconds` of training if that is given."""
    parameters = OLD | HEAD
    if seconds:
        probe = {"parameters": parameters | {"train.epochs": 2}}
        per_step = run_seeds(dataset, probe, [0, 0])[1]["seconds"] / (2 * OLD_STEPS_PER_EPOCH)
        parameters |= {"train.epochs": 1, "train.steps_per_epoch": round(seconds / per_step)}
    return {"parameters": parameters}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--equal-time", action="store_true")
    parser.add_argument("--only", choices=["old", "new"])
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_pages()
    seeds = range(1, arguments.seeds + 1)

    new = old = None
    if arguments.only != "old":
        overrides = [f"{name}={value}" for name, value in HEAD.items()] + arguments.set
        new = run_seeds(arguments.dataset, overrides, seeds)
        report("new", new)
    if arguments.only != "new":
        seconds = statistics.fmean(column(new, "seconds")) if arguments.equal_time else None
        old = run_seeds(arguments.dataset, old_recipe(arguments.dataset, seconds), seeds)
        report("old", old)
    if new and old:
        welch = stats.ttest_ind(column(new, "psds1"), column(old, "psds1"), equal_var=False)
        low, high = welch.confidence_interval()
        ratio = sum(column(old, "seconds")) / sum(column(new, "seconds"))
        print(f"new - old in PSDS1: {low:+.3f} to {high:+.3f}, in 1/{ratio:.1f} of the time")


if __name__ == "__main__":
    main()
