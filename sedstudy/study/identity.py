"""What a study is. It is written at the first launch, and every later launch must agree with it."""

import dataclasses
import datetime
import importlib.metadata
import json
import math
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sedstudy import __version__
from sedstudy.config.catalogue import options_of
from sedstudy.data.annotators import compare_annotators
from sedstudy.data.dataset import Clip, Dataset
from sedstudy.data.loading import StoredChoice, load_dataset
from sedstudy.data.summary import summarise
from sedstudy.errors import InputError, some_of
from sedstudy.features.encoder import is_accepted_origin
from sedstudy.files import digest_of
from sedstudy.metrics.events import HOUR
from sedstudy.options import is_plugin
from sedstudy.progress import Progress
from sedstudy.store.data_records import ClipList, Grouping
from sedstudy.store.ledger import Ledger
from sedstudy.store.manifest import FORMAT_VERSION, Definition, Manifest, Origins
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study.growing import why_objectives_cannot_change
from sedstudy.study.planning import Plan
from sedstudy.training.trial_data import TrialData

_PACKAGES = (
    "torch",
    "torchaudio",
    "ray",
    "optuna",
    "numpy",
    "numba",
    "av",
    "psds_eval",
    "sed_eval",
)


def now() -> str:
    """The time in UTC, as the records give it."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def versions() -> dict[str, str]:
    """The versions of the software that a result depends on."""
    packages = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"sedstudy": __version__, "python": platform.python_version(), **packages}


def clip_list(parts: Mapping[str, list[Clip]]) -> ClipList:
    """Lists each part's clips, as their names and fingerprints."""
    return {
        role: [(clip.name, clip.fingerprint) for clip in clips] for role, clips in parts.items()
    }


def _grouping_of(dataset: Dataset) -> Grouping:
    scored = [*dataset.parts["validation"], *dataset.parts["test"]]
    scored += [clip for fold in dataset.other_folds for clip in fold["validation"]]
    return Grouping(
        other_folds=[clip_list(fold) for fold in dataset.other_folds],
        units={clip.fingerprint: clip.unit for clip in scored if clip.family or clip.group},
    )


def origins_of(data: TrialData) -> Origins:
    """Tells where each source's embeddings come from."""
    return {
        embedding.source: [inputs.embedding_origin]
        for (_, embedding), inputs in data.inputs.items()
        if inputs.embedding_origin
    }


def accepts_origins(stored: Origins, given: Origins) -> bool:
    """Whether each source of embeddings that was stored is still the same."""
    return all(
        is_accepted_origin(origin, stored[source])
        for source, (origin,) in given.items()
        if source in stored
    )


def stored_choice(folder: StudyFolder, manifest: Manifest) -> StoredChoice:
    """Reads what a study has settled about its data, for loading that data again."""
    clips = folder.clips() if manifest.keeps_clips else None
    return StoredChoice(folder.split(), clips, manifest.classes)


def reload_dataset(
    folder: StudyFolder, manifest: Manifest, data: str | Path | None, progress: Progress
) -> Dataset:
    """Loads a study's dataset from where it last was, or from `data`.

    Raises:
        InputError: If it is gone, or has changed.
    """
    if data is None and not Path(manifest.data).exists():
        raise InputError(
            f"The study's data is no longer at {manifest.data}. Give its place with --data."
        )
    stored = stored_choice(folder, manifest)
    dataset = load_dataset(Path(data or manifest.data), progress, stored, manifest.layout)
    if changes := list(data_changes(folder, manifest, dataset)):
        raise InputError(f"{dataset.origin} is not the study's dataset: {'; '.join(changes)}.")
    return dataset


def create_study(folder: StudyFolder, plan: Plan, data: TrialData) -> Manifest:
    """Stores a new study's data, and returns its manifest, which the caller is to store."""
    dataset = plan.dataset
    annotators = plan.space.baseline.settings["eval.annotators"]
    folder.save_data(
        clips=clip_list(dataset.parts),
        split=dataset.split,
        grouping=_grouping_of(dataset),
        summary=summarise(dataset),
        annotators=compare_annotators(dataset.parts["crowd"], dataset.classes),
        validation=dataset.truth("validation", annotators)[0],
    )
    fingerprints = [[clip.fingerprint for clip in clips] for clips in dataset.parts.values()]
    return Manifest(
        format_version=FORMAT_VERSION,
        name=plan.file.path.stem,
        created=now(),
        versions=versions(),
        space=definition_of(plan),
        classes=dataset.classes,
        data_fingerprint=digest_of(fingerprints),
        embeddings=origins_of(data),
        notes=plan.notes,
        **_changeable(plan),
    )


def updated(manifest: Manifest, plan: Plan) -> Manifest:
    """Takes into a manifest what a later launch may change."""
    return dataclasses.replace(manifest, space=definition_of(plan), **_changeable(plan))


def _changeable(plan: Plan) -> dict[str, Any]:
    return {
        "budget": plan.spec.budget,
        "confirm": plan.spec.confirm,
        "ablate": plan.spec.ablate,
        "resources": plan.spec.resources,
        "search": plan.space.summary(plan.spec),
        "data": str(plan.dataset.origin),
        "include": dict(plan.space.included),
        "layout": plan.spec.layout,
        "plugin_folder": str(plan.plugin_folder),
    }


