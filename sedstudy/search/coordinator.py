"""Hands out jobs and answers each result with go on or stop. It knows nothing of Ray."""

import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from sedstudy.config.space import Space
from sedstudy.config.space_file import Study
from sedstudy.errors import Unfinished
from sedstudy.files import read_json, write_json
from sedstudy.progress import Progress
from sedstudy.search.confirming import choose_finalists, fresh_seeds, is_settled
from sedstudy.search.jobs import DIVERGED, Failure, Job, Run
from sedstudy.search.searching import Search
from sedstudy.store.run_folder import Record
from sedstudy.store.study_folder import StudyFolder

MAX_WORKER_DEATHS = 3
"""Of one run in a row, with no epoch finished in between."""
MAX_FAILURES_IN_A_ROW = 5
SECONDS_BETWEEN_CLOCK_WRITES = 20


class Coordinator:
    def __init__(
        self,
        folder: StudyFolder,
        space: Space,
        study: Study,
        progress: Progress,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.folder, self.study, self.progress, self.clock = folder, study, progress, clock
        self.launches: list[dict[str, Any]] = read_json(folder.launches, [])
        self.search = Search(folder, space, study, self._blameless())
        self.seeds = (
            fresh_seeds(space.baseline.settings["train.seed"], study.confirm)
            if study.confirm
            else []
        )
        self.running: dict[Run, Job] = {}
        self._waiting = deque(self.search.unfinished())
        self._queued = set(self._waiting)
        self._searching, self._anything_worked = True, False
        self._deaths: Counter[Run] = Counter()
        self._epochs: Counter[Run] = Counter()
        self._failures: list[tuple[Run, Failure]] = []
        self._launch: dict[str, Any] = {"seconds": 0.0, "search_seconds": 0.0, "blameless": []}
        self._started = self._clock_written = clock()
        self._hours_before = sum(launch["search_seconds"] for launch in self.launches) / 3600

    def _blameless(self) -> set[int]:
        return {number for launch in self.launches for number in launch["blameless"]}

    def begin(self, details: dict[str, Any]) -> None:
        """Starts this launch's clock. `details` are kept with it."""
        self._launch |= details
        self.launches.append(self._launch)
        self._started = self.clock()
        self.write_clock()

    def end(self) -> None:
        """Notes that nothing is left to run."""
        if not self._anything_worked:
            self._excuse_failures()
        self.search.remove_spent_checkpoints(self._blameless())
        for launch in self.launches[-1:]:
            launch["finished"] = True
        write_json(self.folder.launches, self.launches)

    def write_clock(self) -> None:
        self._clock_written = self.clock()
        self._launch["seconds"] = round(self._clock_written - self._started, 3)
        if self._searching:
            self._launch["search_seconds"] = self._launch["seconds"]
        write_json(self.folder.launches, self.launches)

    def has_work(self) -> bool:
        """Whether a job could start now. Raises once trial after trial has failed and none is left to say otherwise."""
        if len(self._failures) >= MAX_FAILURES_IN_A_ROW:
            if self.running:
                return False
            raise self._give_up()
        if not self._waiting and self._searching:
            self._refill()
        return bool(self._waiting)

    def next_job(self) -> Job | None:
        if not self.has_work():
            return None
        run = self._waiting.popleft()
        self.running[run] = self.search.job(run)
        return self.running[run]

    def _refill(self) -> None:
        if run := self.search.start_trial(
            self._hours_before + (self.clock() - self._started) / 3600
        ):
            self._waiting.append(run)
            return
        trials, baseline = self.search.trials, self.search.baseline.number
        # The baseline is always confirmed, so it can use the workers that wait for the search's last trials.
        confirmed = [baseline] if any(trial.state == "complete" for trial in trials) else []
        if not any(run.seed is None for run in self.running):
            if self._launch in self.launches:
                self.write_clock()
            self._searching = False
            if self.study.confirm and confirmed:
                finalists = choose_finalists(trials, self.study.objectives, self.study.confirm)
                stored = read_json(self.folder.confirmation_plan)
                # Finalists may have been tested and published, so a later release does not choose them again.
                if stored and (stored["search_trials"], len(stored["finalists"])) == (
                    len(trials),
                    len(finalists),
                ):
                    finalists = stored["finalists"]
                plan = {
                    "baseline": baseline,
                    "finalists": finalists,
                    "seeds": self.seeds,
                    "search_trials": len(trials),
                }
                write_json(self.folder.confirmation_plan, plan)
                confirmed += finalists
        for run in (Run(number, seed) for seed in self.seeds for number in confirmed):
            if run not in self._queued:
                self._queued.add(run)
                if is_settled(self.folder, run):
                    self.folder.run(*run).close()
                else:
                    self._waiting.append(run)

    def on_epoch(self, job: Job, record: Record) -> bool:
        """Whether the run goes on."""
        if record["epoch"] > self._epochs[job.run]:
            self._epochs[job.run], self._deaths[job.run] = record["epoch"], 0
        if self.clock() - self._clock_written > SECONDS_BETWEEN_CLOCK_WRITES:
            self.write_clock()
        complete = record["epoch"] == job.settings["train.epochs"]
        if not complete and (job.run.seed is not None or self.search.passes_rung(job, record)):
            return True
        if complete and job.run.seed is None:
            self.search.journal.complete(self.search.trials[job.run.trial], record["metrics"])
        self._failures.clear()
        self._anything_worked = True
        job.writer.folder.close()
        scores = ", ".join(
            f"{name} {record['metrics'][name]:.4f}" for name in self.study.objectives
        )
        self._finish(
            job, f"{'complete' if complete else 'pruned'} at epoch {record['epoch']}: {scores}"
        )
        return False

    def on_failure(self, job: Job, failure: Failure) -> None:
        if failure.kind == "storage":
            raise Unfinished(f"{failure.message} Nothing that was finished is lost.")
        self._deaths[job.run] += failure.kind == "worker_died"
        if failure.kind == "worker_died" and self._deaths[job.run] < MAX_WORKER_DEATHS:
            self.progress.note(
                f"The worker of {job.run} died. The run goes on from its last checkpoint."
            )
            del self.running[job.run]
            self._waiting.appendleft(job.run)
            return
        job.writer.folder.record_error(failure.text)
        if job.run.seed is None:
            self.search.journal.fail(
                self.search.trials[job.run.trial], failure.kind, failure.message
            )
        if failure.kind == DIVERGED:
            job.writer.folder.close()
        self._failures.append((job.run, failure))
        self._finish(job, f"failed: {failure.message}")

    def _finish(self, job: Job, outcome: str) -> None:
        del self.running[job.run]
        self.write_clock()
        self.progress.note(f"{str(job.run).capitalize()} {outcome}")

    def _excuse_failures(self) -> None:
        """Where everything fails, the cause is hardly each trial's own. A trial is excused only once."""
        crashed = [
            run.trial
            for run, failure in self._failures
            if run.seed is None and failure.kind != DIVERGED
        ]
        self._launch["blameless"] = [
            number for number in crashed if "repeats" not in self.search.trials[number].attributes
        ]

    def _give_up(self) -> Unfinished:
        self._excuse_failures()
        self.write_clock()
        run, failure = self._failures[-1]
        return Unfinished(
            f"{len(self._failures)} runs in a row failed, so the launch stopped. "
            f"The last was {run}:\n{failure.text.strip()}"
        )
