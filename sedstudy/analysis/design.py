"""How trials differ from the baseline, and which of them are points of the search space."""

from collections.abc import Mapping, Sequence
from typing import Any

from sedstudy.analysis.study import Study
from sedstudy.config.axis import Axis
from sedstudy.search.journal import Trial


def choices_of(study: Study, trial: Trial) -> dict[str, Any]:
    """Its acting choices, and what else it trains differently: where an axis's `when` fails or the baseline is set."""
    own, baseline = study.settings(trial.number), study.settings(0)
    may_differ = [*(axis.name for axis in study.axes), *study.manifest["space"]["baseline"]]
    return trial.attributes["parameters"] | {
        name: own[name]
        for name in may_differ
        if name in own and name not in trial.chosen and own[name] != baseline.get(name, own[name])
    }


def design_trials(study: Study) -> list[Trial]:
    """Each configuration once, and the baseline only if it differs from the others on nothing but the axes."""
    return [
        trial
        for trial in study.standing
        if not trial.is_baseline or _lies_in_the_space(study, trial)
    ]


def is_exhausted(study: Study) -> bool:
    """Whether every different point of the space has its trial."""
    size = study.manifest["search"]["size"]
    return size is not None and len(study.standing) >= size


def values_trained(axis: Axis, points: Sequence[Mapping[str, Any]]) -> list[Any]:
    """In the axis's order. A value that cannot act on the data trains as another, which the axis may not list."""
    trained = [point[axis.name] for point in points if axis.name in point]
    listed = [value for value in axis.values if value in trained]
    return listed + list(dict.fromkeys(value for value in trained if value not in listed))


def _lies_in_the_space(study: Study, baseline: Trial) -> bool:
    acting, others = (
        baseline.attributes["parameters"],
        [trial for trial in study.standing if not trial.is_baseline],
    )
    for axis in (axis for axis in study.axes if axis.name in acting):
        if not (axis.contains(acting[axis.name]) or axis.contains(baseline.chosen[axis.name])):
            return False
    if is_exhausted(study):
        # A cell runs once, so another trial with the baseline's choices shows that the baseline differs elsewhere.
        return not any(
            all(
                trial.attributes["parameters"].get(name, value) == value
                for name, value in acting.items()
            )
            for trial in others
        )
    # A sample is as fair without the baseline, so in doubt it stays out.
    settings, unsearched = (
        study.settings(0),
        study.manifest["space"]["baseline"].keys() - baseline.chosen.keys(),
    )
    theirs = (study.settings(trial.number) for trial in others if unsearched)
    return all(one.get(name) == settings.get(name) for one in theirs for name in unsearched)