def definition_of(plan: Plan) -> Definition:
    """Puts a plan's space as a study stores it."""
    space = plan.space
    defaults = space.catalogue.complete({})
    type_defaults: dict[str, dict[str, Any]] = {}
    for slot in space.catalogue.slots:
        for kind in plan.values_of(slot.key):
            if kind != defaults[slot.key]:
                settings = space.catalogue.complete({slot.key: kind})
                for name in options_of(slot.prefix, slot.load(kind).Options):
                    type_defaults.setdefault(kind, {})[name] = settings[name]
    return Definition(
        fixed=space.fixed,
        axes={axis.name: axis.to_mapping() for axis in space.axes},
        baseline=space.baseline_choices,
        defaults=defaults,
        type_defaults=type_defaults,
        split=plan.dataset.split_request,
        objectives=plan.spec.objectives,
        sampler=plan.spec.sampler,
        pruning=plan.spec.pruning,
    )


def refuse_changes(folder: StudyFolder, manifest: Manifest, ledger: Ledger, plan: Plan) -> None:
    """Checks that a plan is that of the stored study, or one that it can grow into.

    Raises:
        InputError: With each difference in the space or the data.
    """
    changes = list(_space_changes(manifest.space, definition_of(plan)))
    changes += why_objectives_cannot_change(manifest.space, plan, ledger)
    changes += data_changes(folder, manifest, plan.dataset)
    _refuse(folder, changes)


def refuse_other_embeddings(folder: StudyFolder, manifest: Manifest, data: TrialData) -> None:
    """Checks that the encoders or arrays are those that the study began with.

    Raises:
        InputError: If one has changed.
    """
    if not accepts_origins(manifest.embeddings, origins_of(data)):
        _refuse(folder, [f"the embeddings from {some_of(list(manifest.embeddings))} have changed"])


def _refuse(folder: StudyFolder, changes: list[str]) -> None:
    if changes:
        listed = "".join(f"\n  {change}" for change in changes)
        raise InputError(
            f"{folder.path} holds a different study, whose trials would not be comparable:"
            f"{listed}\nUndo the change to go on with it, or choose another --out. "
            "The axes, include, budget, confirm, ablate, resources and the data's "
            "location may change."
        )


def _space_changes(stored: Definition, given: Definition) -> Iterator[str]:
    searched = {*stored.axes, *given.axes}
    in_baseline = {*stored.baseline, *given.baseline, *searched}
    before = _by_name(stored, in_baseline, searched)
    after = _by_name(given, in_baseline, searched)
    for name in sorted(before.keys() | after.keys()):
        # The options of a type come and go with that type's place on an axis.
        comes_with_a_type = (name in before) != (name in after) and name.startswith("the default")
        if before.get(name) != after.get(name) and not comes_with_a_type:
            old = json.dumps(before.get(name))
            yield f"{name} was {old} and is now {json.dumps(after.get(name))}"


def _by_name(space: Definition, in_baseline: set[str], searched: set[str]) -> dict[str, Any]:
    """Flattens what must stay into the names that a message about a change shows."""
    values = space.defaults | space.fixed
    flat = {name: value for name, value in values.items() if name not in searched}
    for name in in_baseline:
        flat[f"baseline.{name}"] = space.baseline.get(name, values.get(name))
    for kind in filter(is_plugin, space.type_defaults):
        for name, default in space.type_defaults[kind].items():
            flat[f"the default {name} of {kind}"] = default
    return flat | {
        "sampler": space.sampler.model_dump(),
        "pruning": space.pruning and space.pruning.model_dump(),
        "the dataset's split": space.split,
    }


def data_changes(folder: StudyFolder, manifest: Manifest, dataset: Dataset) -> Iterator[str]:
    """Describes each way in which a dataset is not the study's."""
    if manifest.classes != dataset.classes:
        before = some_of(manifest.classes, 20)
        yield f"the classes were {before} and are now {some_of(dataset.classes, 20)}"
        return
    changes = list(_clip_changes(folder, dataset))
    yield from changes or _grouping_changes(folder.grouping(), dataset)


def _grouping_changes(stored: Grouping | None, dataset: Dataset) -> Iterator[str]:
    """Runs are paired on the same folds and on the same draws of the same groups."""
    if stored is None:
        return
    given = _grouping_of(dataset)
    if stored.units != given.units:
        yield "the scored clips have other groups, or their groups have other names"
    for before, after in zip(stored.other_folds, given.other_folds, strict=False):
        if any(_fingerprints(before[role]) != _fingerprints(after[role]) for role in before):
            yield "the folds hold other clips"
            return


def _fingerprints(clips: list[tuple[str, str]]) -> list[str]:
    return [fingerprint for _, fingerprint in clips]


def _clip_changes(folder: StudyFolder, dataset: Dataset) -> Iterator[str]:
    stored = folder.clips()
    summaries = folder.data_summary().parts
    for role, clips in clip_list(dataset.parts).items():
        earlier = stored.get(role, [])
        if _fingerprints(earlier) != _fingerprints(clips):
            yield f"the {role} clips have changed: {_describe_change(earlier, clips)}"
        elif clips:
            hours = sum(clip.duration for clip in dataset.parts[role]) / HOUR
            if not math.isclose(hours, summaries[role].hours):
                yield f"the {role} clips were decoded to another length when the study began"


def _describe_change(before: list[tuple[str, str]], after: list[tuple[str, str]]) -> str:
    gone = {name for name, _ in set(before) - set(after)}
    new = {name for name, _ in set(after) - set(before)}
    kinds = {"with other audio or labels": gone & new, "gone": gone - new, "new": new - gone}
    described = [
        f"{len(names):,} {kind} ({some_of(sorted(names), 3)})"
        for kind, names in kinds.items()
        if names
    ]
    return "; ".join(described) or "they come in another order"
