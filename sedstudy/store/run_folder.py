"""The folder of one run, in a study or from `sedstudy train`."""

import hashlib
import io
import shutil
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sedstudy.files import write_atomically
from sedstudy.metrics.frames import Frames, FrameScores
from sedstudy.metrics.resampling import Resamples
from sedstudy.store.json_files import Damaged, read_optional, read_record, to_json, write_record
from sedstudy.store.outputs import Epoch, RunResult, ValidationOutput
from sedstudy.store.runs import RunRecord

RECORD = "record.json"
SETTINGS = "settings.json"
HISTORY = "history.json"
RESULT = "result.json"
WEIGHTS = "weights.safetensors"
SCORES = "validation_scores.npz"
RESAMPLES = "resamples.json"
ERROR = "error.txt"
OFFICIAL = "official.json"
CHECKPOINTS_KEPT = 2


class Superseded(Exception):
    """The run was given to another worker."""


@dataclass(frozen=True)
class RunFolder:
    """Reads a run's files. A worker writes them through the `RunWriter` that `claim` returns."""

    path: Path

    @property
    def weights(self) -> Path:
        """The file of a complete run's weights."""
        return self.path / WEIGHTS

    @property
    def script_folder(self) -> Path:
        """Where a trainer that is a script keeps whatever it writes."""
        return self.path / "script"

    def has_scores(self) -> bool:
        """Whether a complete run has frame scores. A script may give only numbers."""
        return bool(self.result().per_class)

    def copy_outputs_from(self, other: "RunFolder") -> None:
        """Takes all that a worker wrote for a complete run. The result comes last, as always."""
        self.path.mkdir(parents=True, exist_ok=True)
        for name in (HISTORY, WEIGHTS, SCORES, RESAMPLES, RESULT):
            write_atomically(self.path / name, (other.path / name).read_bytes())

    def weights_digest(self) -> str:
        """Digests the weights, so that a frozen shortlist can prove which were tested."""
        return hashlib.sha256(self.weights.read_bytes()).hexdigest()[:24]

    def history(self) -> list[Epoch]:
        """Reads the epochs that have been trained so far."""
        return read_optional(self.path / HISTORY, list[Epoch]) or []

    def has_result(self) -> bool:
        """Whether a worker has trained it to its end. The result is the last file written."""
        return (self.path / RESULT).exists()

    def result(self) -> RunResult:
        """Reads a complete run's result."""
        return read_record(self.path / RESULT, RunResult)

    def validation_output(self) -> ValidationOutput:
        """Reads a complete run's frame scores.

        Raises:
            Damaged: If their file is missing or cannot be read.
        """
        try:
            with np.load(self.path / SCORES) as stored:
                scores = FrameScores(Frames(stored["starts"], stored["edges"]), stored["scores"])
                return ValidationOutput(scores, stored["active"], stored["raw"], stored["tags"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise Damaged(self.path / SCORES, f"cannot be read ({error})") from None

    def resamples(self) -> Resamples | None:
        """Reads a complete run's metrics on resampled recordings, if they were stored."""
        return read_optional(self.path / RESAMPLES, Resamples)

    def checkpoints(self) -> list[Path]:
        """Lists its checkpoints, the newest first."""
        return sorted(self.path.glob("checkpoint-*.pt"), reverse=True)

    def save_record(self, record: RunRecord) -> None:
        """Writes the run's record, and beside it the error of a failed run for a person to read."""
        write_record(self.path / RECORD, record)
        if record.failure:
            write_atomically(self.path / ERROR, record.failure.text)

    def claim(self, settings: Mapping[str, Any]) -> "RunWriter":
        """Gives the run to one new writer. No earlier writer can change a file after this."""
        self._revoke()
        writer = RunWriter(self, self.path / f".writer-{uuid.uuid4().hex[:8]}")
        writer.staging.mkdir(parents=True)
        write_record(self.path / SETTINGS, settings)
        (self.path / ERROR).unlink(missing_ok=True)
        return writer

    def close(self) -> None:
        """Removes what only resuming needs."""
        self._revoke()
        for checkpoint in self.checkpoints():
            checkpoint.unlink(missing_ok=True)

    def discard_progress(self) -> None:
        """Removes whatever a new attempt would go on from."""
        self.close()
        for name in (RESULT, HISTORY, RESAMPLES, OFFICIAL):
            (self.path / name).unlink(missing_ok=True)

    def set_aside(self) -> None:
        """Moves the folder out of the way under another name, so that the run starts afresh."""
        if self.path.exists():
            self._revoke()
            self.path.rename(f"{self.path}.unrecorded-{uuid.uuid4().hex[:8]}")

    def _revoke(self) -> None:
        for staging in self.path.glob(".writer-*"):
            revoked = staging.rename(staging.with_name(staging.name.replace("writer", "revoked")))
            shutil.rmtree(revoked, ignore_errors=True)


@dataclass(frozen=True)
class RunWriter:
    """Writes a run's files for one worker.

    Each file is renamed into place from a staging folder of the writer's own, so taking that
    folder away stops the writer for good. Every method then raises `Superseded`.
    """

    folder: RunFolder
    staging: Path

    def save_history(self, history: Sequence[Epoch]) -> None:
        """Replaces the list of trained epochs."""
        self._write(HISTORY, to_json(history))

    def save_checkpoint(self, epoch: int, content: bytes) -> None:
        """Writes a checkpoint, and removes all but the one before it."""
        name = f"checkpoint-{epoch:06d}.pt"
        self._write(name, content)
        up_to_this = [path for path in self.folder.checkpoints() if path.name <= name]
        for older in up_to_this[CHECKPOINTS_KEPT:]:
            older.unlink(missing_ok=True)

    def save_weights(self, content: bytes) -> None:
        """Writes the weights that were scored, given as a safetensors file."""
        self._write(WEIGHTS, content)

    def save_validation_output(self, output: ValidationOutput) -> None:
        """Writes the last epoch's frame scores."""
        content = io.BytesIO()
        np.savez_compressed(
            content,
            starts=output.frames.starts,
            edges=output.frames.edges,
            scores=output.scores.values,
            active=output.active,
            raw=output.raw,
            tags=output.tags,
        )
        self._write(SCORES, content.getvalue())

    def save_resamples(self, resamples: Resamples) -> None:
        """Writes the metrics on resampled recordings."""
        self._write(RESAMPLES, to_json(resamples))

    def save_result(self, result: RunResult) -> None:
        """Writes the result. Call it last, because its presence says that the run is whole."""
        self._write(RESULT, to_json(result))

    def _write(self, name: str, content: bytes | str) -> None:
        try:
            write_atomically(self.folder.path / name, content, self.staging)
        except FileNotFoundError:
            raise Superseded(str(self.folder.path)) from None
