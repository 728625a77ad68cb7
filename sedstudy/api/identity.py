"""What a study is. It is written at the first launch, and every later launch must agree with it."""

import datetime
import hashlib
import importlib.metadata
import json
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sedstudy import __version__
from sedstudy.api.checking import summarise_space
from sedstudy.api.planning import Plan
from sedstudy.config.catalogue import options_of
from sedstudy.config.space_file import Pruning, Study
from sedstudy.data.annotators import compare_annotators
from sedstudy.data.dataset import Dataset
from sedstudy.data.summary import summarise
from sedstudy.errors import InputError, some_of
from sedstudy.features.embeddings import is_same_origin
from sedstudy.files import digest_of, read_json, write_json
from sedstudy.progress import Progress
from sedstudy.store.study_folder import FORMAT_VERSION, LOCK, MANIFEST, StudyFolder
from sedstudy.training.catalogue import CATALOGUE
from sedstudy.training.trial_data import TrialData

_PACKAGES = (
    "torch",
    "torchaudio",
    "ray",
    "optuna",
    "numpy",
    "numba",
    "soundfile",
    "psds_eval",
    "sed_eval",
)


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def versions() -> dict[str, str]:
    return {"sedstudy": __version__, "python": platform.python_version()} | {
        name: importlib.metadata.version(name) for name in _PACKAGES
    }


def plugin_digests(plan: Plan) -> dict[str, str]:
    files = {
        module: getattr(sys.modules[module], "__file__", None)
        for module in (name.partition(":")[0] for name in plan.plugins)
    }
    return {
        module: hashlib.sha256(Path(file).read_bytes()).hexdigest()[:12]
        for module, file in files.items()
        if file
    }


def refuse_other_contents(path: Path, own: tuple[str, ...] = (LOCK, "data")) -> None:
    """For a folder that holds no study yet. `data` is what a first launch leaves if it is killed at once."""
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(f"--out {path} is a file. Name a new or empty folder.")
    names = sorted(entry.name for entry in path.iterdir()) if path.is_dir() else []
    if others := [
        name for name in names if not name.startswith(".") and not (name in own and LOCK in names)
    ]:
        raise InputError(
            f"--out {path} holds other files ({some_of(others, 3)}). Name a new or empty folder."
        )


def clip_fingerprints(dataset: Dataset) -> dict[str, list[list[str]]]:
    return {
        role: [[clip.name, clip.fingerprint] for clip in clips]
        for role, clips in dataset.parts.items()
    }


def keep_stored_pruning(folder: StudyFolder, study: Study) -> None:
    """What the space leaves unsaid about pruning stays as the study began, even if a release changes the default."""
    manifest = folder.manifest()
    if manifest and manifest["space"]["pruning"] and study.pruning:
        study.pruning = Pruning(
            **manifest["space"]["pruning"] | study.pruning.model_dump(exclude_unset=True)
        )


def keep_used_seeds(folder: StudyFolder, plan: Plan, progress: Progress) -> None:
    """Fewer seeds would drop runs that have been seen, and the failures among them."""
    stored, confirm = read_json(folder.confirmation_plan), plan.study.confirm
    if not (stored and confirm):
        return
    runs = {
        key: run for key, run in folder.confirmations().items() if key[0] in stored["finalists"]
    }
    ended = [seed for (_, seed), run in runs.items() if run.is_complete() or run.error()]
    if (used := max(ended, default=0) - plan.space.baseline.settings["train.seed"]) > confirm.seeds:
        progress.note(
            f"confirm.seeds stays at {used}, since finalists have already run on that many."
        )
        confirm.seeds = used


def refuse_changes(folder: StudyFolder, plan: Plan) -> None:
    manifest = folder.manifest()
    if manifest is None:
        return
    changes = [
        *_space_changes(manifest["space"], _definition(plan)),
        *data_changes(folder, plan.dataset),
    ]
    if changes:
        _refuse(folder, changes)


def _refuse(folder: StudyFolder, changes: list[str]) -> None:
    listed = "".join(f"\n  {change}" for change in changes)
    raise InputError(
        f"{folder.path} holds a different study, whose trials would not be comparable:{listed}\n"
        "Undo the change to go on with it, or choose another --out. "
        "Only budget, confirm, resources and the data's location may change."
    )


