"""The commands that export a model and use it."""

import copy
from collections.abc import Sequence
from pathlib import Path

from sedstudy.errors import InputError
from sedstudy.inference.model import Model
from sedstudy.inference.predicting import Predicted, PredictionTask
from sedstudy.progress import Progress
from sedstudy.study.opening import open_model


def export(
    folder: str | Path,
    trial: int | str | None,
    out: str | Path,
    seed: int | None = None,
    *,
    seeds: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    data: str | Path | None = None,
    progress: Progress | None = None,
) -> Path:
    """Writes a trial's weights as a self-contained model, and returns its path.

    Args:
        folder: A study, or a folder from `train`, which needs no `trial`.
        trial: Its number, or `best` for the recommended one.
        out: A safetensors file, or one whose name ends in `.onnx`.
        seed: Takes this confirmation run's weights.
        seeds: `all` takes all its confirmation runs, as one ensemble.
        precision: Sets each class's threshold to reach this on validation.
        recall: Does the same for this.
        data: For a dataset that moved. The last three arguments need it.
        progress: Is told what happens.
    """
    from sedstudy.study.exporting import Export, export_model

    path = Path(out).expanduser()
    request = Export(trial, seed, seeds, precision, recall, data)
    export_model(Path(folder).expanduser(), request, path, progress or Progress())
    return path


def load_model(path: str | Path, allow_plugins: bool = False) -> Model:
    """Loads an exported model. Importing its plug-ins runs their code, so it must be allowed."""
    return open_model(Path(path).expanduser(), allow_plugins)


def predict(
    model: str | Path | Model,
    audio: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    scores: str | Path | None = None,
    embeddings: str | Path | None = None,
    allow_plugins: bool = False,
    progress: Progress | None = None,
    overwrite: bool = False,
    format: str = "dcase",
    threshold: float | None = None,
) -> Predicted:
    """Detects events in files or folders of audio, and returns them.

    Args:
        model: An exported model, or its path.
        audio: One or more files or folders.
        out: The table of events to write, if any. `-` is standard output.
        scores: A folder for a score file per clip, if any.
        embeddings: The folder of the clips' arrays, for a model that was trained on arrays.
        allow_plugins: Whether the plug-ins that the model names may be imported.
        progress: Is told what happens.
        overwrite: Whether files that exist may be replaced.
        format: With `raven` or `audacity`, `out` is a folder that gets a file per recording.
        threshold: Takes the place of the model's own thresholds.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is {threshold}. It should be from 0 to 1.")
    progress = progress or Progress()
    arguments = [audio] if isinstance(audio, str | Path) else audio
    task = PredictionTask.of(arguments, out, scores, format, progress)
    if isinstance(model, Model):
        task.check_outputs(None, overwrite)
    else:
        task.check_outputs(Path(model).expanduser(), overwrite)
        model = load_model(model, allow_plugins)
    if threshold is not None:
        model = copy.copy(model)
        model.thresholds = [threshold] * len(model.classes)
    return task.run(model, embeddings, progress)
