"""Writes one run's weights, with all that is needed to use them, as one file."""

from pathlib import Path

import safetensors.torch

from sedstudy import __version__
from sedstudy.analysis.study import Study
from sedstudy.errors import InputError, some_of
from sedstudy.files import check_writable, write_atomically
from sedstudy.inference.model import INFERENCE_OPTIONS, read_weights
from sedstudy.options import Settings
from sedstudy.store.manifest import Origins
from sedstudy.store.model_file import FORMAT_VERSION, ModelDescription
from sedstudy.store.run_folder import RunFolder
from sedstudy.store.runs import RunRecord
from sedstudy.store.single_run import read_single_run
from sedstudy.store.study_folder import StudyFolder

_OTHER_FORMATS = (
    *(".onnx", ".ort", ".pt", ".pth", ".ptl", ".pte", ".pt2", ".jit", ".torchscript", ".ckpt"),
    *(".bin", ".h5", ".hdf5", ".keras", ".pb", ".tflite", ".mlmodel", ".mlpackage", ".engine"),
    *(".gguf", ".pkl", ".pickle", ".joblib", ".npy", ".npz", ".zip", ".tar", ".gz", ".json"),
)
"""Suffixes that would make other programs take the file for something that it is not."""


def export_model(folder: Path, trial: int | None, seed: int | None, out: Path) -> None:
    """Exports a run of a study, or the run in a folder from `train`.

    Raises:
        InputError: If there is no such complete run, or `out` is taken or names another format.
    """
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(
            f"--out {out}: a model is a safetensors file, and not {out.suffix}. "
            f"Name it {out.with_suffix('.safetensors').name}."
        )
    if single := read_single_run(folder):
        if seed is not None:
            raise InputError(
                f"{folder} holds one run from 'train', so --seed has nothing to choose from."
            )
        if not RunFolder(folder).has_result():
            raise InputError(f"{folder} holds no finished run.")
        content = _model(RunFolder(folder), single.settings, single.classes, single.embeddings)
    else:
        study = Study(StudyFolder.open(folder))
        run = _chosen_run(study, trial, seed)
        manifest = study.manifest
        stored = study.folder.run(run.name)
        content = _model(stored, run.settings, manifest.classes, manifest.embeddings)
    if out.is_dir() or (out.is_file() and out.read_bytes() != content):
        raise InputError(f"--out {out} exists. Choose another name, or remove it.")
    check_writable(out)
    write_atomically(out, content)


def _chosen_run(study: Study, trial: int | None, seed: int | None) -> RunRecord:
    if trial is None or not 0 <= trial < len(study.records):
        front = some_of(list(map(str, study.front_numbers)), 20) or "none"
        raise InputError(f"--trial should be one of the study's trials. On the front: {front}.")
    run = study.run(trial, seed)
    if run and run.state == "complete":
        return run
    if run and run.purpose == "search":
        raise InputError(f"Trial {trial} is {run.state}. Only complete trials keep weights.")
    seeds = [str(done.seed) for done in study.confirmation_runs if done.trial == trial]
    raise InputError(
        f"Trial {trial} has no confirmation run on seed {seed}. "
        f"Its seeds: {some_of(seeds, 20) or 'none'}."
    )


def _model(run: RunFolder, settings: Settings, classes: list[str], origins: Origins) -> bytes:
    result = run.result()
    acting = {name: value for name, value in settings.items() if name.startswith(INFERENCE_OPTIONS)}
    description = ModelDescription(
        format_version=FORMAT_VERSION,
        sedstudy=__version__,
        classes=classes,
        settings=acting,
        seed=settings["train.seed"],
        validation=result.metrics,
        decoding=result.decoding,
        sizes=result.sizes,
        embedding_origins=origins.get(settings["embeddings.source"], []),
    )
    return safetensors.torch.save(read_weights(run.weights), description.metadata)
