"""Small studies for tests."""

import functools
import json
from unittest import mock

from sedstudy import api
from sedstudy.api import reading
from sedstudy.config.space_file import load_space_file
from sedstudy.metrics.names import METRICS
from sedstudy.metrics.resampling import Resamples
from sedstudy.progress import Progress
from sedstudy.store.outputs import Decoding, Epoch, RunResult
from sedstudy.store.run_folder import RunFolder
from sedstudy.store.runs import Failure
from sedstudy.study.checking import make_plan
from sedstudy.study.planning import space_of
from sedstudy.study.workplace import Workplace
from sedstudy.training.base import Diverged
from sedstudy.training.trial import run_trial

MANY_RECORDINGS = 10_000
TINY = {
    "features.sample_rate": 8000,
    "features.window": 512,
    "features.hop": 400,
    "features.mels": 16,
    "model.filters": [4, 8],
    "model.time_pools": [2],
    "model.rnn_size": 8,
    "model.rnn_layers": 1,
    "model.dropout": 0.1,
    "model.norm_momentum": 0.2,
    "train.clip_seconds": 4,
    "train.epochs": 2,
    "train.steps_per_epoch": 2,
    "train.batch_strong": 4,
    "train.batch_weak": 3,
    "train.batch_unlabeled": 2,
    "optimizer.lr": 0.02,
}


class Quiet(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def write_space(folder, parameters=None, **rest):
    path = folder / "space.yaml"
    path.write_text(json.dumps({"parameters": TINY | (parameters or {}), **rest}, indent=1))
    return path


def read_study(space, overrides=()):
    file = load_space_file(space, overrides)
    return file, space_of(file)


def plan_for(space, data, overrides=()):
    return make_plan(*read_study(space, overrides), data, Quiet())


def train(settings, data, folder):
    return list(run_trial(settings, data, RunFolder(folder).claim(settings)))


def drive(coordinator, run, parallel=2, stop_after=None):
    """Stands in for Ray: takes an epoch from each running job in turn.

    `run(job)` yields epochs or a Failure. Returns whether the study ran to its end.
    """
    coordinator.launch.parallel = parallel
    coordinator.begin()
    running, epochs = [], 0
    while epochs != stop_after:
        while len(running) < parallel and (job := coordinator.next_job()):
            running.append((job, run(job)))
        if not running:
            return True
        job, outcomes = running.pop(0)
        epochs += 1
        outcome = next(outcomes)
        if isinstance(outcome, Failure):
            coordinator.on_failure(job, outcome)
        elif coordinator.on_epoch(job, outcome):
            running.append((job, outcomes))
    return False


def run_without_ray(workplace, coordinator, trial_data, parallel=2):
    def run(job):
        try:
            yield from run_trial(job.settings, trial_data, job.writer, list(job.rungs.values()))
        except Exception as error:
            yield Failure("diverged" if isinstance(error, Diverged) else "crashed", str(error))

    drive(coordinator, run, parallel)


def launch_here(space, data, out, overrides=(), report=True, parallel=2, **more):
    """`launch` with real training, and `drive` in place of Ray."""
    runner = functools.partialmethod(run_without_ray, parallel=parallel)
    return _launch_with(runner, space, data, out, overrides, report, **more)


def made_up_result(metrics):
    return RunResult(
        sizes={},
        embedding_origin=None,
        annotators=None,
        parameters=0,
        steps_per_epoch=1,
        device="CPU",
        precision="fp32",
        metrics=metrics,
        without_post_processing={},
        per_class={},
        curves={},
        decoding=Decoding([], []),
    )


def launch_scripted(space, data, out, score, overrides=(), report=False):
    """`launch`, one trial at a time and 10 s an epoch.

    `score(job, epoch)` is both PSDS values, a pair of them, or a Failure.
    """

    def run(job):
        history = job.writer.folder.history()
        yield from history[:]
        for epoch in range(len(history) + 1, job.settings["train.epochs"] + 1):
            if isinstance(outcome := score(job, epoch), Failure):
                yield outcome
            first, second = outcome if isinstance(outcome, tuple) else (outcome, outcome)
            metrics = dict.fromkeys(METRICS, first) | {"psds2": second}
            history.append(Epoch(epoch, {}, {"train": 10.0}, metrics))
            job.writer.save_history(history)
            if epoch == job.settings["train.epochs"]:
                unmoved = {name: [0.0] * 3 for name in metrics}
                job.writer.save_resamples(Resamples(MANY_RECORDINGS, unmoved))
                job.writer.save_result(made_up_result(metrics))
            yield history[-1]

    def runner(workplace, coordinator, trial_data):
        drive(coordinator, run, 1)

    return _launch_with(runner, space, data, out, overrides, report)


def _launch_with(runner, space, data, out, overrides, report, **more):
    with (
        mock.patch.object(Workplace, "run_jobs", runner),
        mock.patch.object(reading, "report", reading.report if report else mock.Mock()),
    ):
        return api.launch(space, data, out, overrides, progress=Quiet(), **more)


def contents(folder):
    """Every file's bytes, but for the lock's."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    return {path: path.read_bytes() for path in files}
