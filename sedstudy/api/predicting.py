"""`predict`: events for audio files, from an exported model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sedstudy.data.audio import files_under
from sedstudy.data.labels import EVENT_COLUMNS, without_audio_suffix
from sedstudy.errors import InputError, some_of
from sedstudy.features.embeddings import ARRAYS
from sedstudy.files import write_atomically
from sedstudy.inference.model import Model, load_detector, read_description
from sedstudy.models.base import Sizes
from sedstudy.options import allow_imports_from, is_plugin
from sedstudy.progress import Progress
from sedstudy.training.catalogue import CATALOGUE
from sedstudy.training.hardware import best_device


@dataclass(frozen=True)
class Predicted:
    events: pd.DataFrame
    """DCASE's table. A clip without events has a row with only its name."""
    unreadable: dict[str, str]
    """Why each file that was left out could not be read."""


def load_model(path: str | Path, allow_plugins: bool = False) -> Model:
    """Plug-ins are looked for among installed packages, beside the model, and in the working folder."""
    path = Path(path).expanduser()
    description = read_description(path)
    try:
        plugins = [
            name
            for slot in CATALOGUE.slots
            if is_plugin(name := description["settings"].get(slot.key, ""))
        ]
        if plugins and not allow_plugins:
            raise InputError(
                f"it needs the plug-in {', '.join(plugins)}, and importing that runs its code. "
                "If you trust it, add --allow-plugins."
            )
        for folder in (path.absolute().parent, Path.cwd()) if plugins else ():
            allow_imports_from(folder)
        settings = CATALOGUE.checked(description["settings"])
        detector = load_detector(settings, Sizes(**description["sizes"]), path, best_device())
        return Model(description | {"settings": settings}, detector)
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: its description is damaged ({type(error).__name__}: {error})."
        ) from error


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
    """Writes the events to `out` and a score file per clip into `scores`, where they are given."""
    progress = progress or Progress()
    clips = _clips([audio] if isinstance(audio, str | Path) else audio)
    score_files = (
        {name: Path(scores, f"{without_audio_suffix(name)}.tsv") for name in clips}
        if scores
        else {}
    )
    if out is not None:
        inputs = [*clips.values(), *([] if isinstance(model, Model) else [Path(model)])]
        if Path(out).is_dir() or (
            Path(out).exists() and any(path.exists() and path.samefile(out) for path in inputs)
        ):
            raise InputError(
                f"--out {out} is a folder or one of the inputs. Name the table to write."
            )
    # A table of events looks just like a table of labels, so there is no telling which may be replaced.
    outputs = [*([] if out is None else [Path(out)]), *score_files.values()]
    if not overwrite and (taken := [str(path) for path in outputs if path.is_file()]):
        raise InputError(
            f"This would replace {some_of(taken, 3)}. Choose another name, or add --overwrite."
        )
    if out is not None:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
    model = model if isinstance(model, Model) else load_model(model, allow_plugins)
    if (model.settings["embeddings.source"] == ARRAYS) != (embeddings is not None):
        raise InputError(
            "--embeddings is needed for a model that was trained on embeddings from arrays, and only for that."
        )
    rows: list[tuple[object, ...]] = []
    unreadable = {}
    with progress.task("Predicting", len(clips)) as advance:
        for name, path in clips.items():
            stem = without_audio_suffix(name)
            try:
                prediction = model(path, embeddings and Path(embeddings, f"{stem}.npy"))
            except InputError as error:
                unreadable[name] = str(error)
                progress.note(f"Left out {error}")
            else:
                rows += [(name, *event) for event in prediction.events.itertuples(index=False)] or [
                    (name, None, None, None)
                ]
                if score_files:
                    _write_scores(score_files[name], prediction.scores)
            advance(1)
    events = pd.DataFrame(rows, columns=EVENT_COLUMNS)
    if out is not None:
        write_atomically(Path(out), events.to_csv(sep="\t", index=False))
    return Predicted(events, unreadable)


def _clips(arguments: Sequence[str | Path]) -> dict[str, Path]:
    clips: dict[str, Path] = {}
    stems: dict[str, Path] = {}
    for argument in (Path(argument).expanduser() for argument in arguments):
        if not os.path.lexists(argument):
            raise InputError(f"{argument}: no such file or folder.")
        found = files_under(argument) if argument.is_dir() else {argument.name: argument}
        if not found:
            raise InputError(f"{argument}: holds no audio files.")
        for name, path in found.items():
            if (other := stems.setdefault(without_audio_suffix(name), path)) != path:
                raise InputError(
                    f"{other} and {path} would be written under one name. "
                    "Predict them apart, or give a folder that holds both."
                )
            clips[name] = path
    return clips


def _write_scores(path: Path, scores: pd.DataFrame) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Nine digits give a float32 back exactly; times keep all of theirs.
    table = scores.astype({"onset": str, "offset": str})
    write_atomically(path, table.to_csv(sep="\t", index=False, float_format="%.9g"))
