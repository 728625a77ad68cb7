"""Creates or resumes a study, and runs whatever it has left to run."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedstudy import __version__
from sedstudy.analysis.study import Study
from sedstudy.config.space_file import Ablate, SpaceFile, shipped_spaces
from sedstudy.data import demo
from sedstudy.errors import InputError, Unfinished, count
from sedstudy.progress import Progress
from sedstudy.search.coordinator import Coordinator
from sedstudy.search.scheduler import Scheduler
from sedstudy.store import locking
from sedstudy.store.ledger import Launch, Ledger
from sedstudy.store.manifest import Manifest
from sedstudy.store.runs import RunRecord
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study import identity, plugin_versions
from sedstudy.study.automatic import resolved
from sedstudy.study.checking import check_budget, local_share, make_plan
from sedstudy.study.growing import carry_over, growth
from sedstudy.study.planning import Plan, data_path, space_of
from sedstudy.study.reusing import EarlierRuns
from sedstudy.study.space_files import stored_space
from sedstudy.study.workplace import Workplace
from sedstudy.training.trial_data import TrialData


@dataclass(frozen=True)
class Request:
    """What a launch is told, beside its space file."""

    data: str | Path | None = None
    """The dataset, if it is not the one that the space file names."""
    address: str | None = None
    """A Ray cluster's head, or None to start Ray on this machine."""
    harmless_edit: bool = False
    """The user's word that edits of the plug-ins change no result."""
    reuse: Sequence[str | Path] = ()
    """Other studies, whose runs are taken where they are the same."""
    only_ablate: Ablate | None = None
    """An ablation to run in place of the space file's phases."""


def run_study(folder: StudyFolder, file: SpaceFile, request: Request, progress: Progress) -> None:
    """Checks everything, caches the features, and runs the study's phases to their end.

    `folder` holds the study, or is new or empty.

    Raises:
        InputError: If anything is wrong before training starts. Nothing has changed then.
        Unfinished: If the study stopped early.
    """
    started = time.monotonic()
    for other in request.reuse:
        StudyFolder.open(other)
    plan = _plan(folder, file, request.data, request.address, progress)
    workplace = Workplace(folder.path, plan, request.address, progress)
    with locking.exclusive(folder.path), workplace:
        manifest, ledger, trial_data = _open_or_create(
            folder, plan, request.harmless_edit, workplace, progress
        )
        folds = plan.dataset.fold_count
        scheduler = Scheduler(plan.space, plan.spec, manifest.data_fingerprint, folds)
        if request.only_ablate:
            scheduler.only_ablate(request.only_ablate)
        digests = plugin_versions.plugin_digests(plan.plugins)
        launch = Launch(identity.now(), identity.versions(), digests)
        launch.preparing_seconds = time.monotonic() - started
        launch.parallel = ledger.launches[-1].parallel if ledger.launches else 1
        coordinator = Coordinator(folder, ledger, scheduler, launch, progress)
        coordinator.find_earlier = EarlierRuns(request.reuse, manifest, digests, progress)
        if coordinator.next_run():
            coordinator.begin()
            workplace.run_jobs(coordinator, trial_data)
        else:
            more = "--runs" if request.only_ablate else "the budget or the time"
            progress.note(f"Nothing is left to train. Raise {more} to extend the study.")
        coordinator.end()


def check_outcome(study: Study) -> None:
    """Checks that a study which has nothing left to run has what it set out to get.

    Raises:
        Unfinished: If no trial is complete, or a run that the confirmation needs has failed.
    """
    failed = study.failed_runs
    if not (study.front_numbers or failed):
        raise Unfinished("The time ran out before any trial ended. Give a longer --within.")
    if not study.front_numbers:
        raise _failed("No trial is complete", failed[-1])
    manifest = study.manifest
    mendable = {run.purpose: run for run in failed if not run.is_settled}
    if manifest.confirm and not study.is_confirmed:
        if "confirmation" in mendable:
            raise _failed("The confirmation is incomplete", mendable["confirmation"])
        raise Unfinished("The time ran out before the confirmation ended. Give a longer --within.")
    ablated = manifest.ablate and (manifest.ablate.trial or study.recommended)
    if "ablation" in mendable and mendable["ablation"].trial == ablated:
        raise _failed("The ablation is incomplete", mendable["ablation"])


def _failed(problem: str, run: RunRecord) -> Unfinished:
    assert run.failure is not None
    return Unfinished(f"{problem}. The last failure was {run.name}:\n{run.failure.text}")


