"""Compares confirmed trials with the baseline, and picks the one to recommend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sedstudy.scoring.stored_runs import ScoresOf
from sedstudy.search.pareto import Objectives, best_points, costs_of
from sedstudy.stats import levels
from sedstudy.stats.comparisons import Outcome, outcome_of
from sedstudy.stats.contrasts import independent_difference, paired_difference
from sedstudy.stats.intervals import BETTER, WORSE, Interval, Reading, RunScores, interval_of
from sedstudy.store.ledger import ConfirmationPlan, Ledger

SeedScores = Mapping[tuple[int, int], RunScores]
"""By trial and seed."""


@dataclass(frozen=True)
class Comparison:
    """One trial against the baseline, on one objective."""

    trial: int
    objective: str
    outcome: Outcome
    interval: Interval | None
    """None until all its runs are complete. Those that are left would be the lucky ones."""

    @property
    def row(self) -> dict[str, object]:
        """As tables and JSON show it."""
        return {"trial": self.trial, "objective": self.objective, **vars(self.outcome)}


def planned_scores(ledger: Ledger, plan: ConfirmationPlan, scores_of: ScoresOf) -> SeedScores:
    """Gives the scores of the plan's complete confirmation runs."""
    runs = [run for run in ledger.complete(plan.runs) if run.purpose == "confirmation"]
    return {(run.trial, run.seed): scores_of(run) for run in runs}


def judge_on_validation(
    ledger: Ledger, objectives: Objectives, scores_of: ScoresOf
) -> list[Comparison]:
    """Compares on the recordings that the search chose by, on which any trial may be lucky."""
    plan = ledger.confirmation
    if plan is None:
        return []
    scores = planned_scores(ledger, plan, scores_of)
    return judge(plan, scores, objectives, plan.search_trials - 1, plan.folds)


def judge(
    plan: ConfirmationPlan, scores: SeedScores, objectives: Objectives, rivals: int, folds: int
) -> list[Comparison]:
    """Compares each trial that the plan confirms with the baseline.

    Args:
        plan: Which runs to compare.
        scores: Those runs' scores, all on validation or all on the test split.
        objectives: What to compare.
        rivals: How many configurations have had their chance on these recordings.
        folds: How many different sets of recordings the runs were scored on.
    """
    recordings_tail = levels.fixed_tail(max(rivals, len(plan.compared), 1) * len(objectives))
    comparisons = []
    for trial in plan.compared:
        planned = list(zip(plan.seeds_of(trial), plan.seeds_of(plan.baseline), strict=False))
        pairs = [
            (scores[trial, seed], scores[plan.baseline, other])
            for seed, other in planned
            if (trial, seed) in scores and (plan.baseline, other) in scores
        ]
        own = [run for run, _ in pairs]
        baseline = [run for _, run in pairs]
        missing = len(planned) - len(pairs)
        for objective in objectives:
            interval = None
            if not missing:
                readings = _readings(plan, trial, len(objectives))
                interval = interval_of(own + baseline, objective, readings, recordings_tail, folds)
            outcome = outcome_of(own, baseline, objective, interval, missing)
            comparisons.append(Comparison(trial, objective, outcome, interval))
    return comparisons


def _readings(plan: ConfirmationPlan, trial: int, objectives: int) -> list[Reading]:
    seeds = len(plan.seeds_of(trial))
    paired = paired_difference(seeds)
    unpaired = independent_difference(seeds, seeds)
    if plan.method != "sequential":
        tail = levels.fixed_tail(len(plan.compared) * objectives, plan.earlier_looks)
        shares_luck = plan.method == "shared_seeds" or plan.folds > 1
        return [Reading(paired if shares_luck else unpaired, tail)]
    earlier = plan.earlier_looks + plan.all_leaders.index(trial)
    tail = levels.sequential_tail(seeds, plan.folds, earlier, objectives)
    if plan.folds > 1:
        return [Reading(paired, tail)]
    return [Reading(unpaired, tail), Reading(paired, levels.PAIRED_SHARE * tail)]


def winners(comparisons: Sequence[Comparison]) -> list[int]:
    """The trials that are shown to be better on some objective, and worse on none."""
    verdicts: dict[int, set[str]] = {}
    for one in comparisons:
        verdicts.setdefault(one.trial, set()).add(one.outcome.verdict)
    return [trial for trial, own in verdicts.items() if BETTER in own and WORSE not in own]


def recommend(comparisons: Sequence[Comparison], baseline: int, objectives: Objectives) -> int:
    """Picks the winner with the best means. Without one, the baseline stands."""
    candidates = winners(comparisons)
    if not candidates:
        return baseline
    wins = [one.trial for one in comparisons if one.outcome.verdict == BETTER]
    most = max(map(wins.count, candidates))
    candidates = [trial for trial in candidates if wins.count(trial) == most]
    return best_by_means(comparisons, candidates, objectives)


def best_by_means(
    comparisons: Sequence[Comparison], trials: Sequence[int], objectives: Objectives
) -> int:
    """Picks the one of `trials` whose means over fresh seeds dominate the most."""
    means = [
        {one.objective: one.outcome.mean or 0.0 for one in comparisons if one.trial == trial}
        for trial in trials
    ]
    return trials[best_points(costs_of(means, objectives), objectives, 1)[0]]
