"""The search phase: which trial is next, and what each result means for its trial."""

from collections import defaultdict
from collections.abc import Collection

from sedstudy.config.space import Point, Space
from sedstudy.config.space_file import Study
from sedstudy.metrics.events import Floats
from sedstudy.search.jobs import MACHINE_FAULTS, Job, Run
from sedstudy.search.journal import Journal, Trial, standing_trials
from sedstudy.search.pareto import costs_of
from sedstudy.search.pruning import rung_epochs, survives
from sedstudy.search.sampling import Proposer
from sedstudy.store.run_folder import Record
from sedstudy.store.study_folder import StudyFolder


def _deserves_repeat(trial: Trial, blameless: Collection[int]) -> bool:
    """Whether the next launch goes on from its checkpoint. Optuna cannot reopen a trial, so that takes a new number."""
    if trial.state != "failed" or trial.failure is None:
        return False
    return trial.failure["kind"] in MACHINE_FAULTS or trial.number in blameless


class Search:
    def __init__(
        self, folder: StudyFolder, space: Space, study: Study, blameless: Collection[int]
    ) -> None:
        """`blameless` trials failed in a launch where everything did."""
        self.folder, self.space, self.study = folder, space, study
        self.journal = Journal(folder.journal, study.objectives)
        self.trials = self.journal.trials
        self.proposer = Proposer(space, study.sampler, study.objectives, self.trials)
        self.rungs = study.pruning.rungs if study.pruning else []
        self._reached: dict[int, list[dict[str, float]]] = defaultdict(list)
        standing = standing_trials(self.trials)
        for trial in standing:
            rungs = {index: rung for index in range(len(self.rungs)) if (rung := trial.rung(index))}
            for index, rung in rungs.items():
                self._reached[index].append(rung["values"])
            if trial.state == "running" and not all(rung["went_on"] for rung in rungs.values()):
                self.journal.prune(trial)
        self._to_repeat = [trial for trial in standing if _deserves_repeat(trial, blameless)]
        self._repeats = len(self.trials) - len(standing)
        self._exhausted = False

    def remove_spent_checkpoints(self, blameless: Collection[int]) -> None:
        for trial in self.trials:
            if trial.state != "running" and not _deserves_repeat(trial, blameless):
                self.folder.trial(trial.number).close()

    @property
    def baseline(self) -> Trial:
        return next(trial for trial in reversed(self.trials) if trial.is_baseline)

    def unfinished(self) -> list[Run]:
        return [Run(trial.number) for trial in self.trials if trial.state == "running"]

    def start_trial(self, hours_spent: float) -> Run | None:
        """None if the budget or the space is used up."""
        if not self.trials:
            return self._add(self.space.baseline, {}, baseline=True)
        if self._to_repeat:
            earlier = self._to_repeat.pop(0)
            self._repeats += 1
            point = self.proposer.point_of(earlier)
            return self._add(
                point, {}, baseline=earlier.is_baseline, repeats=earlier.number, **earlier.rungs
            )
        budget, unlimited = self.study.budget, float("inf")
        if len(self.trials) - self._repeats >= (budget.trials or unlimited) or hours_spent >= (
            budget.hours or unlimited
        ):
            return None
        proposal = None if self._exhausted else self.proposer.propose()
        self._exhausted = proposal is None
        return self._add(*proposal, baseline=False) if proposal else None

    def _add(self, point: Point, notes: dict[str, object], **attributes: object) -> Run:
        attributes |= {
            "chosen": point.chosen,
            "parameters": point.acting,
            "epochs": point.settings["train.epochs"],
        }
        return Run(self.journal.add(self.proposer.template(point, notes), attributes).number)

    def job(self, run: Run) -> Job:
        trial = self.trials[run.trial]
        if run.seed is None and trial.failure:
            self.journal.record(trial, "failure", None)
        if run.seed is None and "repeats" in trial.attributes:
            self.folder.trial(run.trial).take_checkpoints(
                self.folder.trial(trial.attributes["repeats"])
            )
        settings = self.proposer.point_of(trial).settings | (
            {} if run.seed is None else {"train.seed": run.seed}
        )
        rungs = rung_epochs(self.rungs if run.seed is None else [], settings["train.epochs"])
        return Job(run, settings, self.folder.run(*run).claim(settings), rungs)

    def passes_rung(self, job: Job, record: Record) -> bool:
        """A result that is repeated after a restart gets the answer that it got before."""
        trial = self.trials[job.run.trial]
        for index, epoch in job.rungs.items():
            if epoch == record["epoch"] and trial.rung(index) is None and self.study.pruning:
                values = {name: record["metrics"][name] for name in self.study.objectives}
                costs = costs_of([values, *self._reached[index]], self.study.objectives)
                complete = self._complete_costs(index)
                went_on = trial.is_baseline or survives(
                    self.study.pruning, costs[0], costs[1:], *complete
                )
                self.journal.record(
                    trial, f"rung_{index}", {"epoch": epoch, "values": values, "went_on": went_on}
                )
                self._reached[index].append(values)
                if not went_on:
                    self.journal.prune(trial)
        return trial.state == "running"

    def _complete_costs(self, rung_index: int) -> tuple[Floats, Floats]:
        """The complete trials' costs at that rung, and at their end."""
        pairs = [
            (rung["values"], trial.metrics)
            for trial in self.trials
            if (rung := trial.rung(rung_index)) and trial.state == "complete"
        ]
        objectives = self.study.objectives
        return costs_of([early for early, _ in pairs], objectives), costs_of(
            [late for _, late in pairs], objectives
        )
