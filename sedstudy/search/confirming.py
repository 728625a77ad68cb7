"""The confirmation phase with a set number of seeds for every finalist and the baseline."""

import dataclasses

from sedstudy.config.space_file import MAX_SEEDS, Confirm
from sedstudy.search.finalists import Selector
from sedstudy.search.phase import Decision, Moment
from sedstudy.stats.levels import whole_rounds
from sedstudy.store.ledger import ConfirmationPlan, Ledger
from sedstudy.store.runs import RunName

SEEDS_PER_CELL = 5
"""Under `seeds: auto` with no race, if `confirm.runs` is not given."""


def seeds_each(confirm: Confirm, configurations: int, folds: int) -> int:
    """How many fresh seeds each configuration gets."""
    if confirm.seeds != "auto":
        return whole_rounds(confirm.seeds, folds)
    if confirm.runs is None:
        return whole_rounds(SEEDS_PER_CELL, folds)
    affordable = min(confirm.runs // configurations, MAX_SEEDS) // folds * folds
    return max(affordable, whole_rounds(2, folds))


def early_baseline_run(moment: Moment, seeds: int) -> Decision | None:
    """The baseline is always confirmed, so it can use the workers that the search leaves idle."""
    baseline = moment.ledger.baseline
    first = baseline.seed + 1
    names = (RunName(baseline.trial, seed, "confirmation") for seed in range(first, first + seeds))
    return moment.first_waiting(names)


def looks_taken(ledger: Ledger) -> int:
    """How many plans have shown their verdicts, counting the present one if it has."""
    plan = ledger.confirmation
    if plan is None:
        return 0
    if plan.method == "sequential":
        return plan.earlier_looks + len(plan.all_leaders)
    has_verdict = any(
        ledger.are_settled(run for run in plan.runs if run.trial == trial)
        for trial in plan.compared
    )
    return plan.earlier_looks + has_verdict


class Confirmation:
    """Chooses the finalists once the search is over, and trains them on fresh seeds.

    Args:
        confirm: The space file's `confirm`.
        selector: Chooses the finalists.
        folds: How many folds the runs rotate through.
        own_seeds: Whether each configuration gets seeds that no other has. Effects that average
            over a grid's cells can then count every run's luck as independent.
    """

    def __init__(self, confirm: Confirm, selector: Selector, folds: int, own_seeds: bool) -> None:
        self.confirm = confirm
        self.selector = selector
        self.folds = folds
        self.own_seeds = own_seeds

    def decide(self, moment: Moment) -> Decision | None:
        """Gives the plan if it is not written down yet, and else its next run."""
        ledger = moment.ledger
        if not ledger.complete_trials:
            return None
        if moment.is_searching:
            certain = 2 if self.confirm.seeds == "auto" else self.confirm.seeds
            return early_baseline_run(moment, certain)
        finalists = self.selector.finalists(ledger, self.confirm)
        stored = ledger.confirmation
        plan = ConfirmationPlan(
            baseline=ledger.baseline.trial,
            finalists=finalists,
            seeds=self._seeds(ledger, len(finalists) + 1),
            search_trials=len(ledger.trials),
            complete_trials=len(ledger.complete_trials),
            method="own_seeds" if self.own_seeds else "shared_seeds",
            folds=self.folds,
            are_named=bool(self.confirm.trials),
            earlier_looks=stored.earlier_looks if stored else 0,
        )
        if stored and set(stored.runs) != set(plan.runs):
            plan = dataclasses.replace(plan, earlier_looks=looks_taken(ledger))
        return plan if plan != stored else moment.first_waiting(plan.runs)

    def _seeds(self, ledger: Ledger, configurations: int) -> list[int]:
        """More seeds extend the list. Fewer drop none that has been seen, nor its failures."""
        count = seeds_each(self.confirm, configurations, self.folds)
        if plan := ledger.confirmation:
            for trial in plan.compared:
                for place, seed in enumerate(plan.seeds_of(trial), start=1):
                    run = ledger.get(RunName(trial, seed, "confirmation"))
                    if run and run.state != "running":
                        count = max(count, place)
        first = ledger.baseline.seed + 1
        return list(range(first, first + whole_rounds(count, self.folds)))
