"""What each axis does, where the design allows that to be told."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sedstudy.analysis.design import design_trials, is_exhausted, values_trained
from sedstudy.analysis.intervals import critical_t, half_width, verdict_of
from sedstudy.analysis.naming import short_name, show_values
from sedstudy.analysis.study import Study
from sedstudy.config.axis import Axis
from sedstudy.metrics.events import Floats
from sedstudy.search.pareto import Objectives

MIN_RESIDUAL_DEGREES = 3


@dataclass(frozen=True)
class Effect:
    term: str
    objective: str
    estimate: float
    low: float
    high: float
    verdict: str
    is_interaction: bool


def effects_of(study: Study) -> tuple[list[Effect], str]:
    """The effects, and how they were found or why there are none."""
    space, plan = study.manifest.space, study.ledger.confirmation
    in_design = design_trials(study)
    reference = study.manifest.search.baseline
    whole_grid = space.sampler.type == "grid" and is_exhausted(study)
    if whole_grid and not _is_balanced(study.axes, [trial.parameters for trial in in_design]):
        return (
            [],
            "Some axes switch each other off, so no effect has a fair average. These are only associations.",
        )
    runs = [(trial.trial, seed) for trial in in_design for seed in (plan.seeds if plan else ())]
    if plan and whole_grid and runs and all(run in study.confirmation_scores for run in runs):
        outcomes = [
            [study.confirmation_scores[trial.trial, seed] for trial in in_design]
            for seed in plan.seeds
        ]
        method = f"Each effect is averaged over the grid's other axes. Its interval is over {len(outcomes)} fresh seeds."
    elif space.sampler.type in ("grid", "random") and space.pruning is None:
        if any(trial.state == "failed" for trial in in_design):
            return (
                [],
                "Some trials failed, and those that are left are no fair sample, so these are only associations.",
            )
        in_design = [trial for trial in in_design if trial.state == "complete"]
        outcomes = [[trial.metrics for trial in in_design]]
        method = (
            f"From a linear model of the {len(in_design)} complete trials of an unpruned design. "
            "They share one seed, so an "
            "interval reflects the scatter about that model, and not what another seed would change in all of them."
        )
    else:
        return [], "The search was pruned or adaptive, so it shows associations and not effects."
    effects = estimate_effects(
        study.axes,
        [trial.parameters for trial in in_design],
        outcomes,
        study.objectives,
        reference,
    )
    if not effects:
        return (
            [],
            "On one seed, these trials are too few to tell the axes' effects apart, so these are only associations.",
        )
    return effects, f"{method} All intervals together hold with 95% confidence."


def estimate_effects(
    axes: Sequence[Axis],
    points: Sequence[Mapping[str, Any]],
    outcomes: Sequence[Sequence[Mapping[str, float]]],
    objectives: Objectives,
    reference: Mapping[str, Any],
) -> list[Effect]:
    """`outcomes` is each seed's metrics for each point. With one seed, the residuals stand in for the others."""
    if not points:
        return []
    mains, pairs = _terms(axes, points, reference)
    spare = 0 if len(outcomes) > 1 else MIN_RESIDUAL_DEGREES
    terms = _independent(mains, len(points))
    # Beside many others on few trials, interactions would only widen every interval.
    if len(points) - 1 - len(terms) - len(pairs) >= 2 * spare:
        terms = _independent(terms | pairs, len(points))
    degrees = len(points) - 1 - len(terms)
    if not terms or degrees < spare or mains.keys() - terms.keys():
        return []
    design = np.column_stack([np.ones(len(points)), *terms.values()])
    scales = np.sqrt(
        _combinations_covered(axes, points) if len(outcomes) > 1 else np.ones(len(points))
    )
    solver, comparisons = (
        np.linalg.pinv(design * scales[:, None]) * scales,
        len(terms) * len(objectives),
    )
    effects = []
    for objective, direction in objectives.items():
        values = np.array([[metrics[objective] for metrics in seed] for seed in outcomes]).T
        # Rounding error is the same on every seed, and would pass for a very sure, very small effect.
        coefficients = (solver @ values).round(12)
        if len(outcomes) > 1:
            widths = [half_width(row, comparisons) for row in coefficients.tolist()]
        else:
            spread = np.linalg.norm(values - design @ coefficients) / math.sqrt(degrees)
            widths = (
                critical_t(degrees, comparisons) * spread * np.linalg.norm(solver, axis=1)
            ).tolist()
        for term, estimate, width in zip(
            terms, coefficients.mean(1)[1:].tolist(), widths[1:], strict=True
        ):
            low, high = estimate - width, estimate + width
            effects.append(
                Effect(
                    term,
                    objective,
                    estimate,
                    low,
                    high,
                    verdict_of(low, high, direction),
                    term in pairs,
                )
            )
    return effects


