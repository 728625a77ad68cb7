"""The folder of one training run: a search trial, a confirmation run, or `sedstudy train`."""

import io
import shutil
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sedstudy.errors import InputError
from sedstudy.files import read_json, to_json, write_atomically, write_json
from sedstudy.metrics.events import Events
from sedstudy.metrics.frames import Frames, FrameScores

SETTINGS = "settings.json"
HISTORY = "history.json"
RESULT = "result.json"
WEIGHTS = "weights.safetensors"
SCORES = "validation_scores.npz"
ERROR = "error.txt"
OFFICIAL = "official.json"
SINGLE_RUN = "run.json"
"""Marks a run that stands alone, outside a study."""

Record = dict[str, Any]
"""One epoch: `epoch`, `losses`, `seconds`, and `metrics` if it was scored."""


class Superseded(Exception):
    """The run was given to another worker."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def settings(self) -> dict[str, Any] | None:
        return read_json(self.path / SETTINGS)

    def history(self) -> list[Record]:
        return read_json(self.path / HISTORY, [])

    def result(self) -> dict[str, Any] | None:
        return read_json(self.path / RESULT)

    def is_complete(self) -> bool:
        return (self.path / RESULT).exists()

    def error(self) -> str | None:
        return (self.path / ERROR).read_text("utf-8") if (self.path / ERROR).exists() else None

    def arrays(self) -> dict[str, Any]:
        try:
            with np.load(self.path / SCORES) as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.path / SCORES} cannot be read ({error}). Restore it from a copy."
            ) from None

    def detections(self) -> Events:
        """On validation: those that the run's F1s were computed from."""
        stored = self.arrays()
        frames = Frames(stored["starts"], stored["edges"])
        return [frames.runs(active) for active in stored["active"]]

    def scores(self) -> FrameScores:
        """On validation, after post-processing: those that the run's metrics were computed from."""
        stored = self.arrays()
        return FrameScores(Frames(stored["starts"], stored["edges"]), stored["scores"])

    def checkpoints(self) -> list[Path]:
        """The newest first."""
        return sorted(self.path.glob("checkpoint-*.pt"), reverse=True)

    def differences(self, settings: dict[str, Any]) -> list[str]:
        """The options that the run here has other values for. One that only a later release has is no difference."""
        return [
            name
            for name, value in (self.settings() or {}).items()
            if settings.get(name, value) != value
        ]

    def claim(self, settings: dict[str, Any]) -> "RunWriter":
        """Gives the run to one new writer. No earlier writer can change a file after this returns."""
        if self.differences(settings):
            self.path.rename(
                self.path.with_name(f"{self.path.name}.unrecorded-{uuid.uuid4().hex[:8]}")
            )
        self._revoke()
        writer = RunWriter(self, self.path / f".writer-{uuid.uuid4().hex[:8]}")
        writer.staging.mkdir(parents=True)
        write_json(self.path / SETTINGS, settings)
        (self.path / ERROR).unlink(missing_ok=True)
        return writer

    def record_error(self, text: str) -> None:
        write_atomically(self.path / ERROR, text)

    def close(self) -> None:
        """Removes what only resuming needs."""
        self._revoke()
        for checkpoint in self.checkpoints():
            checkpoint.unlink(missing_ok=True)

    def take_checkpoints(self, other: "RunFolder") -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        for checkpoint in other.checkpoints():
            checkpoint.replace(self.path / checkpoint.name)

    def _revoke(self) -> None:
        for staging in self.path.glob(".writer-*"):
            revoked = staging.rename(staging.with_name(staging.name.replace("writer", "revoked")))
            shutil.rmtree(revoked, ignore_errors=True)


@dataclass(frozen=True)
class RunWriter:
    """Renames each file into place from a folder of its own, so taking that folder away stops it for good."""

    folder: RunFolder
    staging: Path

    def write(self, name: str, content: bytes | str) -> None:
        try:
            write_atomically(self.folder.path / name, content, self.staging)
        except FileNotFoundError:
            raise Superseded(str(self.folder.path)) from None

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, to_json(value))

    def write_arrays(self, name: str, **arrays: Any) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        self.write(name, content.getvalue())
