"""Stored networks of the built-in trainer, and how they hear a recording."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray

from sedstudy.data.audio import Samples
from sedstudy.errors import InputError
from sedstudy.features.embeddings import ARRAYS, NONE, array_blocks
from sedstudy.features.encoder import Encoder, is_accepted_origin
from sedstudy.features.inputs import Recording, input_options
from sedstudy.features.mel import mels_of
from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import SECOND
from sedstudy.models.base import Sizes
from sedstudy.models.detector import Detector
from sedstudy.options import Settings
from sedstudy.scoring.scorer import RawScores
from sedstudy.store.model_file import ModelDescription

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


def member_weights(path: Path, member: int | None) -> dict[str, torch.Tensor]:
    """Reads the weights of the network at a place in an ensemble, or with None all weights."""
    prefix = "" if member is None else f"{member}."
    weights = read_weights(path)
    return {name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)}


def load_detector(
    settings: Settings,
    sizes: Mapping[str, int],
    weights: Path,
    device: torch.device,
    member: int | None = None,
) -> Detector:
    """Builds the network that the settings describe, with stored weights.

    Raises:
        InputError: If the weights do not fit it.
    """
    detector = Detector(settings, Sizes(**sizes))
    try:
        detector.load_state_dict(member_weights(weights, member))
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()
        raise InputError(f"{weights}: the weights do not fit the network ({reason}).") from None
    return detector.to(device).eval()


class Networks:
    """The networks in a model's file."""

    def __init__(
        self, path: Path, description: ModelDescription, settings: Settings, device: torch.device
    ) -> None:
        sizes = description.sizes
        self._detectors = [
            load_detector(settings, sizes, path, device, at) for at in description.places
        ]
        self._framing = Framing.of(settings, self._detectors[0].network.time_pool)
        self.frame_seconds = self._framing.frame_seconds
        self._mel, self._embedding = input_options(settings)
        self._embedding_width = Sizes(**sizes).embedding
        self._encoder = None
        if self._embedding.source not in (NONE, ARRAYS):
            self._encoder = Encoder(self._embedding)
            if not is_accepted_origin(self._encoder.origin, description.embedding_origins):
                raise InputError(
                    f"The encoder '{self._embedding.source}' has other weights than the model "
                    "was trained with."
                )

    def __call__(
        self, audio: AudioAtRate, duration: int, array: str | Path | None
    ) -> list[RawScores]:
        """Gives each network's output for one recording, whose embeddings may be in `array`."""
        mels = _spooled(mels_of(audio(self._mel.sample_rate), self._mel))
        recording = Recording(mels, self._embeddings_of(audio, duration, array), duration)
        return [score_recordings(one, self._framing, [recording]) for one in self._detectors]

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


def _spooled(blocks: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Joins blocks in a temporary file, so that a day of audio needs little memory."""
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.tobytes())
        file.flush()
        return np.memmap(file, block.dtype, "r").reshape(-1, block.shape[1])
