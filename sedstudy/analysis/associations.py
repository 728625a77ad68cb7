"""How the trials at each value of an axis fared, for a search that allows no effects."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sedstudy.analysis.design import design_trials, values_trained
from sedstudy.analysis.naming import show_value, show_values
from sedstudy.analysis.study import Study
from sedstudy.config.axis import Axis
from sedstudy.search.journal import Trial


def associations(study: Study) -> pd.DataFrame:
    """How the trials at each value, or in each half of a range, fared. The means are of complete trials."""
    rows, ended = [], [trial for trial in design_trials(study) if trial.state != "running"]
    for axis in study.axes:
        having = [trial for trial in ended if axis.name in trial.attributes["parameters"]]
        for label, trials in _levels(axis, having).items():
            complete = [trial.metrics for trial in trials if trial.state == "complete"]
            means = {
                name: np.mean([metrics[name] for metrics in complete]) if complete else None
                for name in study.objectives
            }
            rows.append(
                {
                    "axis": axis.name,
                    "value": label,
                    "trials": len(trials),
                    "complete": len(complete),
                    **means,
                }
            )
    return pd.DataFrame(rows, columns=["axis", "value", "trials", "complete", *study.objectives])


def _levels(axis: Axis, trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    if axis.values:
        values = values_trained(axis, [trial.attributes["parameters"] for trial in trials])
        return {
            label: [trial for trial in trials if trial.attributes["parameters"][axis.name] == value]
            for value, label in zip(values, show_values(values), strict=True)
        }
    middle = math.sqrt(axis.low * axis.high) if axis.log else (axis.low + axis.high) / 2
    return {
        f"below {show_value(middle)}": [
            trial for trial in trials if trial.chosen[axis.name] < middle
        ],
        f"from {show_value(middle)}": [
            trial for trial in trials if trial.chosen[axis.name] >= middle
        ],
    }
