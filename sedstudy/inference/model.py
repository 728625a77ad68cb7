"""An exported model, loaded and ready to turn audio into events."""

import tempfile
from collections.abc import Iterable, Mapping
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
from sedstudy.data.audio import AUDIO_FAULTS, facts_of
from sedstudy.errors import InputError
from sedstudy.features.embeddings import ARRAYS, NONE, Encoder, array_blocks, is_accepted_origin
from sedstudy.features.inputs import Recording, input_options
from sedstudy.features.mel import mel_blocks
from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import SECOND, rows_of
from sedstudy.metrics.frames import FrameScores
from sedstudy.models.base import Sizes
from sedstudy.models.detector import Detector
from sedstudy.options import Settings, allow_imports_from
from sedstudy.scoring.postprocessing import POST, process_all
from sedstudy.store.model_file import ModelDescription, read_description

INFERENCE_OPTIONS = (
    "features.",
    "embeddings.",
    "model.",
    "attention.",
    "pooling.",
    "post.",
    "train.clip_seconds",
)
"""The names, or their beginnings, of the options that act when a model predicts."""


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
    settings: Settings, sizes: Mapping[str, int], weights: Path, device: torch.device
) -> Detector:
    """Builds the network that the settings describe, with stored weights.

    Raises:
        InputError: If the weights do not fit it.
    """
    detector = Detector(settings, Sizes(**sizes))
    try:
        detector.load_state_dict(read_weights(weights))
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
        detector = load_detector(settings, description.sizes, path, device)
        return Model(description, settings, detector)
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path}: its description is damaged ({cause}).") from error


@dataclass(frozen=True)
class Prediction:
    """What a model heard in one recording."""

    events: pd.DataFrame
    """`onset`, `offset` and `event_label`."""
    scores: pd.DataFrame
    """`onset`, `offset` and a column per class, after post-processing."""
    notes: list[str]
    """What is wrong with the audio, if anything."""


class Model:
    """A trained detector. Call it with an audio file."""

    def __init__(
        self, description: ModelDescription, settings: dict[str, Any], detector: Detector
    ) -> None:
        self.settings = settings
        self.classes = description.classes
        self.thresholds = description.decoding.thresholds
        self._post = description.decoding.post
        self._detector = detector
        self._framing = Framing.of(settings, detector.network.time_pool)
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

    def __call__(self, audio: str | Path, embeddings: str | Path | None = None) -> Prediction:
        """Detects events in a recording of any length.

        Args:
            audio: The recording's file.
            embeddings: Its array file, for a model that was trained on arrays.

        Raises:
            InputError: If a file cannot be read, or the embeddings do not fit.
        """
        path = Path(audio)
        facts = facts_of(path)
        duration = facts.duration
        rows = self._embeddings_of(path, duration, embeddings)
        recording = Recording(_spooled(mel_blocks(path, self._mel)), rows, duration)
        raw = score_recordings(self._detector, self._framing, [recording])
        frames = raw.scores.frames
        processed = process_all(self._processor, frames, raw.scores.values, raw.tags, self._post)

        detections = FrameScores(frames, processed).detect(self.thresholds)
        events = [
            (onset / SECOND, offset / SECOND, self.classes[label])
            for _, onset, offset, label in rows_of(detections)
        ]
        edges = frames.edges / SECOND
        times = pd.DataFrame({"onset": edges[:-1], "offset": edges[1:]})
        return Prediction(
            events=pd.DataFrame(events, columns=["onset", "offset", "event_label"]),
            scores=pd.concat([times, pd.DataFrame(processed.T, columns=self.classes)], axis=1),
            notes=[f"{path}: audio {AUDIO_FAULTS[kind]}." for kind in facts.faults],
        )

    def _embeddings_of(
        self, path: Path, duration: int, array: str | Path | None
    ) -> NDArray[Any] | None:
        if self._encoder:
            return _spooled(self._encoder.blocks(path))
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


def _spooled(blocks: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Joins blocks in a temporary file, so that a day of audio needs little memory."""
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.tobytes())
        file.flush()
        return np.memmap(file, block.dtype, "r").reshape(-1, block.shape[1])
