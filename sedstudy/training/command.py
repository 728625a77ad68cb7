"""Runs a user's script as a trainer. `docs/own-trainer.md` gives the files that they exchange."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from sedstudy.data.audio_files import without_audio_suffix
from sedstudy.data.dataset import Clip
from sedstudy.data.system_output import read_score_file
from sedstudy.metrics.events import SECOND, Floats, Ints
from sedstudy.options import Settings
from sedstudy.scoring.scorer import RawScores
from sedstudy.store.outputs import TrainerFacts
from sedstudy.training import supervisor
from sedstudy.training.own_trainer import (
    raw_scores,
    training_clips,
    unknown_facts,
    usual_frame_seconds,
)
from sedstudy.training.runnable import OwnMetrics
from sedstudy.training.trial_data import TrialData

COMMAND = "command"
OWN_OPTIONS = ("type", "command", "timeout")
GIVEN = ("job", "folder", "seed", "epochs")
"""The placeholders that every command may use, beside its parameters."""
SECONDS_BETWEEN_LOOKS = 0.05
LOG_LINES_SHOWN = 20
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class ScriptFailed(Exception):
    """The script crashed, hung or wrote something else than it should."""


def parameters_of(settings: Settings) -> dict[str, Any]:
    """The options under `trainer.` that are the script's own."""
    under = {
        name.removeprefix("trainer."): settings[name]
        for name in settings
        if name.startswith("trainer.")
    }
    return {name: value for name, value in under.items() if name not in OWN_OPTIONS}


def unknown_placeholders(settings: Settings) -> list[str]:
    """The names in braces in the command that nothing would fill in."""
    names = _PLACEHOLDER.findall(" ".join(settings["trainer.command"]))
    return [name for name in names if name not in (*GIVEN, *parameters_of(settings))]


