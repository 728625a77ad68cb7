"""What each axis does, where the design allows that to be told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sedstudy.analysis.design import design_trials, is_exhausted
from sedstudy.analysis.study import Study
from sedstudy.analysis.terms import combinations_covered, independent, is_balanced, terms_of
from sedstudy.config.axis import Axis
from sedstudy.metrics.events import Floats
from sedstudy.search.pareto import Objectives
from sedstudy.stats.contrasts import Contrast, Fitted, Independent, Paired
from sedstudy.stats.intervals import Interval, Reading, RunScores, interval_of
from sedstudy.stats.levels import fixed_tail

MIN_RESIDUAL_DEGREES = 3
_ONLY_ASSOCIATIONS = "so these are only associations."


@dataclass(frozen=True)
class Effect:
    """What one axis's value, or a pair of them, does to one objective."""

    term: str
    objective: str
    interval: Interval
    is_interaction: bool


@dataclass(frozen=True)
class Replication:
    """How the runs of a design's points relate to each other."""

    own_seeds: bool = False
    """Whether no two runs share a seed."""
    folds: int = 1
    earlier_looks: int = 0


def effects_of(study: Study) -> tuple[list[Effect], str]:
    """Gives the effects, and how they were found or why there are none."""
    space = study.manifest.space
    plan = study.ledger.confirmation
    trials = design_trials(study)
    whole_grid = space.sampler.type == "grid" and is_exhausted(study)
    if whole_grid and not is_balanced(study.axes, [trial.parameters for trial in trials]):
        reason = "Some axes switch each other off, and no effect has a fair average"
        return [], f"{reason}, {_ONLY_ASSOCIATIONS}"

    replication = Replication()
    runs = [study.fresh_runs(trial.trial) for trial in trials]
    if plan and whole_grid and {len(own) for own in runs} == {len(plan.seeds)}:
        replication = Replication(plan.method == "own_seeds", plan.folds, plan.earlier_looks)
        method = (
            "Each effect is averaged over the grid's other axes, "
            f"from {len(plan.seeds)} fresh seeds of each cell."
        )
    elif space.sampler.type not in ("grid", "random") or space.pruning is not None:
        return [], "The search was pruned or adaptive, so it shows associations and not effects."
    elif any(trial.state == "failed" for trial in trials):
        return [], f"Some trials failed, and the others are no fair sample, {_ONLY_ASSOCIATIONS}"
    else:
        trials = [trial for trial in trials if trial.state == "complete"]
        runs = [[trial] for trial in trials]
        method = (
            f"From a linear model of the {len(trials)} complete trials of an unpruned design. "
            "They share one seed, so an interval holds the scatter about that model, and not "
            "what another seed would change in all of them."
        )
    effects = estimate_effects(
        study.axes,
        [trial.parameters for trial in trials],
        [list(map(study.scores_of, own)) for own in runs],
        study.objectives,
        study.manifest.search.baseline,
        replication,
    )
    if not effects:
        reason = "On one seed, these trials are too few to tell the axes' effects apart"
        return [], f"{reason}, {_ONLY_ASSOCIATIONS}"
    return effects, f"{method} All intervals together hold with 95% confidence."


def estimate_effects(
    axes: Sequence[Axis],
    points: Sequence[Mapping[str, Any]],
    runs: Sequence[Sequence[RunScores]],
    objectives: Objectives,
    reference: Mapping[str, Any],
    replication: Replication,
) -> list[Effect]:
    """Fits main effects, and two-way interactions where there are enough points.

    Args:
        axes: What the points differ in.
        points: Each configuration's values.
        runs: For each point, equally many runs. With one, the residuals stand in for others.
        objectives: What to estimate the effects on.
        reference: The values that the others are set against.
        replication: How the runs relate.

    Returns:
        Nothing, if the points cannot tell the main effects apart.
    """
    if not points:
        return []
    seeds = len(runs[0])
    mains, pairs = terms_of(axes, points, reference)
    spare = 0 if seeds > 1 else MIN_RESIDUAL_DEGREES
    terms = independent(mains, len(points))
    # Beside many others on few trials, interactions would only widen every interval.
    if len(points) - 1 - len(terms) - len(pairs) >= 2 * spare:
        terms = independent(terms | pairs, len(points))
    if not terms or len(points) - 1 - len(terms) < spare or mains.keys() - terms.keys():
        return []

    design = np.column_stack([np.ones(len(points)), *terms.values()])
    scales = np.sqrt(combinations_covered(axes, points)) if seeds > 1 else np.ones(len(points))
    solver = np.linalg.pinv(design * scales[:, None]) * scales
    tail = fixed_tail(len(terms) * len(objectives), replication.earlier_looks)
    every_run = [run for own in runs for run in own]
    effects = []
    for objective in objectives:
        for term, weights in zip(terms, solver[1:], strict=True):
            reading = Reading(_contrast(weights, design, seeds, replication), tail)
            span = np.abs(weights).sum() / 2
            interval = interval_of(every_run, objective, [reading], tail, replication.folds, span)
            effects.append(Effect(term, objective, interval, term in pairs))
    return effects


def _contrast(weights: Floats, design: Floats, seeds: int, replication: Replication) -> Contrast:
    """Spreads each point's weight over its runs."""
    if seeds == 1:
        return Fitted(weights, design)
    by_run = np.repeat(weights / seeds, seeds)
    points, places = np.divmod(np.arange(len(by_run)), seeds)
    if replication.own_seeds and replication.folds == 1:
        return Independent(by_run, points)
    return Paired(by_run, places)
