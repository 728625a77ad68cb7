"""Lets a study take other axes and objectives, as long as its runs stay comparable."""

import dataclasses
import json
from collections.abc import Iterator

from sedstudy.metrics.names import threshold_metric
from sedstudy.store.ledger import Ledger
from sedstudy.store.manifest import Definition
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study.planning import Plan


def growth(stored: Definition, given: Definition) -> list[str]:
    """Says what has changed in the axes and the objectives."""
    changes = []
    for name in dict.fromkeys([*stored.axes, *given.axes]):
        before, after = (
            json.dumps(own.axes.get(name, own.option(name))) for own in (stored, given)
        )
        if before != after:
            changes.append(f"{name} was {before} and is now {after}")
    if list(stored.objectives) != list(given.objectives):
        before, after = (", ".join(own.objectives) for own in (stored, given))
        changes.append(f"the objectives were {before} and are now {after}")
    return changes


def why_objectives_cannot_change(stored: Definition, plan: Plan, ledger: Ledger) -> Iterator[str]:
    """Yields a reason if the stored scores are not what the new objectives would have given."""
    objectives = plan.spec.objectives
    if list(stored.objectives) == list(objectives):
        return
    complete = [run for run in ledger if run.state == "complete"]
    if lacking := [name for name in objectives if any(name not in run.metrics for run in complete)]:
        yield f"objectives now has {lacking[0]}, which its runs were not scored on"
    if set(stored.objectives) != set(objectives) and plan.values_of("post.type") != ["median"]:
        yield "objectives has changed, and its runs' post-processing was chosen for the old ones"
    tuned_for = {threshold_metric(own) or "event_f1" for own in (stored.objectives, objectives)}
    if stored.option("eval.thresholds") == "tuned" and len(tuned_for) > 1:
        yield "objectives has changed, and its runs' thresholds were tuned for the old ones"


def carry_over(folder: StudyFolder, ledger: Ledger, stored: Definition, plan: Plan) -> None:
    """Describes the stored trials in the terms of the grown space. No result changes."""
    objectives = plan.spec.objectives
    added = [axis for axis in plan.space.axes if axis.name not in stored.axes]
    for trial in ledger.trials:
        on_added = {
            axis.name: trial.settings[axis.name] for axis in added if axis.applies(trial.settings)
        }
        idle = plan.space.find_idle(trial.settings)
        trial.chosen = trial.chosen | on_added
        acting = {name: value for name, value in on_added.items() if name not in idle}
        trial.parameters = trial.parameters | acting
        scored = {epoch.epoch: epoch.metrics or {} for epoch in folder.run(trial.name).history()}
        for index, rung in trial.rungs.items():
            known = scored.get(rung.epoch, {}) | rung.values
            if all(name in known for name in objectives):
                values = rung.values | {name: known[name] for name in objectives}
                trial.rungs[index] = dataclasses.replace(rung, values=values)
        folder.save_run(trial)
    confirmation = ledger.confirmation
    if confirmation and set(stored.objectives) != set(objectives) and not confirmation.outdated:
        # Other objectives are further chances for a false winner.
        looks = confirmation.earlier_looks + 1
        ledger.confirmation = dataclasses.replace(confirmation, outdated=True, earlier_looks=looks)
        folder.save_confirmation(ledger.confirmation)
    folder.set_journal_aside()
