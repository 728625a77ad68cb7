"""An exported model, loaded and ready to turn audio into events."""

import functools
import html
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from sedstudy.data.audio import (
    AUDIO_FAULTS,
    BLOCK_VALUES,
    AudioFacts,
    Mixer,
    Samples,
    facts_of,
    resampled,
    resampled_blocks,
)
from sedstudy.errors import InputError
from sedstudy.inference.networks import AudioAtRate
from sedstudy.metrics.events import SECOND, Events, rows_of
from sedstudy.metrics.frames import FrameScores
from sedstudy.options import Settings
from sedstudy.scoring.postprocessing import POST, process_all
from sedstudy.scoring.scorer import RawScores, mean_of
from sedstudy.store.model_file import ModelDescription

INFERENCE_OPTIONS = (
    "features.",
    "embeddings.",
    "input.",
    "model.",
    "attention.",
    "pooling.",
    "post.",
    "train.clip_seconds",
)
"""The names, or their beginnings, of the options that act when a model predicts."""


@dataclass(frozen=True)
class AudioFile:
    """An `AudioAtRate` that reads a file."""

    path: Path

    def __call__(self, rate: int) -> Iterable[Samples]:
        return resampled_blocks(self.path, rate)


class Members(Protocol):
    """The trained networks or trainers of a model."""

    frame_seconds: float

    def __call__(
        self, audio: AudioAtRate, duration: int, array: str | Path | None
    ) -> list[RawScores]:
        """Gives each one's output for a recording of `duration` nanoseconds."""


@dataclass(frozen=True)
class Prediction:
    """What a model heard in one recording."""

    events: pd.DataFrame
    """`onset`, `offset`, `event_label`, and as `confidence` the event's highest score."""
    scores: pd.DataFrame
    """`onset`, `offset` and a column per class, after post-processing."""
    notes: list[str]
    """What is wrong with the audio, if anything."""


class Model:
    """A trained detector. Call it with an audio file, or with samples and their rate."""

    def __init__(self, description: ModelDescription, settings: Settings, members: Members) -> None:
        self.description = description
        self.settings = settings
        self.classes = description.classes
        self.thresholds = list(description.decoding.thresholds)
        self._members = members

    def __call__(
        self, audio: Any, rate: Any = None, embeddings: str | Path | None = None
    ) -> Prediction:
        """Detects events in a recording of any length.

        Args:
            audio: The recording's file, or an array of samples from -1 to 1. With several
                channels, the longer axis is time.
            rate: An array's sample rate. After a file, this may be `embeddings`.
            embeddings: The recording's array file, for a model that was trained on arrays.

        Raises:
            InputError: If the audio cannot be read, or the embeddings do not fit.
        """
        if not isinstance(audio, str | os.PathLike):
            blocks, facts = _mono_blocks(audio, rate)
            notes = [f"Audio {AUDIO_FAULTS[kind]}." for kind in facts.faults]
            at_rate = functools.partial(resampled, blocks, rate)
            return self._predict(at_rate, facts.duration, embeddings, notes)
        path = Path(audio)
        facts = facts_of(path)
        notes = [f"{path}: audio {AUDIO_FAULTS[kind]}." for kind in facts.faults]
        return self._predict(AudioFile(path), facts.duration, embeddings or rate, notes)

    def _predict(
        self, audio: AudioAtRate, duration: int, array: str | Path | None, notes: list[str]
    ) -> Prediction:
        raw = mean_of(self._members(audio, duration, array))
        frames = raw.scores.frames
        processor = POST.build(self.settings, self._members.frame_seconds)
        post = self.description.decoding.post
        processed = process_all(processor, frames, raw.scores.values, raw.tags, post)
        scores = FrameScores(frames, processed)
        edges = frames.edges / SECOND
        times = pd.DataFrame({"onset": edges[:-1], "offset": edges[1:]})
        return Prediction(
            events=self._event_table(scores, scores.detect(self.thresholds)),
            scores=pd.concat([times, pd.DataFrame(processed.T, columns=self.classes)], axis=1),
            notes=notes,
        )

    def _event_table(self, scores: FrameScores, detections: Events) -> pd.DataFrame:
        rows = []
        for _, onset, offset, label in rows_of(detections):
            first, stop = np.searchsorted(scores.frames.edges, [onset, offset])
            confidence = round(float(scores.values[label, first:stop].max()), 4)
            rows.append((onset / SECOND, offset / SECOND, self.classes[label], confidence))
        return pd.DataFrame(rows, columns=["onset", "offset", "event_label", "confidence"])

    def _repr_html_(self) -> str:
        members = len(self.description.members)
        kind = f"An ensemble of {members} detectors" if members else "A detector"
        return f"<p>{kind} of {html.escape(', '.join(self.classes))}.</p>"


def _mono_blocks(audio: Any, rate: Any) -> tuple[list[Samples], AudioFacts]:
    """In blocks, since the spectra of a whole long recording would take gigabytes."""
    if not isinstance(rate, int | np.integer) or rate < 1:
        raise InputError("Samples need their rate as a whole number, as in model(samples, 16000).")
    samples = np.asarray(audio)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError("The samples should be floats from -1 to 1, in one or two dimensions.")
    samples = samples.reshape(len(samples), -1)
    if samples.shape[1] >= len(samples):
        samples = samples.T
    mixer = Mixer(int(rate))
    length = BLOCK_VALUES // samples.shape[1]
    pieces = np.split(samples, range(length, len(samples), length))
    blocks = [mixer.mix(piece.astype(np.float32, order="C")) for piece in pieces]
    if not np.isfinite(mixer.peak):
        raise InputError("Some samples are not finite.")
    return blocks, mixer.facts()
