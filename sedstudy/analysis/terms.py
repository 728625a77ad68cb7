"""The columns of a linear model of a design's axes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sedstudy.analysis.design import values_trained
from sedstudy.analysis.naming import short_name, show_values
from sedstudy.config.axis import Axis
from sedstudy.metrics.events import Floats

Points = Sequence[Mapping[str, Any]]
Terms = dict[str, Floats]
"""By name, a value for each point. It is 0 where the term's axis does not apply."""


def terms_of(
    axes: Sequence[Axis], points: Points, reference: Mapping[str, Any]
) -> tuple[Terms, Terms]:
    """Gives the main effects, and the interactions of the axes that have two values."""
    mains: Terms = {}
    two_level: Terms = {}
    for axis in axes:
        name = short_name(axis.name)
        applies = np.array([axis.name in point for point in points])
        if not axis.values:
            ends = " to ".join(show_values([axis.low, axis.high]))
            mains[f"{name}: {ends}"] = (_positions(axis, points) - 0.5) * applies
            continue
        levels = values_trained(axis, points)
        if not levels:
            continue
        base = reference[axis.name] if reference.get(axis.name, ...) in levels else levels[0]
        labels = show_values(levels)
        for level, label in zip(levels, labels, strict=True):
            if level == base:
                continue
            has_level = np.array([point.get(axis.name) == level for point in points])
            # Centred, so that beside an interaction a main effect is still a mean over other axes.
            column = (has_level - 1 / len(levels)) * applies
            contrast = f"{label} against {labels[levels.index(base)]}"
            mains[f"{name}: {contrast}{_included(axes, axis, level, base)}"] = column
            if len(levels) == 2 and applies.all():
                two_level[f"{name} {label}"] = column
    pairs: Terms = {
        f"{first} with {second}": two_level[first] * two_level[second]
        for first, second in itertools.combinations(two_level, 2)
    }
    return mains, pairs


def _positions(axis: Axis, points: Points) -> Floats:
    """Where each point lies in a range, from 0 to 1."""
    values = np.array([axis.low, axis.high, *(point.get(axis.name, axis.low) for point in points)])
    if axis.log:
        values = np.log(values)
    return (values[2:] - values[0]) / (values[1] - values[0])


def _included(axes: Sequence[Axis], parent: Axis, level: Any, base: Any) -> str:
    """Names the axes that are searched under only one of two values, and so change with it."""
    names = []
    for axis in axes:
        searched_under = axis.when.get(parent.name, ())
        if (level in searched_under) != (base in searched_under):
            names.append(short_name(axis.name))
    return f" (includes the change in {' and '.join(names)})" if names else ""


def combinations_covered(axes: Sequence[Axis], points: Points) -> Floats:
    """Counts the combinations that each cell stands for: all values of the axes idle in it."""
    sizes = {axis.name: len(values_trained(axis, points)) or 1 for axis in axes}
    idle_sizes = [[size for name, size in sizes.items() if name not in point] for point in points]
    return np.array(list(map(math.prod, idle_sizes)), dtype=float)


def is_balanced(axes: Sequence[Axis], points: Points) -> bool:
    """Whether the cells stand for every combination once. Axes that idle each other break that."""
    weights = combinations_covered(axes, points)
    combinations = 1
    for axis in axes:
        values = values_trained(axis, points)
        combinations *= len(values) or 1
        totals = {
            weights @ [point.get(axis.name, ...) == value for point in points] for value in values
        }
        if len(totals) > 1:
            return False
    return weights.sum() == combinations


def independent(terms: Terms, size: int) -> Terms:
    """Keeps each term that is no mixture of the mean and the terms before it."""
    kept: Terms = {}
    for name, column in terms.items():
        design = np.column_stack([np.ones(size), *kept.values(), column])
        if np.linalg.matrix_rank(design) == design.shape[1]:
            kept[name] = column
    return kept