def _terms(
    axes: Sequence[Axis], points: Sequence[Mapping[str, Any]], reference: Mapping[str, Any]
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The columns of the main effects and of the two-way interactions. A column is 0 where its axis does not apply."""
    mains: dict[str, Floats] = {}
    two_level: dict[str, Floats] = {}
    for axis in axes:
        applies = np.array([axis.name in point for point in points])
        if not axis.values:
            scale = math.log if axis.log else float
            positions = [
                (scale(point.get(axis.name, axis.low)) - scale(axis.low))
                / (scale(axis.high) - scale(axis.low))
                for point in points
            ]
            ends = " to ".join(show_values([axis.low, axis.high]))
            mains[f"{short_name(axis.name)}: {ends}"] = (np.array(positions) - 0.5) * applies
            continue
        levels = values_trained(axis, points)
        base = (
            reference[axis.name]
            if reference.get(axis.name, ...) in levels
            else next(iter(levels), None)
        )
        labels = show_values(levels)
        for level, label in (
            (level, label) for level, label in zip(levels, labels, strict=True) if level != base
        ):
            # Centred, so that a main effect stays the mean over the other axes beside an interaction.
            column = (
                np.array([point.get(axis.name) == level for point in points]) - 1 / len(levels)
            ) * applies
            contrast = (
                f"{label} against {labels[levels.index(base)]}{_included(axes, axis, level, base)}"
            )
            mains[f"{short_name(axis.name)}: {contrast}"] = column
            if len(levels) == 2 and applies.all():
                two_level[f"{short_name(axis.name)} {label}"] = column
    pairs: dict[str, Floats] = {
        f"{first} with {second}": two_level[first] * two_level[second]
        for first, second in itertools.combinations(two_level, 2)
    }
    return mains, pairs


def _combinations_covered(axes: Sequence[Axis], points: Sequence[Mapping[str, Any]]) -> Floats:
    """A cell stands for every value of the axes that cannot act in it. Weighted so, a whole grid is balanced."""
    sizes = {axis.name: len(values_trained(axis, points)) or 1 for axis in axes}
    return np.array(
        [math.prod(size for name, size in sizes.items() if name not in point) for point in points],
        float,
    )


def _is_balanced(axes: Sequence[Axis], points: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the cells, so weighted, make up every combination once. Axes that idle each other break that."""
    weights, values = (
        _combinations_covered(axes, points),
        {axis.name: values_trained(axis, points) for axis in axes},
    )
    return weights.sum() == math.prod(len(own) or 1 for own in values.values()) and all(
        len(
            {
                weights @ [name in point and point[name] == value for point in points]
                for value in own
            }
        )
        <= 1
        for name, own in values.items()
    )


def _included(axes: Sequence[Axis], parent: Axis, level: Any, base: Any) -> str:
    """Names the axes that are searched under only one of the two values, since no model can part their change."""
    names = [
        short_name(axis.name)
        for axis in axes
        if (level in axis.when.get(parent.name, ())) != (base in axis.when.get(parent.name, ()))
    ]
    return f" (includes the change in {' and '.join(names)})" if names else ""


def _independent(terms: Mapping[str, Floats], size: int) -> dict[str, Floats]:
    kept: dict[str, Floats] = {}
    for name, column in terms.items():
        if (
            np.linalg.matrix_rank(np.column_stack([np.ones(size), *kept.values(), column]))
            == len(kept) + 2
        ):
            kept[name] = column
    return kept