def _plan(
    folder: StudyFolder,
    file: SpaceFile,
    data: str | Path | None,
    address: str | None,
    progress: Progress,
) -> Plan:
    share = local_share(file, on_cluster=address is not None)
    manifest = None
    if not folder.has_study():
        locking.refuse_other_contents(folder.path)
        file = resolved(file, data, share, progress)
    else:
        manifest, ledger = folder.load()
        if file.spec.auto or _began_with_an_earlier_copy(manifest, file):
            progress.note(
                f"The study keeps the settings and axes that {file.path.name} gave it at first. "
                "To change them, edit and launch its report/space.yaml."
            )
            file = stored_space(manifest, ledger, _still_applying(file, data))
    space = space_of(file, manifest.space if manifest else None)
    stored = identity.stored_choice(folder, manifest) if manifest else None
    plan = make_plan(file, space, data, progress, stored)
    check_budget(plan)
    _check_named_trials(plan, len(ledger.trials) if manifest else 0)
    plan.announce(progress)
    return plan


def _began_with_an_earlier_copy(manifest: Manifest, file: SpaceFile) -> bool:
    """A shipped space may change with a release, and the same line must still resume its study."""
    is_shipped = file.path in shipped_spaces().values() and file.path.stem == manifest.name
    return is_shipped and manifest.versions["sedstudy"] != __version__


def _still_applying(file: SpaceFile, data: str | Path | None) -> dict[str, Any]:
    """What a space file still decides when a study goes on with its stored definition."""
    keys: dict[str, Any] = {}
    if file.spec.auto:
        keys = file.spec.model_dump(include={"budget", "confirm", "ablate", "resources"})
    is_demo = data is None and file.spec.data == demo.NAME
    keys["data"] = demo.NAME if is_demo else str(data_path(file, data).absolute())
    return {key: keys[key] for key in keys if key not in file.overrides} | dict(file.overrides)


def _check_named_trials(plan: Plan, existing: int) -> None:
    spec = plan.spec
    trials = max(existing, plan.space.summary(spec).trials or 0)
    named = [*((spec.confirm and spec.confirm.trials) or ()), spec.ablate and spec.ablate.trial]
    if missing := [number for number in named if number and number >= trials]:
        raise InputError(f"There is no trial {missing[0]}: the study has {trials}, counted from 0.")


def _open_or_create(
    folder: StudyFolder, plan: Plan, harmless_edit: bool, workplace: Workplace, progress: Progress
) -> tuple[Manifest, Ledger, TrialData]:
    if not folder.has_study():
        trial_data = plan.trial_data(progress, helpers=workplace.build_features)
        manifest = identity.create_study(folder, plan, trial_data)
        folder.save_manifest(manifest)
        return manifest, Ledger(), trial_data

    manifest, ledger = folder.load()
    identity.refuse_changes(folder, manifest, ledger, plan)
    if harmless_edit:
        digests = plugin_versions.plugin_digests(plan.plugins)
        plugin_versions.accept_edits(ledger, digests, manifest.plugins)
    stale = plugin_versions.stale_runs(ledger, manifest.plugins)
    plugin_versions.refuse_edits(
        stale,
        "Undo the edit, or choose another --out. If it changes no result, add --harmless-edit.",
    )
    trial_data = plan.trial_data(progress, helpers=workplace.build_features)
    identity.refuse_other_embeddings(folder, manifest, trial_data)

    folder.upgrade(manifest, ledger)
    if changes := growth(manifest.space, identity.definition_of(plan)):
        kept = count(len(ledger.trials), "trial")
        progress.note(f"The study grows: {'; '.join(changes)}. It keeps its {kept} and all runs.")
        carry_over(folder, ledger, manifest.space, plan)
    manifest = identity.updated(manifest, plan)
    origins = identity.origins_of(trial_data) | manifest.embeddings
    manifest = dataclasses.replace(manifest, embeddings=origins)
    folder.save_manifest(manifest)
    for run in {run.name: run for runs in stale.values() for run in runs}.values():
        if not run.superseded:
            progress.note(f"A plug-in has been edited, so {run.name} starts again.")
            run.rungs = {}
            _start_afresh(folder, run)
    for name, path in folder.missing_outputs(ledger).items():
        progress.note(f"{path} is missing, so {name} is trained again.")
        _start_afresh(folder, ledger[name])
    return manifest, ledger, trial_data


def _start_afresh(folder: StudyFolder, run: RunRecord) -> None:
    folder.run(run.name).discard_progress()
    run.state = "running"
    run.metrics = {}
    run.inherited_epochs = 0
    folder.save_run(run)
