"""PED-ANOVA importance: how differently each axis is distributed among the best trials."""

import warnings
from collections.abc import Sequence

import optuna

from sedstudy.search.journal import Trial
from sedstudy.search.pareto import Direction

MIN_TRIALS = 8


def importances(trials: Sequence[Trial], objective: str, direction: Direction) -> dict[str, float]:
    """Shares that sum to 1. Empty with too few complete trials, or if they all tie."""
    complete = [
        trial
        for trial in trials
        if trial.state == "complete" and len(trial.frozen.params) == len(trial.chosen)
    ]
    if len(complete) < MIN_TRIALS or len({trial.metrics[objective] for trial in complete}) == 1:
        return {}
    study = optuna.create_study(direction=direction)
    for trial in complete:
        acting = [name for name in trial.frozen.params if name in trial.attributes["parameters"]]
        study.add_trial(
            optuna.trial.create_trial(
                params={name: trial.frozen.params[name] for name in acting},
                distributions={name: trial.frozen.distributions[name] for name in acting},
                value=trial.metrics[objective],
            )
        )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
