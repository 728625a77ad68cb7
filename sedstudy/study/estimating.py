"""Estimates what a study will cost, by timing a little of its baseline on this machine."""

import contextlib
import math
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch

from sedstudy.execution.resources import Share
from sedstudy.progress import Progress
from sedstudy.scoring.scorer import Scorer
from sedstudy.search.confirming import seeds_each
from sedstudy.search.racing import DEFAULT_RUNS
from sedstudy.stats.levels import looks
from sedstudy.store.run_folder import RunFolder
from sedstudy.study.planning import Plan
from sedstudy.training.built_in import BuiltInTrainer
from sedstudy.training.hardware import keep_freed_pages
from sedstudy.training.trial import make_trainer

TIMED_SECONDS = 2
SHARE_LEFT_BY_PRUNING = 0.75
START_AND_REPORT_SECONDS = 25
HANDOVER_SECONDS = 0.4
"""What a worker loses on each run by reporting to the launch and taking the next."""


@dataclass(frozen=True)
class RunCost:
    """The baseline's seconds for each part of a run."""

    setup: float
    epoch: float
    steps: int
    """In an epoch."""
    scoring: float
    """Once on validation."""
    resampling: float = 0


@dataclass(frozen=True)
class Estimate:
    """A study's cost. How much confirmation and ablation it needs is known only as it runs."""

    run_seconds: float
    runs: tuple[int, int]
    """The fewest and the most."""
    seconds: tuple[float, float]
    """Of wall time."""
    device_hours: tuple[float, float]
    device: str
    """`GPU` or `CPU`."""


def time_run(plan: Plan, share: Share, progress: Progress) -> RunCost:
    """Trains a few steps of the built-in trainer, or an epoch of another, and scores once."""
    settings = plan.space.baseline.settings
    data = plan.trial_data(progress, baseline_only=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(max(math.floor(share.cpus), 1))
    keep_freed_pages()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as ending:
        ending.callback(torch.set_num_threads, threads)
        make_trainer(settings, data, RunFolder(Path(scratch)))
        start = time.perf_counter()
        trainer = make_trainer(settings, data, RunFolder(Path(scratch)))
        ending.callback(trainer.close)
        setup = time.perf_counter() - start
        steps = 1
        if isinstance(trainer, BuiltInTrainer):
            steps = trainer.batches.steps
            epoch = steps * _step_seconds(trainer)
        else:
            start = time.perf_counter()
            trainer.train_epoch(1)
            epoch = time.perf_counter() - start

        start = time.perf_counter()
        raw = trainer.score(data.dataset.parts["validation"])
        forward = time.perf_counter() - start
        if isinstance(raw, dict):
            return RunCost(setup, epoch, steps, forward)
        frames = raw.scores.frames
        scorer = Scorer(
            data.dataset, "validation", settings, frames, trainer.frame_seconds, data.objectives
        )
        # The first scoring loads compiled code, which a worker does only once.
        scorer.unprocessed(raw)
        start = time.perf_counter()
        scored = scorer.choosing(raw)
        scoring = forward + time.perf_counter() - start
        start = time.perf_counter()
        scorer.resamples(scored)
        return RunCost(setup, epoch, steps, scoring, time.perf_counter() - start)


def _step_seconds(trainer: BuiltInTrainer) -> float:
    trainer.batches.steps = 2
    trainer.train_epoch(1)
    start = time.perf_counter()
    steps = 0
    while time.perf_counter() - start < TIMED_SECONDS:
        trainer.train_epoch(1)
        steps += trainer.batches.steps
    return (time.perf_counter() - start) / steps


def estimate(plan: Plan, share: Share, progress: Progress) -> Estimate:
    """Takes every run to cost what the baseline does."""
    spec = plan.spec
    cost = time_run(plan, share, progress)
    training = cost.epoch * plan.space.baseline.settings["train.epochs"]
    run = HANDOVER_SECONDS + cost.setup + training + cost.scoring + cost.resampling
    trial = run
    if spec.pruning:
        trial = SHARE_LEFT_BY_PRUNING * (run + len(spec.pruning.rungs) * cost.scoring)
    trials = plan.space.summary(spec).trials or math.inf
    if spec.budget.hours:
        trials = min(trials, math.ceil(spec.budget.hours * 3600 * share.parallel / trial))
    trials = 1 if trials == math.inf else int(trials)

    reruns = _reruns(plan, trials)
    worker_seconds = [trials * trial + runs * run for runs in reruns]
    limit = spec.budget.within or math.inf
    wall = [min(START_AND_REPORT_SECONDS + own / share.parallel, limit) for own in worker_seconds]
    hours = [own * share.parallel * (share.gpus or share.cpus) / 3600 for own in wall]
    runs = [trials + own for own in reruns]
    if spec.budget.within:
        fitting = max(int((limit - START_AND_REPORT_SECONDS) / run) * share.parallel, 1)
        runs = [min(own, fitting) for own in runs]
    return Estimate(
        run_seconds=run,
        runs=(runs[0], runs[1]),
        seconds=(wall[0], wall[1]),
        device_hours=(hours[0], hours[1]),
        device="GPU" if share.gpus else "CPU",
    )


def _reruns(plan: Plan, trials: int) -> tuple[int, int]:
    confirm = plan.spec.confirm
    if confirm is None or trials < 2:
        return 0, 0
    folds = plan.dataset.fold_count
    finalists = trials - 1 if confirm.top == "all" else min(confirm.top, trials - 1)
    finalists = len(confirm.trials or ()) or finalists
    fewest = most = (finalists + 1) * seeds_each(confirm, finalists + 1, folds)
    if confirm.is_sequential:
        fewest = finalists + 2 * looks(folds)[0]
        most = max(confirm.runs or DEFAULT_RUNS, fewest)
    return fewest, most + (plan.spec.ablate.runs if plan.spec.ablate else 0)
