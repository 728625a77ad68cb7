"""What each of an ablated trial's changes does, and the simplest configuration that is as good."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sedstudy.analysis.naming import describe_choices
from sedstudy.analysis.study import Study
from sedstudy.errors import InputError
from sedstudy.search.pareto import Objectives
from sedstudy.stats.contrasts import Fitted
from sedstudy.stats.intervals import BETTER, TAIL, Interval, Reading, RunScores, interval_of
from sedstudy.stats.levels import fixed_tail
from sedstudy.store.ledger import AblationPlan


@dataclass(frozen=True)
class Ablated:
    """An ablation's results. They are empty if it has none, and `problem` then says why."""

    plan: AblationPlan
    effects: list[dict[str, Interval]] = field(default_factory=list)
    """For each change, by objective. An effect is a mean over having and lacking the others."""
    kept: list[bool] = field(default_factory=list)
    """For each change, whether the simplest configuration has it."""
    rest: dict[str, Interval] = field(default_factory=dict)
    """By objective, the effect of all other changes together, if there are any."""
    problem: str = ""

    @property
    def names(self) -> list[str]:
        """Each change in words."""
        return [describe_choices(change.choices) for change in self.plan.changes]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row per change and objective."""
        shown = ("difference", "low", "high", "verdict", "seeds_low", "seeds_high")
        rows = []
        for name, effects in zip(self.names, self.effects, strict=False):
            for objective, interval in effects.items():
                place = {"trial": self.plan.trial, "change": name, "objective": objective}
                rows.append(place | {key: getattr(interval, key) for key in shown})
        return rows

    @property
    def simplest(self) -> dict[str, Any]:
        """The options in which the simplest configuration differs from the baseline."""
        options: dict[str, Any] = {}
        for change, is_kept in zip(self.plan.changes, self.kept, strict=False):
            if is_kept:
                options |= change.choices
        return options

    def to_json(self) -> dict[str, Any]:
        """Puts it as `ablate --json` prints it."""
        return {
            "trial": self.plan.trial,
            "runs": len(self.plan.design),
            "effects": self.rows,
            "simplest": self.simplest if self.effects else None,
            "problem": self.problem or None,
        }


def trial_to_ablate(study: Study, asked: int | None) -> int:
    """Checks the trial that was asked for, or picks the most promising one.

    Raises:
        InputError: If there is no such trial, it is the baseline, or the study is unfinished.
    """
    is_searching = any(trial.state == "running" for trial in study.records)
    if is_searching or (study.manifest.confirm and not study.is_confirmed):
        raise InputError(f"{study.folder.path} is unfinished. Launch it again to finish it first.")
    if asked is None:
        plan = study.ledger.confirmation
        promising = [study.recommended, *(plan.compared if plan else study.front_numbers)]
        asked = next((one for one in promising if one not in (None, study.baseline_number)), None)
    if asked is None or not 0 <= asked < len(study.records) or study.records[asked].is_baseline:
        raise InputError("--trial should be one of the study's trials, and not the baseline.")
    return asked


def ablations_of(study: Study) -> list[Ablated]:
    """Analyses the latest ablation of each trial that has had one."""
    plans = study.ledger.ablations
    latest = {plan.trial: plan for plan in plans}
    results = []
    for plan in latest.values():
        complete = study.ledger.complete(plan.runs)
        if not plan.design:
            problem = f"{len(plan.changes)} changes need more runs. Raise ablate.runs."
            results.append(Ablated(plan, problem=problem))
        elif missing := len(plan.runs) - len(complete):
            problem = f"{missing} of its {len(plan.runs)} runs failed or have not run."
            results.append(Ablated(plan, problem=problem))
        else:
            earlier = sum(bool(other.design) for other in plans if other.trial == plan.trial) - 1
            runs = list(map(study.scores_of, complete))
            results.append(analyse(plan, runs, study.objectives, earlier))
    return results


def analyse(
    plan: AblationPlan, runs: Sequence[RunScores], objectives: Objectives, earlier_looks: int = 0
) -> Ablated:
    """Estimates each change's effect from all of the design's runs."""
    count = len(plan.changes)
    design = np.column_stack([np.ones(len(runs)), plan.design])
    solver = np.linalg.pinv(design)[1:]
    seeds_tail = fixed_tail(count * len(objectives), earlier_looks)
    # The search chose these changes on the same recordings.
    recordings_tail = fixed_tail(max(count, plan.search_trials - 1) * len(objectives))

    def effect_of(
        changes: Sequence[int], seeds_tail: float = TAIL, recordings_tail: float = TAIL
    ) -> dict[str, Interval]:
        reading = Reading(Fitted(solver[changes].sum(0), design), seeds_tail)
        return {name: interval_of(runs, name, [reading], recordings_tail) for name in objectives}

    effects = [effect_of([change], seeds_tail, recordings_tail) for change in range(count)]
    dropped = [change for change in range(count) if not _helps(effects[change])]
    dropped.sort(key=lambda change: _gain(effects[change], objectives))
    # Small gains can add up, so changes go back in while the rest seem to help. Keeping one too
    # many does no harm, so a plain 95% interval decides that.
    while dropped and _helps(effect_of(dropped)):
        dropped.pop()
    kept = [change not in dropped for change in range(count)]
    return Ablated(plan, effects, kept, effect_of(dropped) if dropped else {})


def _helps(effects: dict[str, Interval]) -> bool:
    return any(interval.verdict == BETTER for interval in effects.values())


def _gain(effects: dict[str, Interval], objectives: Objectives) -> float:
    signs = {"maximize": 1, "minimize": -1}
    return sum(signs[objectives[name]] * interval.difference for name, interval in effects.items())
