"""How trials differ from the baseline, and which of them are points of the search space."""

from collections.abc import Mapping, Sequence
from typing import Any

from sedstudy.analysis.study import Study
from sedstudy.config.axis import Axis
from sedstudy.store.runs import RunRecord


def choices_of(study: Study, run: RunRecord) -> dict[str, Any]:
    """Gives a run's acting choices, and whatever else it trains otherwise than the baseline.

    That happens where an axis's `when` fails, and where the baseline sets an unsearched option.
    """
    baseline = study.ledger.baseline.settings
    choices = dict(run.parameters)
    for name in (*study.manifest.space.axes, *study.manifest.space.baseline):
        in_both = name in run.settings and name in baseline
        if in_both and name not in run.chosen and run.settings[name] != baseline[name]:
            choices[name] = run.settings[name]
    return choices


def design_trials(study: Study) -> list[RunRecord]:
    """Lists each configuration once. The baseline is one only if it is a point of the space."""
    trials = study.ledger.distinct_trials
    searched = study.manifest.space.axes.keys()
    # A named configuration may set options that no other trial varies.
    trials = [trial for trial in trials if not trial.label or trial.parameters.keys() <= searched]
    return [trial for trial in trials if not trial.is_baseline or _lies_in_the_space(study, trial)]


def is_exhausted(study: Study) -> bool:
    """Whether every different point of the space has its trial."""
    size = study.manifest.search.size
    return size is not None and len(study.ledger.distinct_trials) >= size


def values_trained(axis: Axis, points: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Lists the values that the points have on an axis, in the axis's order.

    A value that cannot act on the data trains as another, which the axis may not list.
    """
    trained = [point[axis.name] for point in points if axis.name in point]
    listed = [value for value in axis.values if value in trained]
    return listed + list(dict.fromkeys(value for value in trained if value not in listed))


def _lies_in_the_space(study: Study, baseline: RunRecord) -> bool:
    acting = baseline.parameters
    for axis in study.axes:
        values = (acting.get(axis.name), baseline.chosen.get(axis.name))
        if axis.name in acting and not any(map(axis.contains, values)):
            return False
    others = [trial for trial in study.ledger.distinct_trials if not trial.is_baseline]
    if is_exhausted(study):
        # A cell runs once, so a trial with the same choices shows that they differ elsewhere.
        return not any(acting | trial.parameters == trial.parameters | acting for trial in others)
    # A sample is as fair without the baseline, so in doubt it stays out.
    unsearched = study.manifest.space.baseline.keys() - baseline.chosen.keys()
    return all(
        trial.settings.get(name) == baseline.settings.get(name)
        for trial in others
        for name in unsearched
    )
