"""Runs the coordinator's jobs through Ray Tune. Each launch makes a new Tuner, and keeps none."""

import dataclasses
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from sedstudy.errors import Interrupted, Unfinished, count
from sedstudy.execution.cluster import environment, live_nodes
from sedstudy.execution.monitoring import Monitor
from sedstudy.execution.resources import Share
from sedstudy.execution.worker import Work, Worker
from sedstudy.search.coordinator import Coordinator
from sedstudy.search.jobs import Job
from sedstudy.store.runs import Failure, RunName

SECONDS_BETWEEN_LOOKS = 20
SECONDS_FOR_A_WORKER_TO_START = 60


def run_jobs(
    coordinator: Coordinator, work: Work, share: Share, can_grow: bool, scratch: Path
) -> None:
    """Runs jobs until the coordinator has none left.

    Raises:
        Unfinished: If a signal, the storage or too many failures stopped it early.
    """
    link = _Link(coordinator, share, can_grow)
    trainable = tune.with_resources(
        tune.with_parameters(Worker, work=work, share=share), {"cpu": share.cpus, "gpu": share.gpus}
    )
    tuner = tune.Tuner(
        trainable,
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(link),
            scheduler=_Scheduler(link),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=str(scratch),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            stop=_Stopper(link),
            callbacks=[_Watcher(link)],
            verbose=0,
        ),
    )
    # Otherwise Tune starts workers one by one, and shows an autoscaler one waiting trial.
    all_at_once = environment({"TUNE_MAX_PENDING_TRIALS_PG": str(share.parallel)})
    with _stopping_on_signals(link), all_at_once:
        tuner.fit()
    for job in link.jobs.values():
        link.monitor.on_end(job.run)
    if link.error:
        raise link.error
    if coordinator.running or coordinator.next_run():
        raise Unfinished("Ray Tune ended before the study did.")


