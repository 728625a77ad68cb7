"""All that a study has decided and run so far, in memory. It knows nothing of files."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sedstudy.store.runs import RunName, RunRecord


@dataclass
class Launch:
    """One call of `launch` that had something to train."""

    started: str
    versions: dict[str, str] = field(default_factory=dict)
    plugins: dict[str, str] = field(default_factory=dict)
    """The digest of each plug-in file."""
    parallel: int = 1
    cpus: float = 0
    """For each run, as are `gpus`."""
    gpus: float = 0
    seconds: float = 0.0
    search_seconds: float = 0.0
    trials: int = 0
    """How many trials the study had when this was last written."""
    finished: bool = False
    """Whether nothing was left to run at its end."""


@dataclass(frozen=True)
class ConfirmationPlan:
    """Which trials are trained again, and on which seeds."""

    baseline: int
    finalists: list[int]
    seeds: list[int]
    search_trials: int
    """How many trials the search had when the finalists were chosen."""
    complete_trials: int = 0
    """How many of those were complete."""

    @property
    def runs(self) -> list[RunName]:
        """Every run that it asks for, seed by seed."""
        return [
            RunName(trial, seed, "confirmation")
            for seed in self.seeds
            for trial in (self.baseline, *self.finalists)
        ]


@dataclass
class Ledger:
    """The records that the scheduler decides from, and that the analysis reads."""

    trials: list[RunRecord] = field(default_factory=list)
    """The search's runs, by trial number."""
    reruns: dict[RunName, RunRecord] = field(default_factory=dict)
    """All other runs."""
    confirmation: ConfirmationPlan | None = None
    launches: list[Launch] = field(default_factory=list)

    def __iter__(self) -> Iterator[RunRecord]:
        yield from self.trials
        yield from self.reruns.values()

    def __getitem__(self, name: RunName) -> RunRecord:
        return self.trials[name.trial] if name.purpose == "search" else self.reruns[name]

    def get(self, name: RunName) -> RunRecord | None:
        """The run of that name, or None if it has never started."""
        if name.purpose != "search":
            return self.reruns.get(name)
        return self.trials[name.trial] if name.trial < len(self.trials) else None

    def add(self, run: RunRecord) -> None:
        """Takes in a run that is new, and does nothing for one that it has."""
        if run.purpose != "search":
            self.reruns[run.name] = run
        elif run.trial == len(self.trials):
            self.trials.append(run)

    @property
    def distinct_trials(self) -> list[RunRecord]:
        """The trials that count towards the budget: one for each configuration."""
        return [trial for trial in self.trials if not trial.superseded]

    @property
    def complete_trials(self) -> list[RunRecord]:
        """The trials that ran to their last epoch."""
        return [trial for trial in self.trials if trial.state == "complete"]

    @property
    def baseline(self) -> RunRecord:
        """The trial that the others are compared with."""
        return next(trial for trial in self.trials if trial.is_baseline and not trial.superseded)

    @property
    def confirmation_is_current(self) -> bool:
        """Whether the finalists were chosen from the search as it now stands."""
        plan = self.confirmation
        if plan is None:
            return False
        now = (len(self.trials), len(self.complete_trials))
        return (plan.search_trials, plan.complete_trials) == now
