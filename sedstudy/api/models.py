"""The commands that export a model and use it."""

from collections.abc import Sequence
from pathlib import Path

from sedstudy.inference.model import Model, open_model
from sedstudy.inference.predicting import Predicted, PredictionTask
from sedstudy.progress import Progress
from sedstudy.training.catalogue import CATALOGUE
from sedstudy.training.hardware import best_device


def export(folder: str | Path, trial: int | None, out: str | Path, seed: int | None = None) -> Path:
    """Writes a trial's weights as a self-contained model, and returns its path.

    `seed` takes a confirmation run's weights. A folder from `train` needs no `trial`.
    """
    from sedstudy.study.exporting import export_model

    path = Path(out).expanduser()
    export_model(Path(folder).expanduser(), trial, seed, path)
    return path


def load_model(path: str | Path, allow_plugins: bool = False) -> Model:
    """Loads an exported model. Its plug-ins are imported only if allowed, as that runs their code."""
    return open_model(Path(path).expanduser(), CATALOGUE, best_device(), allow_plugins)


def predict(
    model: str | Path | Model,
    audio: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    scores: str | Path | None = None,
    embeddings: str | Path | None = None,
    allow_plugins: bool = False,
    progress: Progress | None = None,
    overwrite: bool = False,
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
    """
    progress = progress or Progress()
    arguments = [audio] if isinstance(audio, str | Path) else audio
    task = PredictionTask.of(arguments, out, scores, progress)
    if isinstance(model, Model):
        task.check_outputs(None, overwrite)
    else:
        task.check_outputs(Path(model).expanduser(), overwrite)
        model = load_model(model, allow_plugins)
    return task.run(model, embeddings, progress)