def write_study(folder: StudyFolder, plan: Plan, data: TrialData) -> None:
    """Creates the study, or updates what may change."""
    stored, dataset, study = folder.manifest(), plan.dataset, plan.study
    embeddings = {
        options[1].source: inputs.embedding_origin
        for options, inputs in data.inputs.items()
        if inputs.embedding_origin
    }
    if stored is None:
        write_json(folder.data_file("clips"), clip_fingerprints(dataset))
        write_json(folder.data_file("split"), dataset.split)
        write_json(folder.data_file("summary"), summarise(dataset))
        write_json(
            folder.data_file("annotators"),
            compare_annotators(dataset.parts["crowd"], dataset.classes),
        )
        truth, _ = dataset.truth("validation", plan.space.baseline.settings["eval.annotators"])
        write_json(folder.data_file("validation"), truth.to_json())
    elif changed := [
        name
        for name, origin in embeddings.items()
        if not is_same_origin(stored["embeddings"].get(name), origin)
    ]:
        _refuse(folder, [f"the embeddings from '{source}' have changed" for source in changed])
    manifest = stored or {
        "format_version": FORMAT_VERSION,
        "name": plan.file.path.stem,
        "created": now(),
        "versions": versions(),
        "space": _definition(plan),
        "classes": dataset.classes,
        "data_fingerprint": digest_of(
            [[clip.fingerprint for clip in clips] for clips in dataset.parts.values()]
        ),
        "embeddings": embeddings,
        "notes": plan.notes,
    }
    manifest |= study.model_dump(include={"budget", "confirm", "resources"})
    manifest |= {
        "search": summarise_space(plan),
        "data": str(dataset.origin),
        "plugin_folder": str(plan.plugin_folder),
    }
    write_json(folder.path / MANIFEST, manifest)


def _definition(plan: Plan) -> dict[str, Any]:
    space = plan.space
    of_types = {
        f"the default {name} of {kind}": option.default
        for slot in CATALOGUE.slots
        for kind in plan.values_of(slot.key)
        for name, option in options_of(slot.prefix, slot.load(kind).Options).items()
        if kind != slot.default
    }
    return {
        "fixed": space.fixed,
        "axes": {axis.name: axis.to_mapping() for axis in space.axes},
        "baseline": space.baseline_choices,
        "defaults": CATALOGUE.complete({}) | of_types,
        "split": plan.dataset.split_request,
        **plan.study.model_dump(include={"objectives", "sampler", "pruning"}),
    }


def _space_changes(stored: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[str]:
    def flat(space: Mapping[str, Any]) -> dict[str, Any]:
        # An option that only a later release has is at its default in the stored study.
        values = given["defaults"] | space["defaults"] | space["fixed"]
        in_baseline = {*stored["baseline"], *given["baseline"]}
        baseline = {
            f"baseline.{name}": space["baseline"].get(name, values.get(name))
            for name in in_baseline
        }
        others = {
            "objectives": list(map(list, space["objectives"].items())),
            "sampler": space["sampler"],
            "pruning": space["pruning"] and Pruning(**space["pruning"]).model_dump(),
            "the dataset's split": space["split"],
        }
        return values | space["axes"] | baseline | others

    before, after = flat(stored), flat(given)
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield f"{name} was {json.dumps(before.get(name))} and is now {json.dumps(after.get(name))}"


def data_changes(folder: StudyFolder, dataset: Dataset) -> Iterator[str]:
    if (classes := folder.manifest()["classes"]) != dataset.classes:
        yield f"the classes were {some_of(classes, 20)} and are now {some_of(dataset.classes, 20)}"
        return
    stored = read_json(folder.data_file("clips"), {})
    for role, clips in clip_fingerprints(dataset).items():
        before = stored.get(role, [])
        if [mark for _, mark in before] == [mark for _, mark in clips]:
            continue
        gone, new = (
            {name for name, _ in set(map(tuple, one)) - set(map(tuple, other))}
            for one, other in ((before, clips), (clips, before))
        )
        kinds = {"with other audio or labels": gone & new, "gone": gone - new, "new": new - gone}
        described = "; ".join(
            f"{len(names):,} {kind} ({some_of(sorted(names), 3)})"
            for kind, names in kinds.items()
            if names
        )
        yield f"the {role} clips have changed: {described or 'they come in another order'}"
