"""Axes and trials in Optuna's terms."""

import json
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from sedstudy.config.axis import Axis
from sedstudy.store.runs import RunRecord

optuna.logging.set_verbosity(optuna.logging.ERROR)


def state_of(trial: RunRecord) -> TrialState:
    """Gives a trial's state. One that diverged counts as pruned, which samplers learn from."""
    if trial.state == "failed":
        return TrialState.PRUNED if trial.is_settled else TrialState.FAIL
    return TrialState[trial.state.upper()]


def lies_on_axes(trial: RunRecord, axes: Sequence[Axis]) -> bool:
    """Whether each of a trial's choices is a value of its axis. The baseline's need not be."""
    return all(axis.contains(trial.chosen[axis.name]) for axis in axes if axis.name in trial.chosen)


def as_running_trial(trial: RunRecord, axes: Sequence[Axis]) -> FrozenTrial:
    """Makes Optuna's form of a trial that has just started, without any choice off its axis."""
    having = [axis for axis in axes if axis.name in trial.chosen]
    on_axes = [axis for axis in having if axis.contains(trial.chosen[axis.name])]
    return optuna.trial.create_trial(
        state=TrialState.RUNNING,
        params={axis.name: _as_choice(trial.chosen[axis.name]) for axis in on_axes},
        distributions={axis.name: _distribution(axis) for axis in on_axes},
        system_attrs=dict(trial.sampler_notes),
    )


def suggest(asked: optuna.Trial, axis: Axis) -> Any:
    """Asks a trial's sampler for a value on an axis."""
    if axis.values:
        choices = [_as_choice(value) for value in axis.values]
        return axis.values[choices.index(asked.suggest_categorical(axis.name, choices))]
    if axis.is_integer:
        return asked.suggest_int(axis.name, int(axis.low), int(axis.high), log=axis.log)
    return float(asked.suggest_float(axis.name, axis.low, axis.high, log=axis.log))


def _as_choice(value: Any) -> Any:
    """Optuna's choices cannot be lists."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def _distribution(axis: Axis) -> BaseDistribution:
    if axis.values:
        return CategoricalDistribution([_as_choice(value) for value in axis.values])
    if axis.is_integer:
        return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)
