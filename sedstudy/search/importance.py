"""PED-ANOVA importance: how differently each axis is distributed among the best trials."""

import warnings
from collections.abc import Sequence

import optuna

from sedstudy.config.axis import Axis
from sedstudy.config.space_file import Direction
from sedstudy.search.optuna_trials import as_running_trial, lies_on_axes
from sedstudy.store.runs import RunRecord

MIN_TRIALS = 8


def importances(
    trials: Sequence[RunRecord], axes: Sequence[Axis], objective: str, direction: Direction
) -> dict[str, float]:
    """Shares out an objective's variation among the axes.

    Returns:
        Shares that sum to 1. Empty with too few complete trials, or if they all tie.
    """
    complete = [trial for trial in trials if trial.state == "complete"]
    complete = [trial for trial in complete if lies_on_axes(trial, axes)]
    if len(complete) < MIN_TRIALS or len({trial.metrics[objective] for trial in complete}) == 1:
        return {}
    study = optuna.create_study(direction=direction)
    for trial in complete:
        acting = as_running_trial(trial, [axis for axis in axes if axis.name in trial.parameters])
        study.add_trial(
            optuna.trial.create_trial(
                params=acting.params,
                distributions=acting.distributions,
                value=trial.metrics[objective],
            )
        )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
