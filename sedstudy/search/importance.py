"""PED-ANOVA importance: how differently each axis is distributed among the best trials."""

import warnings
from collections.abc import Sequence

import optuna

from sedstudy.search.journal import Trial
from sedstudy.search.pareto import Direction

MIN_TRIALS = 8


def importances(trials: Sequence[Trial], objective: str, direction: Direction) -> dict[str, float]:
    """Shares that sum to 1. Empty with too few complete trials."""
    complete = [
        trial for trial in trials if trial.state == "complete" and len(trial.frozen.params) == len(trial.chosen)
    ]
    if len(complete) < MIN_TRIALS:
        return {}
    study = optuna.create_study(direction=direction)
    study.add_trials(
        optuna.trial.create_trial(
            params=trial.frozen.params, distributions=trial.frozen.distributions, value=trial.metrics[objective]
        )
        for trial in complete
    )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
