"""How the trials at each value of an axis fared, for a search that allows no effects."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sedstudy.analysis.design import design_trials, values_trained
from sedstudy.analysis.naming import show_value, show_values
from sedstudy.analysis.study import Study
from sedstudy.config.axis import Axis
from sedstudy.store.runs import RunRecord


def associations(study: Study) -> pd.DataFrame:
    """Gives a row per value, or per half of a range, with the means of its complete trials."""
    ended = [trial for trial in design_trials(study) if trial.state != "running"]
    rows = []
    for axis in study.axes:
        having = [trial for trial in ended if axis.name in trial.parameters]
        for label, trials in _levels(axis, having).items():
            complete = [trial.metrics for trial in trials if trial.state == "complete"]
            row: dict[str, Any] = {"axis": axis.name, "value": label}
            row |= {"trials": len(trials), "complete": len(complete)}
            for name in study.objectives if complete else ():
                row[name] = statistics.fmean(metrics[name] for metrics in complete)
            rows.append(row)
    return pd.DataFrame(rows, columns=["axis", "value", "trials", "complete", *study.objectives])


def _levels(axis: Axis, trials: Sequence[RunRecord]) -> dict[str, list[RunRecord]]:
    if axis.values:
        values = values_trained(axis, [trial.parameters for trial in trials])
        return {
            label: [trial for trial in trials if trial.parameters[axis.name] == value]
            for value, label in zip(values, show_values(values), strict=True)
        }
    middle = math.sqrt(axis.low * axis.high) if axis.log else (axis.low + axis.high) / 2
    below = [trial for trial in trials if trial.chosen[axis.name] < middle]
    above = [trial for trial in trials if trial.chosen[axis.name] >= middle]
    return {f"below {show_value(middle)}": below, f"from {show_value(middle)}": above}
