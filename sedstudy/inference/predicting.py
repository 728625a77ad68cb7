"""Predicts many recordings, and writes their events and scores."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sedstudy.data.audio_files import files_under, other_files_under, without_audio_suffix
from sedstudy.data.labels import EVENT_COLUMNS
from sedstudy.errors import InputError, count, some_of
from sedstudy.features.embeddings import ARRAYS
from sedstudy.files import check_writable, writing_together
from sedstudy.inference.label_files import LABEL_FORMATS, LabelFormat
from sedstudy.inference.model import Model
from sedstudy.progress import Progress

STANDARD_OUTPUT = "-"


@dataclass(frozen=True)
class Predicted:
    """What a model heard in many recordings."""

    events: pd.DataFrame
    """DCASE's table. A clip without events has a row with only its name."""
    unreadable: dict[str, str]
    """Why each file that was left out could not be read."""


@dataclass(frozen=True)
class PredictionTask:
    """The recordings to predict, and the files to write."""

    clips: dict[str, Path]
    """By the name that the table gives them."""
    table: Path | None
    prints_table: bool
    score_files: dict[str, Path]
    label_format: LabelFormat | None
    label_files: dict[str, Path]

    @classmethod
    def of(
        cls,
        audio: Sequence[str | Path],
        out: str | Path | None,
        scores: str | Path | None,
        format_name: str,
        progress: Progress,
    ) -> "PredictionTask":
        """Finds the recordings that `audio` names.

        Raises:
            InputError: If an argument holds none, or two would be written under one name.
        """
        clips = _find_clips(audio, progress)
        prints_table = str(out) == STANDARD_OUTPUT
        table = None if out is None or prints_table else Path(out).expanduser()
        score_files = {}
        if scores is not None:
            folder = Path(scores).expanduser()
            score_files = {name: folder / f"{without_audio_suffix(name)}.tsv" for name in clips}
        if format_name == "dcase":
            return cls(clips, table, prints_table, score_files, None, {})
        if format_name not in LABEL_FORMATS:
            raise InputError(f"--format is '{format_name}'. It should be dcase, raven or audacity.")
        if table is None or table.is_file():
            raise InputError(f"--format {format_name} writes a file per recording. Give --out DIR.")
        form = LABEL_FORMATS[format_name]
        files = {name: table / f"{without_audio_suffix(name)}{form.suffix}" for name in clips}
        return cls(clips, None, False, score_files, form, files)

    def check_outputs(self, model_file: Path | None, overwrite: bool) -> None:
        """Checks, before any work, that every output can and may be written.

        Raises:
            InputError: If one would replace an input, or any file without `overwrite`.
            OSError: If one cannot be written.
        """
        per_clip = [*self.score_files.values(), *self.label_files.values()]
        outputs = list(per_clip)
        if self.table:
            if self.table.is_dir() or self._is_input(self.table, model_file):
                raise InputError(
                    f"--out {self.table} is a folder or one of the inputs. Name the table to write."
                )
            if os.path.abspath(self.table) in map(os.path.abspath, outputs):
                raise InputError(f"--out {self.table} is also the name of a score file.")
            outputs.append(self.table)
        # A table of events looks just like a table of labels, so none may be replaced unasked.
        taken = [str(path) for path in outputs if path.is_file()]
        if taken and not overwrite:
            raise InputError(
                f"This would replace {some_of(taken, 3)}. Choose another name, or add --overwrite."
            )
        for path in {path.parent: path for path in per_clip}.values():
            check_writable(path)
        if self.table:
            check_writable(self.table)

    def _is_input(self, path: Path, model_file: Path | None) -> bool:
        inputs = filter(None, [*self.clips.values(), model_file])
        return path.exists() and any(one.exists() and one.samefile(path) for one in inputs)

    def run(self, model: Model, embeddings: str | Path | None, progress: Progress) -> Predicted:
        """Predicts every recording. No file appears unless all do, so that a retry can work.

        Raises:
            InputError: If `embeddings` is given to a model that takes none, or the reverse.
        """
        if (model.settings.get("embeddings.source") == ARRAYS) != (embeddings is not None):
            raise InputError(
                "--embeddings is needed for a model that was trained on embeddings from arrays, "
                "and only for that."
            )
        rows: list[tuple[object, ...]] = []
        unreadable = {}
        with writing_together() as write:
            with progress.task("Predicting", len(self.clips)) as advance:
                for name, path in self.clips.items():
                    array = embeddings and Path(embeddings, f"{without_audio_suffix(name)}.npy")
                    try:
                        prediction = model(path, array)
                    except InputError as error:
                        unreadable[name] = str(error)
                        progress.note(f"Left out {error}")
                    else:
                        for note in prediction.notes:
                            progress.note(note)
                        rows += _event_rows(name, prediction.events)
                        if self.score_files:
                            write(self.score_files[name], _score_text(prediction.scores))
                        if self.label_format:
                            text = self.label_format.text(prediction.events, model.settings)
                            write(self.label_files[name], text)
                    advance(1)
            events = pd.DataFrame(rows, columns=[*EVENT_COLUMNS, "confidence"])
            if self.table:
                write(self.table, events.to_csv(sep="\t", index=False))
            elif self.prints_table:
                events.to_csv(sys.stdout, sep="\t", index=False)
        return Predicted(events, unreadable)


def _find_clips(arguments: Sequence[str | Path], progress: Progress) -> dict[str, Path]:
    clips: dict[str, Path] = {}
    by_stem: dict[str, Path] = {}
    for written in arguments:
        argument = Path(written).expanduser()
        if not os.path.lexists(argument):
            raise InputError(f"{argument}: no such file or folder.")
        found = {argument.name: argument}
        if argument.is_dir():
            found = files_under(argument)
            if others := other_files_under(argument):
                progress.note(
                    f"{argument}: passed over {count(len(others), 'file')} whose suffix is not "
                    f"one of audio: {some_of(others)}. Name any of them to predict it."
                )
        if not found:
            raise InputError(f"{argument}: holds no audio files.")
        for name, path in found.items():
            other = by_stem.setdefault(without_audio_suffix(name), path)
            if other != path:
                raise InputError(
                    f"{other} and {path} would be written under one name. "
                    "Predict them apart, or give a folder that holds both."
                )
            clips[name] = path
    return clips


def _event_rows(name: str, events: pd.DataFrame) -> list[tuple[object, ...]]:
    if events.empty:
        return [(name, None, None, None, None)]
    return [(name, *event) for event in events.itertuples(index=False)]


def _score_text(scores: pd.DataFrame) -> str:
    # Nine digits give a float32 back exactly; times keep all of theirs.
    table = scores.astype({"onset": str, "offset": str})
    return table.to_csv(sep="\t", index=False, float_format="%.9g")