class CommandTrainer:
    """A `Runnable` that starts the script once, and follows the files that it writes.

    Args:
        settings: Every option of the run.
        data: The clips, and where the script starts.
        folder: The script's own, which stays with the run.
    """

    frame_seconds = 0.0

    def __init__(self, settings: Settings, data: TrialData, folder: Path) -> None:
        self.settings = settings
        self.data = data
        self.folder = folder.absolute()
        self.log = self.folder / "output.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._latest = ""
        self._numbers: dict[str, float] = {}

    def train_epoch(self, epoch: int) -> dict[str, float]:
        """Waits for the script to finish an epoch, and returns the numbers named `..._loss`."""
        if self._process is None:
            self._start("train", self.data.dataset.parts["validation"], first_epoch=epoch)
        self._wait_for(f"epoch-{epoch}")
        if epoch == self.settings["train.epochs"]:
            self._wait_for_the_end()
        losses = {name: value for name, value in self._numbers.items() if name.endswith("loss")}
        return {
            name.removesuffix("loss").strip("_") or "training": own for name, own in losses.items()
        }

    def predict(self, clips: Sequence[Clip]) -> RawScores | OwnMetrics:
        """Starts the script anew, for a trained run to score other clips."""
        (self.folder / "predictions.json").unlink(missing_ok=True)
        with contextlib.closing(self):
            self._start("predict", clips, first_epoch=0)
            self._wait_for("predictions")
        return self.score(clips)

    def score(self, clips: Sequence[Clip]) -> RawScores | OwnMetrics:
        """Reads the latest score files, or if there are none, gives the script's own numbers."""
        if not (self.folder / self._latest).is_dir():
            if lacking := [name for name in self.data.objectives if name not in self._numbers]:
                raise ScriptFailed(
                    f"The script wrote neither the folder {self._latest} nor a number for "
                    f"{lacking[0]} in {self._latest}.json."
                )
            return {name: own for name, own in self._numbers.items() if not name.endswith("loss")}
        files = [self.folder / self._latest / name for name in _score_files(clips)]
        read = [read_score_file(file, self.data.dataset.classes) for file in files]
        for file, clip, (edges, values) in zip(files, clips, read, strict=True):
            _check_scores(file, clip, edges, values)
        raw = raw_scores([edges for edges, _ in read], [values for _, values in read])
        self.frame_seconds = usual_frame_seconds(raw)
        return raw

    def _start(self, task: str, clips: Sequence[Clip], first_epoch: int) -> None:
        settings = self.settings
        job = self.folder / "job.json"
        self.folder.mkdir(exist_ok=True)
        for stale in self.folder.glob("epoch-*.json") if task == "train" else ():
            # Its scores may be half rewritten by a script that starts over.
            if int(stale.stem.removeprefix("epoch-")) >= first_epoch:
                stale.unlink()
        job.write_text(json.dumps(self._job(task, clips, first_epoch), indent=1))
        given = (job, self.folder, settings["train.seed"], settings["train.epochs"])
        values = dict(zip(GIVEN, map(str, given), strict=True))
        for name, value in parameters_of(settings).items():
            values[name] = value if isinstance(value, str) else json.dumps(value)
        words = [
            _PLACEHOLDER.sub(lambda found: values[found[1]], word)
            for word in settings["trainer.command"]
        ]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-I", supervisor.__file__, *words],
                cwd=self.data.space_folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _job(self, task: str, clips: Sequence[Clip], first_epoch: int) -> dict[str, Any]:
        dataset = self.data.dataset
        labelled = {}
        for role, own in training_clips(dataset).items():
            fields = ("name", "duration", "events", "tags", "annotations", "unknown")
            labelled[role] = [
                {"path": str(clip.path)} | {key: getattr(clip, key) for key in fields}
                for clip in own
            ]
        to_score = [
            {
                "name": clip.name,
                "path": str(clip.path),
                "duration": clip.duration / SECOND,
                "scores": file,
            }
            for clip, file in zip(clips, _score_files(clips), strict=True)
        ]
        return {
            "task": task,
            "parameters": parameters_of(self.settings),
            "seed": self.settings["train.seed"],
            "epochs": self.settings["train.epochs"],
            "first_epoch": first_epoch,
            "folder": str(self.folder),
            "classes": dataset.classes,
            "train": labelled,
            "score": to_score,
        }

    def _wait_for(self, name: str) -> None:
        """Waits until `name`.json is there and whole, and reads its numbers."""
        assert self._process is not None
        marker = self.folder / f"{name}.json"
        timeout = self.settings["trainer.timeout"]
        deadline = time.monotonic() + timeout
        while True:
            code = self._process.poll()
            with contextlib.suppress(FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
                self._numbers = _numbers_in(marker)
                self._latest = name
                return
            if code is not None and marker.exists():
                raise self._failure(f"wrote {marker.name}, which is not JSON")
            if code is not None:
                raise self._failure(f"ended with exit code {code} before it wrote {marker.name}")
            if time.monotonic() > deadline:
                raise self._failure(f"wrote no {marker.name} within trainer.timeout, {timeout:g} s")
            time.sleep(SECONDS_BETWEEN_LOOKS)

    def _wait_for_the_end(self) -> None:
        """It may still be saving its weights."""
        assert self._process is not None
        try:
            code = self._process.wait(self.settings["trainer.timeout"])
        except subprocess.TimeoutExpired:
            raise self._failure("did not end after its last epoch") from None
        if code:
            raise self._failure(f"ended with exit code {code} after its last epoch")

    def _failure(self, what: str) -> ScriptFailed:
        lines = self.log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
        return ScriptFailed("\n".join([f"The script {what}. The end of {self.log}:", *lines]))

    def close(self) -> None:
        """Ends the script and its children."""
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError), self._process:
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process = None

    def state_dict(self) -> dict[str, Any]:
        """The script keeps its own state, in its folder."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The script is told at which epoch to go on."""

    def weights(self) -> dict[str, Tensor]:
        """The script keeps its own weights."""
        return {}

    def facts(self, validation: RawScores | None) -> TrainerFacts:
        """Nothing is known of the script's model."""
        return unknown_facts({}, "the script's own device")


def _score_files(clips: Sequence[Clip]) -> Iterator[str]:
    """A file name for each clip: its own, as in DCASE, unless that has a folder or is taken."""
    taken = set()
    for index, clip in enumerate(clips):
        stem = without_audio_suffix(clip.name).replace("/", "_")
        name = f"{stem}.{index}.tsv" if stem in taken else f"{stem}.tsv"
        taken.add(stem)
        yield name


def _check_scores(file: Path, clip: Clip, edges: Ints, values: Floats) -> None:
    if values.min() < 0 or values.max() > 1:
        raise ScriptFailed(f"{file} has scores outside 0 to 1. Apply a sigmoid to logits.")
    slack = 2 * int(np.diff(edges).max())
    if (
        edges[0] > slack
        or edges[-1] < clip.duration - slack
        or slack > 4 * max(clip.duration, SECOND)
    ):
        raise ScriptFailed(
            f"{file} goes from {edges[0] / SECOND:g} to {edges[-1] / SECOND:g} s, "
            f"and its clip lasts {clip.duration / SECOND:g} s."
        )


def _numbers_in(path: Path) -> dict[str, float]:
    numbers = json.loads(path.read_text("utf-8"))
    if not (
        isinstance(numbers, dict) and all(type(own) in (int, float) for own in numbers.values())
    ):
        raise ScriptFailed(f'{path} should hold numbers by name, as in {{"loss": 0.3}}, or {{}}.')
    return {name: float(number) for name, number in numbers.items()}