class _Link:
    """The state that Tune's hooks share."""

    def __init__(self, coordinator: Coordinator, share: Share, can_grow: bool) -> None:
        self.can_grow = can_grow
        self.coordinator = coordinator
        self.share = share
        self.monitor = Monitor(coordinator)
        self.jobs: dict[str, Job] = {}
        self.error: BaseException | None = None
        self.is_over = False
        self.parallel = share.parallel
        self.retired: dict[str, tuple[str, RunName]] = {}
        """For each of Tune's trials that only blocks a faulty card: the card, and its run."""

    def on_card_failure(self, trial_id: str, card: str, failure: Failure) -> None:
        """Retires a worker's place on its card, unless the run has failed so on another card too.

        Raises:
            Unfinished: If no place is left.
        """
        job = self.jobs.pop(trial_id)
        self.monitor.on_end(job.run)
        earlier = [
            key for key, (other, run) in self.retired.items() if run == job.run and other != card
        ]
        if earlier:
            self.coordinator.on_failure(job, dataclasses.replace(failure, kind="crashed"))
            for key in earlier:
                del self.retired[key]
        else:
            self.coordinator.on_failure(job, failure)
            self.retired[trial_id] = (card, job.run)
            self.coordinator.progress.note(
                f"Retired {card} for this launch ({failure.message}). "
                f"{str(job.run).capitalize()} goes on elsewhere."
            )
        if not self.can_grow:
            places = sum(map(self.share.fits_on, live_nodes())) - len(self.retired)
            self.parallel = min(self.share.parallel, places)
        if self.parallel < 1:
            raise Unfinished(f"Every card has failed. The last was {card}:\n{failure.text}")

    def __reduce__(self) -> tuple[Any, ...]:
        # Tune pickles its hooks for a restore that never happens.
        return dict, ()

    def __deepcopy__(self, memo: Any) -> "_Link":
        return self

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Keeps a hook's error to raise after the run, since Tune would bury it in its own."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link

    def suggest(self, trial_id: str) -> Any:
        link = self.link
        with link.guarded():
            has_room = len(link.jobs) < link.parallel
            if has_room and not link.error and (job := link.coordinator.next_job()):
                link.jobs[trial_id] = job
                return {"job": job}
        # A running job may still lead to others: its own retry, or the confirmation.
        link.is_over = bool(link.error) or not link.jobs
        return Searcher.FINISHED if link.is_over else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Scheduler(FIFOScheduler):
    _supports_buffered_results = False

    def __init__(self, link: _Link) -> None:
        super().__init__()
        self.link = link
        self.waiting_since: dict[Any, float] = {}

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        """Picks the trial that gets a free worker, which is the newest that waits.

        The others have workers that are starting. Tune would end such a worker on giving its trial
        to another, so with short runs it would never get to work.
        """
        now = time.monotonic()
        self.waiting_since = {
            trial: self.waiting_since.get(trial, now)
            for trial in tune_controller.get_live_trials()
            if trial.status == "PENDING"
        }
        waiting = sorted(self.waiting_since, key=self.waiting_since.__getitem__)
        if not waiting:
            return None
        is_overdue = now - self.waiting_since[waiting[0]] > SECONDS_FOR_A_WORKER_TO_START
        return waiting[0] if is_overdue else waiting[-1]

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        link = self.link
        outcome = result["outcome"]
        if "card" in result and trial.trial_id in link.jobs:
            with link.guarded():
                link.on_card_failure(trial.trial_id, result["card"], outcome)
        if trial.trial_id not in link.jobs:
            blocks_a_card = trial.trial_id in link.retired and not link.is_over
            return self.CONTINUE if blocks_a_card else self.STOP
        job = link.jobs[trial.trial_id]
        with link.guarded():
            if isinstance(outcome, Failure):
                link.coordinator.on_failure(job, outcome)
            else:
                link.monitor.on_epoch(job.run, outcome)
                if link.coordinator.on_epoch(job, outcome):
                    return self.CONTINUE
            link.monitor.on_end(job.run)
        del link.jobs[trial.trial_id]
        return self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        link = self.link
        job = link.jobs.pop(trial.trial_id, None)
        if job is None or link.error:
            return
        message = (
            "Its worker died again and again. The usual causes are a faulty GPU, and too little "
            "memory for resources.parallel."
        )
        with link.guarded():
            link.monitor.on_end(job.run)
            failure = Failure("worker_died", message, str(trial.get_error() or ""))
            link.coordinator.on_failure(job, failure)


class _Stopper(tune.Stopper):
    def __init__(self, link: _Link) -> None:
        self.link = link

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.link.error is not None


class _Watcher(tune.Callback):
    """Keeps the gauges fresh, and says what the launch is waiting for."""

    def __init__(self, link: _Link) -> None:
        self.link = link
        self.last_look = time.monotonic()
        self.were_pending: set[str] = set()

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        link = self.link
        link.monitor.publish()
        if time.monotonic() - self.last_look < SECONDS_BETWEEN_LOOKS:
            return
        self.last_look = time.monotonic()
        pending = {trial.trial_id for trial in trials if trial.status == "PENDING"}
        if waiting := pending & self.were_pending:
            places = sum(map(link.share.fits_on, live_nodes()))
            link.coordinator.progress.note(
                f"Waiting for a worker to start, or for {link.share.cpus:g} CPU and "
                f"{link.share.gpus:g} GPU to come free, for {count(len(waiting), 'run')}. "
                f"The nodes that are up could hold {places} if nothing else used them."
            )
        self.were_pending = pending


@contextmanager
def _stopping_on_signals(link: _Link) -> Iterator[None]:
    def stop(number: int, frame: Any) -> None:
        if isinstance(link.error, Interrupted) and number == signal.SIGINT:
            raise KeyboardInterrupt
        link.error = Interrupted(
            f"Stopped by {signal.Signals(number).name}. Every finished epoch is kept."
        )

    before = {}
    if threading.current_thread() is threading.main_thread():
        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
