"""Carries out the scheduler's decisions, and writes down what the workers report.

It is the only writer of a study's records, and knows nothing of Ray.
"""

import time
from collections.abc import Callable

from sedstudy.errors import Unfinished
from sedstudy.progress import Progress
from sedstudy.scoring.stored_runs import StoredScores
from sedstudy.search.deadline import Deadline
from sedstudy.search.jobs import Job
from sedstudy.search.journal import Journal
from sedstudy.search.phase import MACHINE_FAULTS, Moment, deserves_retry
from sedstudy.search.scheduler import Scheduler
from sedstudy.store.ledger import ConfirmationPlan, Launch, Ledger
from sedstudy.store.outputs import Epoch
from sedstudy.store.run_folder import RunFolder
from sedstudy.store.runs import Attempt, Failure, RunName, RunRecord, State
from sedstudy.store.study_folder import StudyFolder

MAX_WORKER_DEATHS = 3
"""Of one run in a row, with no epoch finished in between."""
MAX_FAILURES_IN_A_ROW = 5
SECONDS_BETWEEN_CLOCK_WRITES = 20
OVERRUN_SECONDS = 5


class Coordinator:
    """Hands out jobs and answers each result with go on or stop. Hold the study's lock."""

    def __init__(
        self,
        folder: StudyFolder,
        ledger: Ledger,
        scheduler: Scheduler,
        launch: Launch,
        progress: Progress,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.folder = folder
        self.ledger = ledger
        self.scheduler = scheduler
        self.objectives = scheduler.spec.objectives
        self.launch = launch
        self.progress = progress
        self.clock = clock
        self.journal = Journal(folder, scheduler.search.space, self.objectives, ledger)
        self.find_earlier: Callable[[RunRecord], RunFolder | None] = lambda run: None
        """Finds a complete run of another study that is the same as a new one."""
        self.running: dict[RunName, RunRecord] = {}

        self._scores_of = StoredScores(folder)
        self._launch_number = len(ledger.launches)
        self._hours_before = sum(earlier.search_seconds for earlier in ledger.launches) / 3600
        self._started = self._clock_written = clock()
        self._searching = True
        self._search_is_closed = False
        self._anything_worked = False
        self._failures_in_a_row: list[RunRecord] = []

    def begin(self) -> None:
        """Records this launch and starts its clock. Call it again to leave out the start-up."""
        self.ledger.launches[self._launch_number :] = [self.launch]
        self.launch.preparing_seconds += round(self.clock() - self._started, 3)
        self._started = self.clock()
        self._write_clock()

    def end(self) -> None:
        """Records that nothing is left to run, and removes the checkpoints that nothing needs."""
        if not self._anything_worked:
            self._excuse_failures()
        for run in self.ledger:
            if run.state != "running" and not deserves_retry(run):
                self.folder.run(run.name).close()
        for launch in self.ledger.launches[-1:]:
            launch.finished = True
        self.folder.save_launches(self.ledger.launches)

    def next_run(self) -> RunRecord | None:
        """Writes down the scheduler's choices, and returns the run that could start now.

        Raises:
            Unfinished: If run after run has failed, and none is left to say otherwise.
        """
        if len(self._failures_in_a_row) >= MAX_FAILURES_IN_A_ROW:
            if self.running:
                return None
            raise self._give_up()
        while True:
            hours = self._hours_before + (self.clock() - self._started) / 3600
            deadline = self._deadline()
            moment = Moment(
                self.ledger,
                self._scores_of,
                self.running,
                self._launch_number,
                hours,
                deadline.share_used,
                deadline.runs_left(self.ledger, len(self.running)),
                deadline.fits,
                self._search_is_closed,
            )
            decision = self.scheduler.decide(moment)
            is_trial = isinstance(decision, RunRecord) and decision.purpose == "search"
            self._searching = is_trial or moment.is_searching
            if decision is None:
                return None
            if isinstance(decision, RunRecord):
                return decision if deadline.has_time_for(decision, self.ledger) else None
            self.ledger.adopt(decision)
            if isinstance(decision, ConfirmationPlan):
                self._search_is_closed = True
                self.folder.save_confirmation(decision)
            else:
                self.folder.save_ablations(self.ledger.ablations)

    def _deadline(self) -> Deadline:
        earlier = self.ledger.launches[: self._launch_number]
        spent = sum(launch.preparing_seconds + launch.seconds for launch in earlier)
        spent += self.launch.preparing_seconds + self.clock() - self._started
        return Deadline(self.scheduler.spec.budget.within, spent, self.launch.parallel)

    def next_job(self) -> Job | None:
        """Starts an attempt at the next run, if there is one that could start now."""
        run = self.next_run()
        if run is None:
            return None
        folder = self.folder.run(run.name)
        if not run.attempts:
            # Whatever lies there is no run of this study's, and must not pass for this one.
            folder.set_aside()
            if earlier := self.find_earlier(run):
                # The worker finds it complete, and only repeats its scores.
                folder.copy_outputs_from(earlier)
                run.inherited_epochs = run.epochs
                self.progress.note(f"{str(run.name).capitalize()} is taken from {earlier.path}.")
        epochs = run.attempts[-1].epochs if run.attempts else 0
        run.attempts.append(Attempt(self._launch_number, epochs))
        run.state = "running"
        run.plugins = self.launch.plugins
        self.ledger.add(run)
        self._save(run)
        self.running[run.name] = run
        rungs = self.scheduler.search.rungs_of(run)
        return Job(run.name, run.settings, folder.claim(run.settings), rungs)

    def on_epoch(self, job: Job, epoch: Epoch) -> bool:
        """Takes in a finished epoch, and returns whether the run goes on.

        Raises:
            Unfinished: If the study's time is up.
        """
        run = self.running[job.run]
        if epoch.epoch > run.attempts[-1].epochs:
            run.seconds += sum(epoch.seconds.values())
        if epoch.epoch < run.epochs and self._deadline().seconds_left < -OVERRUN_SECONDS:
            self._write_clock()
            raise Unfinished("The time is up. Launch again with a longer --within to go on.")
        run.attempts[-1].epochs = max(run.attempts[-1].epochs, epoch.epoch)
        if self.clock() - self._clock_written > SECONDS_BETWEEN_CLOCK_WRITES:
            self._write_clock()
        if epoch.metrics is None:
            return True
        state: State = "complete"
        if epoch.epoch == run.epochs:
            run.metrics = epoch.metrics
        elif self._passes_rung(job, run, epoch.epoch, epoch.metrics):
            return True
        else:
            state = "pruned"
        self._failures_in_a_row.clear()
        self._anything_worked = True
        scores = ", ".join(f"{name} {epoch.metrics[name]:.4f}" for name in self.objectives)
        self._finish(run, state, f"{state} at epoch {epoch.epoch}: {scores}")
        return False

    def _passes_rung(self, job: Job, run: RunRecord, epoch: int, metrics: dict[str, float]) -> bool:
        for index, rung_epoch in job.rungs.items():
            # A resumed run repeats its scored epochs, and is not judged at them again.
            if rung_epoch == epoch and index not in run.rungs:
                run.rungs[index] = self.scheduler.search.judge(self.ledger, run, index, metrics)
                if not run.rungs[index].went_on:
                    return False
                self.folder.save_run(run)
        return True

    def on_failure(self, job: Job, failure: Failure) -> None:
        """Takes in the end of an attempt that failed.

        Raises:
            Unfinished: If the storage failed, which would fail every other run too.
        """
        if failure.kind == "storage":
            raise Unfinished(f"{failure.message} Nothing that was finished is lost.")
        run = self.running[job.run]
        run.attempts[-1].failure = failure
        if failure.kind == "device":
            # It goes on elsewhere, and its card is the caller's matter.
            del self.running[job.run]
            return
        if failure.kind == "worker_died" and self._deaths_in_a_row(run) < MAX_WORKER_DEATHS:
            self.progress.note(
                f"The worker of {job.run} died. The run goes on from its last checkpoint."
            )
            del self.running[job.run]
            return
        if not self._is_known_to_be_too_much(run, failure):
            self._failures_in_a_row.append(run)
        self._finish(run, "failed", f"failed: {failure.message}")

    def _is_known_to_be_too_much(self, run: RunRecord, failure: Failure) -> bool:
        """Every launch begins by trying such runs again, and five must not bar it from the rest."""
        earlier = [one.failure for one in run.attempts if one.launch < self._launch_number]
        has_failed_so = any(one and one.kind == failure.kind for one in earlier)
        others_work = bool(self.ledger.complete_trials)
        return failure.kind in MACHINE_FAULTS and has_failed_so and others_work

    def _deaths_in_a_row(self, run: RunRecord) -> int:
        latest = run.attempts[-1]
        return sum(
            (attempt.launch, attempt.epochs) == (latest.launch, latest.epochs)
            for attempt in run.attempts
        )

    def _finish(self, run: RunRecord, state: State, outcome: str) -> None:
        run.state = state
        run.ended = time.time()
        self._save(run)
        if run.is_settled:
            self.folder.run(run.name).close()
        del self.running[run.name]
        self._write_clock()
        self.progress.note(f"{str(run.name).capitalize()} {outcome}")

    def _save(self, run: RunRecord) -> None:
        self.folder.save_run(run)
        if run.purpose == "search":
            self.journal.mirror(run)

    def _write_clock(self) -> None:
        self._clock_written = self.clock()
        self.launch.seconds = round(self._clock_written - self._started, 3)
        if self._searching:
            self.launch.search_seconds = self.launch.seconds
        self.launch.trials = len(self.ledger.trials)
        self.folder.save_launches(self.ledger.launches)

    def _excuse_failures(self) -> None:
        """Where everything fails, the cause is hardly each run's own. A run is excused once."""
        for run in self._failures_in_a_row:
            if not run.is_settled and not any(attempt.excused for attempt in run.attempts):
                run.attempts[-1].excused = True
                self.folder.save_run(run)

    def _give_up(self) -> Unfinished:
        self._excuse_failures()
        self._write_clock()
        last = self._failures_in_a_row[-1]
        assert last.failure is not None
        return Unfinished(
            f"{len(self._failures_in_a_row)} runs in a row failed, so the launch stopped. "
            f"The last was {last.name}:\n{last.failure.text.strip()}"
        )
