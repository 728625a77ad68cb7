"""An exported model: one safetensors file that turns audio into events."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.torch
from numpy.typing import NDArray

from sedstudy.data.audio import duration_of
from sedstudy.errors import InputError
from sedstudy.features.embeddings import ARRAYS, NONE, Encoder, array_blocks, is_same_origin
from sedstudy.features.inputs import Recording, input_options
from sedstudy.features.mel import mel_blocks
from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.inference.postprocessing import POST, process_all
from sedstudy.metrics.events import SECOND, rows_of
from sedstudy.metrics.frames import FrameScores
from sedstudy.models.base import Sizes
from sedstudy.models.detector import Detector

FORMAT_VERSION = 1
METADATA_KEY = "sedstudy"
INFERENCE_OPTIONS = (
    "features.",
    "embeddings.",
    "model.",
    "attention.",
    "pooling.",
    "post.",
    "train.clip_seconds",
)


def model_bytes(weights: Path, description: dict[str, Any]) -> bytes:
    text = json.dumps({"format_version": FORMAT_VERSION, **description})
    return safetensors.torch.save(read_weights(weights), {METADATA_KEY: text})


def read_weights(path: Path) -> dict[str, Any]:
    try:
        return safetensors.torch.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights ({error}).") from None


def read_description(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads(file.metadata()[METADATA_KEY])
        newer = description["format_version"] > FORMAT_VERSION
    except (OSError, safetensors.SafetensorError, TypeError, KeyError, ValueError) as error:
        reason = (
            "no such file"
            if not path.exists()
            else "not a model that 'sedstudy export' wrote, or a damaged one"
        )
        raise InputError(f"{path}: {reason}.") from error
    if newer:
        raise InputError(
            f"{path} has model format {description['format_version']}, and this sedstudy reads up to "
            f"{FORMAT_VERSION}. Upgrade sedstudy."
        )
    return description


def load_detector(settings: dict[str, Any], sizes: Sizes, weights: Path, device: Any) -> Detector:
    detector = Detector(settings, sizes)
    try:
        detector.load_state_dict(read_weights(weights))
    except RuntimeError as error:
        raise InputError(
            f"{weights}: the weights do not fit the network ({str(error).splitlines()[-1].strip()})."
        ) from None
    return detector.to(device).eval()


@dataclass(frozen=True)
class Prediction:
    events: pd.DataFrame
    """`onset`, `offset` and `event_label`."""
    scores: pd.DataFrame
    """`onset`, `offset` and a column per class, after post-processing."""


class Model:
    """Call it with an audio file."""

    def __init__(self, description: dict[str, Any], detector: Detector) -> None:
        self.settings: dict[str, Any] = description["settings"]
        self.classes: list[str] = description["classes"]
        self.thresholds: list[float] = description["decoding"]["thresholds"]
        self._post = description["decoding"]["post"]
        self._detector = detector
        self._framing = Framing.of(self.settings, detector.network.time_pool)
        self._processor = POST.build(self.settings, self._framing.frame_seconds)
        self._mel, self._embedding = input_options(self.settings)
        self._embedding_width = description["sizes"]["embedding"]
        self._encoder = (
            None if self._embedding.source in (NONE, ARRAYS) else Encoder(self._embedding)
        )
        if self._encoder and not is_same_origin(
            description["embedding_origin"], self._encoder.origin
        ):
            raise InputError(
                f"The encoder '{self._embedding.source}' has other weights than the model was trained with."
            )

    def __call__(self, audio: str | Path, embeddings: str | Path | None = None) -> Prediction:
        """`embeddings` is the recording's array file, for a model that was trained on arrays."""
        path = Path(audio)
        duration, rows = duration_of(path), None
        if self._encoder:
            rows = _spooled(self._encoder.blocks(path))
        elif self._embedding.source == ARRAYS:
            if embeddings is None:
                raise InputError(
                    "This model was trained on embeddings from arrays. Give their folder with --embeddings."
                )
            rows = _spooled(array_blocks(Path(embeddings), duration / SECOND, self._embedding))
            if rows.shape[1] != self._embedding_width:
                raise InputError(
                    f"{embeddings}: its embeddings are {rows.shape[1]} wide, and the model's {self._embedding_width}."
                )
        raw = score_recordings(
            self._detector,
            self._framing,
            [Recording(_spooled(mel_blocks(path, self._mel)), rows, duration)],
        )
        frames = raw.scores.frames
        scores = FrameScores(
            frames, process_all(self._processor, frames, raw.scores.values, raw.tags, self._post)
        )
        events = [
            (onset / SECOND, offset / SECOND, self.classes[label])
            for _, onset, offset, label in rows_of(scores.detect(self.thresholds))
        ]
        times = pd.DataFrame(
            {"onset": frames.edges[:-1] / SECOND, "offset": frames.edges[1:] / SECOND}
        )
        return Prediction(
            pd.DataFrame(events, columns=["onset", "offset", "event_label"]),
            pd.concat([times, pd.DataFrame(scores.values.T, columns=self.classes)], axis=1),
        )


def _spooled(blocks: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Through a temporary file, so that a day of audio needs no more memory than a minute."""
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.tobytes())
        file.flush()
        return np.memmap(file, block.dtype, "r").reshape(-1, block.shape[1])
