"""All that a study has decided and run so far, in memory. It knows nothing of files."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sedstudy.store.runs import RACE_SEED, SEED_BLOCK, RunName, RunRecord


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
    preparing_seconds: float = 0.0
    """Before `seconds` began: for the checks, the features and starting Ray."""
    precision: str = ""
    """What `train.precision: auto` stood for."""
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
    """The baseline's. `seeds_of` gives any trial's."""
    search_trials: int
    """How many trials the search had when the finalists were chosen."""
    complete_trials: int = 0
    """How many of those were complete."""
    method: Literal["shared_seeds", "own_seeds", "sequential"] = "shared_seeds"
    folds: int = 1
    earlier_looks: int = 0
    """How many other plans have shown their results. Each was a chance for a false winner."""
    racers: list[int] = field(default_factory=list)
    """The finalists that get one run to choose the leaders by."""
    seed_counts: dict[int, int] = field(default_factory=dict)
    """If sequential, the leaders, each with how many of `seeds` it gets."""
    all_leaders: list[int] = field(default_factory=list)
    """Every trial that has been a leader in this study, in order."""
    earlier_winners: dict[int, int] = field(default_factory=dict)
    """Leaders that won before the search was extended, with their seeds. They stay compared."""
    are_named: bool = False
    """Whether the user chose the finalists."""
    concluded: bool = True
    """False while the results of its runs may still ask for more."""
    outdated: bool = False
    """Whether the study's objectives have changed since."""

    @property
    def compared(self) -> list[int]:
        """The trials that are compared with the baseline."""
        return list(self.seed_counts) if self.method == "sequential" else self.finalists

    def seeds_of(self, trial: int) -> list[int]:
        """The seeds of the baseline or a compared trial. Equal places have equal folds."""
        if self.method == "own_seeds":
            return [seed + SEED_BLOCK * trial for seed in self.seeds]
        return self.seeds[: self.seed_counts.get(trial)]

    @property
    def race_runs(self) -> list[RunName]:
        """The runs of the race. They choose the leaders, so they are no evidence for them."""
        seed = self.seeds[0] - 1 + RACE_SEED
        return [RunName(trial, seed, "race") for trial in self.racers]

    @property
    def runs(self) -> list[RunName]:
        """Every run that it asks for."""
        return [*self.race_runs, *self.evidence_runs]

    @property
    def evidence_runs(self) -> list[RunName]:
        """The runs that the comparisons rest on, seed by seed."""
        by_trial = [
            [RunName(trial, seed, "confirmation") for seed in self.seeds_of(trial)]
            for trial in (self.baseline, *self.compared)
        ]
        by_seed = itertools.chain.from_iterable(itertools.zip_longest(*by_trial))
        return list(filter(None, by_seed))


@dataclass(frozen=True)
class Change:
    """One way in which a trial differs from the baseline, with the options that hang on it."""

    values: dict[str, Any]
    """The trial's value of each option that differs."""
    removed: list[str]
    """The baseline's options that the trial lacks, since they belong to another type."""
    chosen: list[str]
    """Those of `values` that were set, and did not merely come with a type."""

    @property
    def choices(self) -> dict[str, Any]:
        """The change as a space file would write it."""
        return {name: self.values[name] for name in self.chosen if name in self.values}


@dataclass(frozen=True)
class AblationPlan:
    """Runs that mix a trial's changes with the baseline, each run on a seed of its own."""

    trial: int
    changes: list[Change]
    design: list[list[bool]]
    """For each run, whether it has each change."""
    seeds: list[int]
    search_trials: int

    @property
    def runs(self) -> list[RunName]:
        """A run for each row of the design."""
        return [RunName(self.trial, seed, "ablation") for seed in self.seeds]

    def settings(self, baseline: Mapping[str, Any], has: Sequence[bool]) -> dict[str, Any]:
        """The baseline's settings with the changes that `has` marks."""
        settings = dict(baseline)
        for change in itertools.compress(self.changes, has):
            for name in change.removed:
                del settings[name]
            settings |= change.values
        return dict(sorted(settings.items()))


@dataclass
class Ledger:
    """The records that the scheduler decides from, and that the analysis reads."""

    trials: list[RunRecord] = field(default_factory=list)
    """The search's runs, by trial number."""
    reruns: dict[RunName, RunRecord] = field(default_factory=dict)
    """All other runs."""
    confirmation: ConfirmationPlan | None = None
    launches: list[Launch] = field(default_factory=list)
    ablations: list[AblationPlan] = field(default_factory=list)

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

    def adopt(self, plan: ConfirmationPlan | AblationPlan) -> None:
        """Takes in a plan that a phase has decided on."""
        if isinstance(plan, ConfirmationPlan):
            self.confirmation = plan
        else:
            self.ablations.append(plan)

    def are_settled(self, names: Iterable[RunName]) -> bool:
        """Whether all these runs have ended for good."""
        return all(run and run.is_settled for run in map(self.get, names))

    def complete(self, names: Iterable[RunName]) -> list[RunRecord]:
        """Those of the runs that are complete."""
        return [run for run in map(self.get, names) if run and run.state == "complete"]

    @property
    def is_confirmed(self) -> bool:
        """Whether the search as it now stands has had all its confirmation runs."""
        plan = self.confirmation
        if plan is None or not self.confirmation_is_current:
            return False
        return plan.concluded and self.are_settled(plan.evidence_runs)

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
        if plan is None or plan.outdated:
            return False
        now = (len(self.trials), len(self.complete_trials))
        return (plan.search_trials, plan.complete_trials) == now
