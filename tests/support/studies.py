"""Small studies for tests."""

import json
from unittest import mock

from sedstudy import api
from sedstudy.api import launching
from sedstudy.api.planning import make_plan, read_study
from sedstudy.metrics.names import METRICS
from sedstudy.progress import Progress
from sedstudy.search.jobs import Failure
from sedstudy.store.run_folder import HISTORY, RESULT, RunFolder
from sedstudy.training.trial import Diverged, run_trial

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


def plan_for(space, data, overrides=()):
    return make_plan(*read_study(space, overrides), data, Quiet())


def train(settings, data, folder):
    return list(run_trial(settings, data, RunFolder(folder).claim(settings)))


def drive(coordinator, run, parallel=2, stop_after=None):
    """Stands in for Ray: takes an epoch from each running job in turn. `run(job)` yields records or a Failure."""
    coordinator.begin(
        {
            "started": "now",
            "parallel": parallel,
            "cpus": 1,
            "gpus": 0,
            "versions": {},
            "plugins": {},
        }
    )
    running, epochs = [], 0
    while epochs != stop_after:
        while len(running) < parallel and (job := coordinator.next_job()):
            running.append((job, run(job)))
        if not running:
            coordinator.end()
            return
        job, records = running.pop(0)
        epochs += 1
        outcome = next(records)
        if isinstance(outcome, Failure):
            coordinator.on_failure(job, outcome)
        elif coordinator.on_epoch(job, outcome):
            running.append((job, records))


def launch_here(space, data, out, overrides=(), report=True):
    """`launch` with real training, and `drive` in place of Ray."""

    def run_without_ray(coordinator, plan, trial_data, address, progress):
        def run(job):
            try:
                yield from run_trial(job.settings, trial_data, job.writer, list(job.rungs.values()))
            except Exception as error:
                yield Failure("diverged" if isinstance(error, Diverged) else "crashed", str(error))

        drive(coordinator, run)

    return _launch_with(run_without_ray, space, data, out, overrides, report)


def launch_scripted(space, data, out, score, overrides=(), report=False):
    """`launch`, one trial at a time and 10 s an epoch. `score(job, epoch)` is both PSDS, a pair, or a Failure."""

    def run(job):
        history = [
            record
            for path in job.writer.folder.checkpoints()
            for record in json.loads(path.read_text())
        ]
        job.writer.write_json(HISTORY, history)
        yield from history[:]
        for epoch in range(len(history) + 1, job.settings["train.epochs"] + 1):
            if isinstance(outcome := score(job, epoch), Failure):
                yield outcome
            first, second = outcome if isinstance(outcome, tuple) else (outcome, outcome)
            metrics = dict.fromkeys(METRICS, first) | {"psds2": second}
            history.append(
                {"epoch": epoch, "losses": {}, "seconds": {"train": 10.0}, "metrics": metrics}
            )
            for name in (HISTORY, "checkpoint-000001.pt"):
                job.writer.write_json(name, history)
            if epoch == job.settings["train.epochs"]:
                job.writer.write_json(RESULT, {"metrics": metrics})
            yield history[-1]

    return _launch_with(
        lambda coordinator, *_: drive(coordinator, run, 1), space, data, out, overrides, report
    )


def _launch_with(runner, space, data, out, overrides, report):
    with (
        mock.patch.object(launching, "_run", runner),
        mock.patch.object(launching, "report", launching.report if report else mock.Mock()),
    ):
        return api.launch(space, data, out, overrides, progress=Quiet())
