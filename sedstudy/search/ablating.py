"""The ablation phase: runs that mix a trial's changes with the baseline, to tell them apart."""

import dataclasses
from collections.abc import Sequence

from sedstudy.config.axis import Axis
from sedstudy.config.space_file import Ablate
from sedstudy.search.judging import judge_on_validation, recommend
from sedstudy.search.pareto import Objectives
from sedstudy.search.phase import Decision, Moment
from sedstudy.stats.contrasts import two_level_design
from sedstudy.store.ledger import AblationPlan, Change, Ledger
from sedstudy.store.runs import ABLATION_SEEDS, SEED, SEED_BLOCK, RunRecord

FEWEST_RUNS = 8
"""With time for fewer, no ablation begins."""


def changes_between(baseline: RunRecord, trial: RunRecord, axes: Sequence[Axis]) -> list[Change]:
    """Lists how a trial differs from the baseline. An option goes with the one that it hangs on."""
    before = baseline.settings
    after = trial.settings
    names = [name for name in before | after if before.get(name, ...) != after.get(name, ...)]
    in_both = [name for name in names if name in before and name in after]
    conditions = {axis.name: axis.when for axis in axes}

    def root_of(name: str) -> str:
        parents = [parent for parent in conditions.get(name, ()) if parent in names]
        if name not in in_both:
            # It is an option of a type, such as `crowd.input` of `crowd.type`.
            parents = [f"{name.rpartition('.')[0]}.type", *parents]
        return root_of(parents[0]) if parents and parents[0] in names else name

    changes = []
    for root in dict.fromkeys(map(root_of, names)):
        members = [root, *(name for name in names if name != root and root_of(name) == root)]
        values = {name: after[name] for name in members if name in after}
        removed = [name for name in members if name not in after]
        chosen = [name for name in members if name == root or name in trial.chosen]
        changes.append(Change(values, removed, chosen))
    return changes


class Ablation:
    """Ablates the trial that is asked for, or else a winner that has more than one change."""

    def __init__(self, ablate: Ablate, objectives: Objectives, axes: Sequence[Axis]) -> None:
        self.ablate = ablate
        self.objectives = objectives
        self.axes = axes

    def decide(self, moment: Moment) -> Decision | None:
        """Gives the design if it is not written down yet, and else its next run."""
        ledger = moment.ledger
        if any(name.purpose != "ablation" for name in moment.busy):
            return None
        trial = self._trial(moment)
        if trial is None:
            return None
        changes = changes_between(ledger.baseline, trial, self.axes)
        if len(changes) < (2 if self.ablate.trial is None else 1):
            return None
        # More changes than the runs can tell apart leave the design empty.
        runs = min(self.ablate.runs, moment.runs_left)
        design = [list(row) for row in two_level_design(len(changes), runs)]
        for plan in reversed(ledger.ablations):
            if plan.trial == trial.trial and len(plan.design) >= len(design):
                return self._next_run(moment, plan)
        if runs < self.ablate.runs and len(design) < FEWEST_RUNS:
            return None
        first = ledger.baseline.seed + ABLATION_SEEDS + len(ledger.ablations)
        seeds = [first + SEED_BLOCK * row for row in range(len(design))]
        return AblationPlan(trial.trial, changes, design, seeds, len(ledger.trials))

    def _trial(self, moment: Moment) -> RunRecord | None:
        ledger = moment.ledger
        if self.ablate.trial is not None:
            exists = self.ablate.trial < len(ledger.trials)
            return ledger.trials[self.ablate.trial] if exists else None
        if not ledger.is_confirmed:
            return None
        comparisons = judge_on_validation(ledger, self.objectives, moment.scores_of)
        return ledger.trials[recommend(comparisons, ledger.baseline.trial, self.objectives)]

    def _next_run(self, moment: Moment, plan: AblationPlan) -> RunRecord | None:
        run = moment.first_waiting(plan.runs)
        if run is None or run.attempts:
            return run
        return _mixed(moment.ledger, plan, run)


def _mixed(ledger: Ledger, plan: AblationPlan, run: RunRecord) -> RunRecord:
    has = plan.design[plan.seeds.index(run.seed)]
    settings = plan.settings(ledger.baseline.settings, has) | {SEED: run.seed}
    on_axes = {name: settings[name] for name in run.parameters if name in settings}
    return dataclasses.replace(run, settings=settings, chosen=on_axes, parameters=on_axes)
