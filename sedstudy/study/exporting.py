"""Writes one run's weights or an ensemble's, with all that is needed to use them, as one file."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from torch import Tensor

from sedstudy import __version__
from sedstudy.analysis.study import Study
from sedstudy.errors import InputError, some_of
from sedstudy.files import check_writable, write_atomically
from sedstudy.inference.model import INFERENCE_OPTIONS
from sedstudy.inference.networks import read_weights
from sedstudy.options import Settings
from sedstudy.progress import Progress
from sedstudy.store.manifest import Origins
from sedstudy.store.model_file import FORMAT_VERSION, ModelDescription
from sedstudy.store.run_folder import RunFolder
from sedstudy.store.runs import RunRecord
from sedstudy.store.single_run import read_single_run
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study import plugin_versions
from sedstudy.study.decoding import Target, tune_decoding
from sedstudy.study.identity import reload_dataset

_OTHER_FORMATS = (
    *(".ort", ".pt", ".pth", ".ptl", ".pte", ".pt2", ".jit", ".torchscript", ".ckpt"),
    *(".bin", ".h5", ".hdf5", ".keras", ".pb", ".tflite", ".mlmodel", ".mlpackage", ".engine"),
    *(".gguf", ".pkl", ".pickle", ".joblib", ".npy", ".npz", ".zip", ".tar", ".gz", ".json"),
)
"""Suffixes that would make other programs take the file for something that it is not."""


@dataclass(frozen=True)
class Export:
    """What `export` was asked for. `api.export` describes the fields."""

    trial: int | str | None
    seed: int | None
    seeds: str | None
    precision: float | None
    recall: float | None
    data: str | Path | None

    def __post_init__(self) -> None:
        if self.seeds not in (None, "all") or (self.seeds and self.seed is not None):
            raise InputError("Give --seed for one run, or '--seeds all' for an ensemble.")
        if self.precision is not None and self.recall is not None:
            raise InputError("Give --precision or --recall. A threshold can be set for only one.")
        if self.target and not 0 < self.target.value <= 1:
            raise InputError(f"--{self.target.measure} should be above 0 and at most 1.")

    @property
    def target(self) -> Target | None:
        """What the thresholds are to reach, if anything."""
        if self.precision is not None:
            return Target("precision", self.precision)
        return None if self.recall is None else Target("recall", self.recall)

    @property
    def needs_tuning(self) -> bool:
        """Whether post-processing and thresholds are chosen anew."""
        return bool(self.seeds or self.target)


def export_model(folder: Path, request: Export, out: Path, progress: Progress) -> None:
    """Exports runs of a study, or the run in a folder from `train`.

    Raises:
        InputError: If there is no such complete run, or `out` is taken or names another format.
    """
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(
            f"--out {out}: a model is a safetensors or an ONNX file, and not {out.suffix}. "
            f"Name it {out.with_suffix('.safetensors').name} or {out.with_suffix('.onnx').name}."
        )
    is_onnx = out.suffix.lower() == ".onnx"
    if single := read_single_run(folder):
        runs = [_single_run(folder, request)]
        if is_onnx:
            plugin_versions.import_plugins(single.settings, Path(single.plugin_folder))
        description = _describe(runs[0], single.settings, single.classes, single.embeddings)
    else:
        study = Study(StudyFolder.open(folder))
        records = _chosen_runs(study, request)
        if is_onnx or request.needs_tuning:
            plugin_versions.import_as_they_ran(study.manifest, records)
        runs, description = _from_study(study, records, request, progress)
    content = _as_onnx(runs, description) if is_onnx else _as_safetensors(runs, description)
    if out.is_dir() or (out.is_file() and out.read_bytes() != content):
        raise InputError(f"--out {out} exists. Choose another name, or remove it.")
    check_writable(out)
    write_atomically(out, content)


def _single_run(folder: Path, request: Export) -> RunFolder:
    if request.seed is not None or request.seeds:
        raise InputError(
            f"{folder} holds one run from 'train', so --seed has nothing to choose from."
        )
    if request.target:
        raise InputError(f"--{request.target.measure} needs a study, and {folder} is one run.")
    if not RunFolder(folder).has_result():
        raise InputError(f"{folder} holds no finished run.")
    return RunFolder(folder)


def _from_study(
    study: Study, runs: list[RunRecord], request: Export, progress: Progress
) -> tuple[list[RunFolder], ModelDescription]:
    manifest = study.manifest
    folders = [study.folder.run(run.name) for run in runs]
    description = _describe(folders[0], runs[0].settings, manifest.classes, manifest.embeddings)
    if not request.needs_tuning:
        return folders, description
    dataset = reload_dataset(study.folder, manifest, request.data, progress)
    tuned = tune_decoding(study, runs, dataset, request.target)
    for note in tuned.notes:
        progress.note(note)
    members = [run.seed for run in runs] if request.seeds else []
    changes = {"decoding": tuned.decoding, "validation": tuned.metrics, "members": members}
    return folders, dataclasses.replace(description, **changes)  # type: ignore[arg-type]


def _chosen_runs(study: Study, request: Export) -> list[RunRecord]:
    trial = study.recommended if request.trial == "best" else request.trial
    if not str(trial).isdecimal() or int(str(trial)) >= len(study.records):
        front = some_of(list(map(str, study.front_numbers)), 20) or "none"
        raise InputError(
            f"--trial should be 'best' or one of the study's trials. On the front: {front}."
        )
    trial = int(str(trial))
    fresh = [run for run in study.confirmation_runs if run.trial == trial]
    if request.seeds:
        # Runs that the confirmation has left out are not in the ensemble that `test` scores.
        members = study.fresh_runs(trial) or fresh
        if len(members) < 2:
            raise InputError(f"Trial {trial} has no confirmation runs to make an ensemble of.")
        return members
    run = study.run(trial, request.seed)
    if request.trial == "best" and request.seed is None:
        run = study.typical_run(trial)
    if run and run.state == "complete":
        return [run]
    if run and run.purpose == "search":
        raise InputError(f"Trial {trial} is {run.state}. Only complete trials keep weights.")
    seeds = some_of([str(run.seed) for run in fresh], 20) or "none"
    raise InputError(
        f"Trial {trial} has no confirmation run on seed {request.seed}. Its seeds: {seeds}."
    )


def _describe(
    run: RunFolder, settings: Settings, classes: list[str], origins: Origins
) -> ModelDescription:
    if settings.get("trainer.type") == "command":
        raise InputError(f"A script keeps its own weights, and these are in {run.script_folder}.")
    result = run.result()
    acting = {name: value for name, value in settings.items() if name.startswith(INFERENCE_OPTIONS)}
    if "trainer.type" in settings:
        acting = dict(settings)
    return ModelDescription(
        format_version=FORMAT_VERSION,
        sedstudy=__version__,
        classes=classes,
        settings=acting,
        seed=settings["train.seed"],
        validation=result.metrics,
        decoding=result.decoding,
        sizes=result.sizes,
        embedding_origins=origins.get(settings.get("embeddings.source", ""), []),
    )


def _as_safetensors(runs: Sequence[RunFolder], description: ModelDescription) -> bytes:
    weights: dict[str, Tensor] = {}
    for place, run in enumerate(runs):
        prefix = f"{place}." if description.members else ""
        weights |= {prefix + name: tensor for name, tensor in read_weights(run.weights).items()}
    return safetensors.torch.save(weights, description.metadata)


def _as_onnx(runs: Sequence[RunFolder], description: ModelDescription) -> bytes:
    from sedstudy.inference.onnx_file import to_onnx

    return to_onnx([run.weights for run in runs], description)
