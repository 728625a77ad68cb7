"""Trains a space's baseline as one run in this process, without Ray or Optuna."""

import dataclasses
from pathlib import Path

from sedstudy.config.space_file import SpaceFile
from sedstudy.data.dataset import NOBODY
from sedstudy.data.loading import StoredChoice
from sedstudy.data.summary import Coverage, summarise
from sedstudy.errors import InputError, Unfinished, some_of
from sedstudy.files import digest_of
from sedstudy.progress import Progress
from sedstudy.search.pruning import rung_epochs
from sedstudy.store import locking
from sedstudy.store.manifest import FORMAT_VERSION, SingleRun
from sedstudy.store.outputs import Decoding, RunResult
from sedstudy.store.run_folder import RunFolder
from sedstudy.store.single_run import read_single_run, save_single_run
from sedstudy.study import identity, plugin_versions
from sedstudy.study.automatic import resolved
from sedstudy.study.checking import local_share, make_plan
from sedstudy.study.planning import Plan, space_of
from sedstudy.training.base import Diverged
from sedstudy.training.catalogue import plugins_in
from sedstudy.training.hardware import keep_freed_pages
from sedstudy.training.trial import describe_epoch, run_trial


def train_alone(
    folder: RunFolder, file: SpaceFile, data: str | Path | None, all_data: bool, progress: Progress
) -> tuple[RunResult, Coverage]:
    """Trains the baseline into a folder, or goes on with the run that is there.

    With `all_data` it trains on the validation clips too, and has no scores.

    Returns:
        The result, and how many of the listed validation clips it rests on.

    Raises:
        InputError: If the input is wrong, or the folder holds anything but this run.
        Unfinished: If the run diverges.
    """
    file = resolved(file, data, local_share(file, on_cluster=True), progress)
    space = space_of(file)
    stored = read_single_run(folder.path)
    if stored is None:
        locking.refuse_other_contents(folder.path)
    else:
        # What the file leaves unsaid stays as the run began, whatever the defaults have become.
        catalogue = space.catalogue.with_defaults(stored.defaults, {})
        space = dataclasses.replace(space, catalogue=catalogue)
    choice = StoredChoice(stored.split, None) if stored else None
    plan = make_plan(file, space, data, progress, choice)
    decoding = _decoding_from_study(plan) if all_data else None
    if all_data:
        plan = _with_validation_in_training(plan)
    plan.announce(progress)
    run = _describe(plan)
    settings = run.settings
    with locking.exclusive(folder.path):
        if stored and (changed := _differences(stored, run)):
            raise InputError(
                f"{folder.path} holds a run that differs in {some_of(changed)}. "
                "Choose another --out."
            )
        trial_data = plan.trial_data(progress, baseline_only=True)
        trial_data = dataclasses.replace(trial_data, decoding=decoding)
        run = dataclasses.replace(run, embeddings=identity.origins_of(trial_data))
        if stored and not identity.accepts_origins(stored.embeddings, run.embeddings):
            raise InputError(
                f"{folder.path} holds a run on other embeddings. Choose another --out."
            )
        save_single_run(folder.path, run)

        keep_freed_pages()
        shares = plan.spec.pruning.rungs if plan.spec.pruning else []
        rungs = list(rung_epochs(shares, settings["train.epochs"]).values())
        try:
            for epoch in run_trial(settings, trial_data, folder.claim(settings), rungs):
                progress.note(describe_epoch(epoch, settings, trial_data.objectives).capitalize())
        except Diverged as error:
            raise Unfinished(str(error)) from None
        folder.close()
    return folder.result(), summarise(plan.dataset).parts["validation"].coverage


def _decoding_from_study(plan: Plan) -> Decoding:
    given = plan.spec.decoding
    if given is None:
        raise InputError(
            "--all-data leaves nothing to choose thresholds on, so it takes them from a study. "
            "Give --space a trial's file from that study's report/finalists folder."
        )
    classes = plan.dataset.classes
    if given.classes != classes or not len(classes) == len(given.post) == len(given.thresholds):
        raise plan.file.document.error(("decoding",), "it is not for this data's classes.")
    return Decoding(given.post, given.thresholds)


def _with_validation_in_training(plan: Plan) -> Plan:
    parts = {role: list(clips) for role, clips in plan.dataset.parts.items()}
    for clip in parts["validation"]:
        is_crowd = parts["crowd"] and NOBODY not in clip.annotations
        parts["crowd" if is_crowd else "strong"].append(clip)
    return dataclasses.replace(plan, dataset=dataclasses.replace(plan.dataset, parts=parts))


def _describe(plan: Plan) -> SingleRun:
    settings = plan.space.baseline.settings
    return SingleRun(
        format_version=FORMAT_VERSION,
        classes=plan.dataset.classes,
        objectives=plan.spec.objectives,
        data_fingerprint=digest_of(identity.clip_list(plan.dataset.parts)),
        settings=settings,
        defaults=plan.space.catalogue.complete({}),
        split=plan.dataset.split,
        embeddings={},
        plugins=plugin_versions.plugin_digests(plugins_in(settings)),
        plugin_folder=str(plan.plugin_folder),
    )


def _differences(stored: SingleRun, given: SingleRun) -> list[str]:
    changed = [name for name, value in stored.settings.items() if given.settings.get(name) != value]
    added = given.settings.keys() - stored.settings.keys()
    changed += sorted(name for name in added if name.startswith("trainer."))
    for name in ("classes", "objectives", "data_fingerprint"):
        if getattr(stored, name) != getattr(given, name):
            changed.append(name)
    edited = plugin_versions.edited_modules(stored.plugins, given.plugins, {})
    return changed + [f"the code of {module}" for module in edited]
