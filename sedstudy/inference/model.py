"""An exported model, loaded and ready to turn audio into events."""

import functools
import html
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray

from sedstudy.config.catalogue import Catalogue
from sedstudy.data.audio import AUDIO_FAULTS, Samples, facts_of, resampled, resampled_blocks
from sedstudy.errors import InputError
from sedstudy.features.embeddings import ARRAYS, NONE, Encoder, array_blocks, is_accepted_origin
from sedstudy.features.inputs import Recording, input_options
from sedstudy.features.mel import mels_of
from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import SECOND, Events, rows_of
from sedstudy.metrics.frames import FrameScores
from sedstudy.models.base import Sizes
from sedstudy.models.detector import Detector
from sedstudy.options import Settings, allow_imports_from
from sedstudy.scoring.postprocessing import POST, process_all
from sedstudy.scoring.scorer import mean_of
from sedstudy.store.model_file import ModelDescription, read_description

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

AudioAtRate = Callable[[int], Iterable[Samples]]
"""Gives a recording's mono samples in blocks, at the rate that is asked for."""


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """Reads a safetensors file.

    Raises:
        InputError: If it is missing or damaged.
    """
    try:
        return safetensors.torch.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights ({error}).") from None


def load_detector(
    settings: Settings,
    sizes: Mapping[str, int],
    weights: Path,
    device: torch.device,
    member: int | None = None,
) -> Detector:
    """Builds the network that the settings describe, with stored weights.

    `member` is its place, if the file holds an ensemble.

    Raises:
        InputError: If the weights do not fit it.
    """
    prefix = "" if member is None else f"{member}."
    own = {
        name.removeprefix(prefix): tensor
        for name, tensor in read_weights(weights).items()
        if name.startswith(prefix)
    }
    detector = Detector(settings, Sizes(**sizes))
    try:
        detector.load_state_dict(own)
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()
        raise InputError(f"{weights}: the weights do not fit the network ({reason}).") from None
    return detector.to(device).eval()


def open_model(
    path: Path, catalogue: Catalogue, device: torch.device, allow_plugins: bool
) -> "Model":
    """Loads an exported model.

    Plug-ins are looked for among installed packages, beside the model, and in the working folder.

    Raises:
        InputError: If the file is no usable model, or needs plug-ins that are not allowed.
    """
    description = read_description(path)
    try:
        if plugins := catalogue.plugins_in(description.settings):
            if not allow_plugins:
                raise InputError(
                    f"it needs the plug-in {', '.join(plugins)}, and importing that runs its "
                    "code. If you trust it, add --allow-plugins."
                )
            allow_imports_from(path.absolute().parent)
            allow_imports_from(Path.cwd())
        settings = catalogue.checked(description.settings)
        places: Sequence[int | None] = range(len(description.members)) or [None]
        detectors = [load_detector(settings, description.sizes, path, device, at) for at in places]
        return Model(description, settings, detectors)
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path}: its description is damaged ({cause}).") from error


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

    def __init__(
        self, description: ModelDescription, settings: dict[str, Any], detectors: Sequence[Detector]
    ) -> None:
        self.description = description
        self.settings = settings
        self.classes = description.classes
        self.thresholds = list(description.decoding.thresholds)
        self._post = description.decoding.post
        self.detectors = detectors
        self._framing = Framing.of(settings, detectors[0].network.time_pool)
        self._processor = POST.build(settings, self._framing.frame_seconds)
        self._mel, self._embedding = input_options(settings)
        self._embedding_width = Sizes(**description.sizes).embedding
        self._encoder = None
        if self._embedding.source not in (NONE, ARRAYS):
            self._encoder = Encoder(self._embedding)
            if not is_accepted_origin(self._encoder.origin, description.embedding_origins):
                raise InputError(
                    f"The encoder '{self._embedding.source}' has other weights than the model "
                    "was trained with."
                )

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
            samples = _mono(audio, rate)
            duration = round(len(samples) * SECOND / rate)
            return self._predict(
                lambda to: resampled([samples], rate, to), duration, embeddings, []
            )
        path = Path(audio)
        facts = facts_of(path)
        notes = [f"{path}: audio {AUDIO_FAULTS[kind]}." for kind in facts.faults]
        at_rate = functools.partial(resampled_blocks, path)
        return self._predict(at_rate, facts.duration, embeddings or rate, notes)

    def _predict(
        self, audio: AudioAtRate, duration: int, array: str | Path | None, notes: list[str]
    ) -> Prediction:
        mels = _spooled(mels_of(audio(self._mel.sample_rate), self._mel))
        recording = Recording(mels, self._embeddings_of(audio, duration, array), duration)
        raw = mean_of([score_recordings(one, self._framing, [recording]) for one in self.detectors])
        frames = raw.scores.frames
        processed = process_all(self._processor, frames, raw.scores.values, raw.tags, self._post)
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
        kind = f"An ensemble of {len(self.detectors)}" if self.description.members else "A detector"
        listed = html.escape(", ".join(self.classes))
        return f"<p>{kind} of {listed}, for audio at {self._mel.sample_rate:,} Hz.</p>"

    def _embeddings_of(
        self, audio: AudioAtRate, duration: int, array: str | Path | None
    ) -> NDArray[Any] | None:
        if self._encoder:
            return _spooled(self._encoder.blocks_of(audio))
        if self._embedding.source != ARRAYS:
            return None
        if array is None:
            raise InputError(
                "This model was trained on embeddings from arrays. "
                "Give their folder with --embeddings."
            )
        rows = _spooled(array_blocks(Path(array), duration / SECOND, self._embedding))
        if rows.shape[1] != self._embedding_width:
            raise InputError(
                f"{array}: its embeddings are {rows.shape[1]} wide, "
                f"and the model's {self._embedding_width}."
            )
        return rows


def _mono(audio: Any, rate: Any) -> Samples:
    if not isinstance(rate, int | np.integer) or rate < 1:
        raise InputError("Samples need their rate as a whole number, as in model(samples, 16000).")
    samples = np.asarray(audio)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError("The samples should be floats from -1 to 1, in one or two dimensions.")
    if not np.isfinite(samples).all():
        raise InputError("Some samples are not finite.")
    if samples.ndim == 2:
        samples = samples.mean(int(np.argmin(samples.shape)))
    return np.array(samples, dtype=np.float32)


def _spooled(blocks: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Joins blocks in a temporary file, so that a day of audio needs little memory."""
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.tobytes())
        file.flush()
        return np.memmap(file, block.dtype, "r").reshape(-1, block.shape[1])
