"""How trials differ from the baseline, and which of them are points of the search space."""

from typing import Any

from sedstudy.analysis.study import Study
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
    return [trial for trial in study.standing if not trial.is_baseline or _lies_in_the_space(study, trial)]


def _lies_in_the_space(study: Study, baseline: Trial) -> bool:
    if not all(axis.contains(baseline.chosen[axis.name]) for axis in study.axes if axis.name in baseline.chosen):
        return False
    settings, others = study.settings(0), [trial.number for trial in study.records if not trial.is_baseline]
    return not any(
        settings.get(name) == value != _value_if_unset(study, name, settings)
        # An option that cannot act on the data has its default in every trial, whatever the space fixes.
        and any(study.settings(number).get(name) != value for number in others)
        for name, value in study.manifest["space"]["baseline"].items()
        if name not in baseline.chosen
    )


def _value_if_unset(study: Study, name: str, settings: dict[str, Any]) -> Any:
    """The default of a type's own option, such as `loss.strong.gamma`, is stored under that type's name."""
    space, prefix = study.manifest["space"], name.rpartition(".")[0]
    kind = settings.get("model.attention" if prefix == "attention" else f"{prefix}.type")
    default = space["defaults"].get(f"the default {name} of {kind}", space["defaults"].get(name))
    return space["fixed"].get(name, default)
