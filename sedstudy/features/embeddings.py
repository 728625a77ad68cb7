"""Pretrained embeddings, from the user's arrays or a frozen Hugging Face encoder, on a regular grid in time."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from sedstudy.data.audio import Samples, resampled_blocks
from sedstudy.errors import InputError, nearest, some_of
from sedstudy.options import option

NONE, ARRAYS = "none", "arrays"
WHISPER, AST = "whisper", "audio-spectrogram-transformer"
ENCODED_SECONDS = 10
# Whisper's and the AST's own mel frames.
MEL_HOP_SECONDS, MEL_WINDOW_SECONDS = 0.01, 0.025
# Only pretraining uses this weight. Where a checkpoint lacks it, each load draws it anew.
MASK_WEIGHT = "masked_spec_embed"
WHOLE, WITHOUT_MASK = "-whole", "-without-mask"


@dataclass(frozen=True)
class EmbeddingOptions:
    source: str = option(
        NONE,
        "`none`, `arrays` for those that the dataset file names, or a Hugging Face audio encoder's name or folder.",
    )
    layer: int = option(-1, "The encoder's layer, from 0, or from the end if negative.")
    frame_seconds: float = option(
        0.064, "The grid that embeddings are averaged onto and cached at.", ge=0.005, le=10
    )


def onto_grid(rows: NDArray[Any], edges: NDArray[Any], grid: NDArray[Any]) -> NDArray[np.float16]:
    """The mean of `rows`, which lie between `edges`, over each cell of `grid`."""
    running = np.vstack(
        [
            np.zeros(rows.shape[1]),
            np.cumsum(rows * np.diff(edges)[:, None], axis=0, dtype=np.float64),
        ]
    )
    within = np.clip(np.searchsorted(edges, grid, "right") - 1, 0, len(rows) - 1)
    integral = running[within] + (grid - edges[within])[:, None] * rows[within]
    largest = np.finfo(np.float16).max
    return np.clip(np.diff(integral, axis=0) / np.diff(grid)[:, None], -largest, largest).astype(
        np.float16
    )


def _grid(seconds: float, frame_seconds: float) -> NDArray[Any]:
    return np.append(
        np.arange(max(math.ceil(seconds / frame_seconds - 1e-6), 1)) * frame_seconds, seconds
    )


def open_array(path: Path) -> NDArray[Any]:
    try:
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: cannot read this clip's embeddings ({error}).") from None
    if getattr(array, "ndim", 0) != 2 or not array.size or array.dtype.kind not in "fiu":
        raise InputError(f"{path}: embeddings must be one array of numbers, shaped (time, size).")
    return array


def array_blocks(
    path: Path, seconds: float, options: EmbeddingOptions
) -> Iterator[NDArray[np.float16]]:
    """The array's rows are taken to span the clip evenly."""
    array, grid = open_array(path), _grid(seconds, options.frame_seconds)
    edges = np.linspace(0, seconds, len(array) + 1)
    for start in range(0, len(grid) - 1, 4096):
        cells = grid[start : start + 4097]
        first, last = (
            np.searchsorted(edges, cells[0], "right") - 1,
            np.searchsorted(edges, cells[-1]),
        )
        if not np.isfinite(array[first:last]).all():
            raise InputError(f"{path}: the embeddings hold values that are not finite.")
        yield onto_grid(array[first:last], edges[first : last + 1], cells)


class Encoder:
    """Whisper, the Audio Spectrogram Transformer, or an encoder of the wav2vec 2.0 kind."""

    def __init__(self, options: EmbeddingOptions) -> None:
        name = os.path.expanduser(options.source)
        if (
            "/" not in name
            and not os.path.isdir(name)
            and (meant := nearest(name.lower(), (NONE, ARRAYS)))
        ):
            raise InputError(
                f"embeddings.source is '{name}', which is no folder. Did you mean '{meant}'?"
            )
        try:
            import transformers
        except ImportError:
            raise InputError(
                f"embeddings.source names the encoder '{name}', which needs: pip install 'transformers>=5'"
            ) from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.extractor = transformers.AutoFeatureExtractor.from_pretrained(
                name, trust_remote_code=False
            )
            model, loading = transformers.AutoModel.from_pretrained(
                name,
                trust_remote_code=False,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"embeddings.source: cannot load the encoder '{name}' ({str(error).splitlines()[0]})."
            ) from None
        self.options, self.config = options, model.config
        if self.config.model_type not in (WHISPER, AST) and not hasattr(self.config, "conv_stride"):
            raise InputError(
                f"embeddings.source: '{name}' is not a Whisper, AST or wav2vec 2.0 kind of encoder."
            )
        if not -self.config.num_hidden_layers - 1 <= options.layer <= self.config.num_hidden_layers:
            raise InputError(
                f"embeddings.layer is {options.layer}, but '{name}' has {self.config.num_hidden_layers} layers."
            )
        self.cells = self._count_cells()
        part = "encoder" if self.config.model_type == WHISPER else ""
        model, missing = model.get_submodule(part), set(loading["missing_keys"])
        if random := [
            key for key, _ in model.named_parameters(part) if key in missing - {MASK_WEIGHT}
        ]:
            raise InputError(
                f"embeddings.source: the checkpoint of '{name}' lacks weights ({some_of(random, 3)})."
            )
        self.digest = _digest_of_weights(model, missing & {MASK_WEIGHT})
        self.origin = self.digest + (WITHOUT_MASK if MASK_WEIGHT in missing else WHOLE)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = model.eval().to(self.device)

    def _count_cells(self) -> int:
        """Encoded at once: a little over ten seconds, so that a clip of ten is whole, or what the encoder takes."""
        frame = self.options.frame_seconds
        # These two cut longer audio short without a word.
        mel_frames = {WHISPER: "nb_max_frames", AST: "max_length"}.get(self.config.model_type)
        longest = (
            getattr(self.extractor, mel_frames) * MEL_HOP_SECONDS
            if mel_frames
            else 2 * ENCODED_SECONDS
        )
        if frame > longest:
            raise InputError(
                f"embeddings.frame_seconds is {frame:g}, but '{self.options.source}' takes at most {longest:g} s."
            )
        return min(math.ceil(ENCODED_SECONDS / frame - 1e-6), math.floor(longest / frame + 1e-6))

    def blocks(self, path: Path) -> Iterator[NDArray[np.float16]]:
        rate, frame = self.extractor.sampling_rate, self.options.frame_seconds
        for samples in _stretches(resampled_blocks(path, rate), self.cells * frame * rate):
            rows, edges = self._encode(samples)
            yield onto_grid(rows, edges, _grid(len(samples) / rate, frame)[: self.cells + 1])

    @torch.inference_mode()
    def _encode(self, samples: Samples) -> tuple[NDArray[Any], NDArray[Any]]:
        rate = self.extractor.sampling_rate
        inputs = self.extractor(
            np.pad(samples, (0, max(rate // 10 - len(samples), 0))),
            sampling_rate=rate,
            return_tensors="pt",
        )
        rows = self.model(**inputs.to(self.device), output_hidden_states=True).hidden_states[
            self.options.layer
        ][0]
        if self.config.model_type == WHISPER:
            step, first_centre = 2 * MEL_HOP_SECONDS, 0.0
        elif self.config.model_type == AST:
            # Two summary tokens, then patches frequency by frequency.
            bands = (
                self.config.num_mel_bins - self.config.patch_size
            ) // self.config.frequency_stride + 1
            rows = rows[2:].unflatten(0, (bands, -1)).mean(0)
            step = self.config.time_stride * MEL_HOP_SECONDS
            first_centre = ((self.config.patch_size - 1) * MEL_HOP_SECONDS + MEL_WINDOW_SECONDS) / 2
        else:
            step, first_centre = math.prod(self.config.conv_stride) / rate, MEL_WINDOW_SECONDS / 2
        return rows.float().cpu().numpy(), first_centre + (np.arange(len(rows) + 1) - 0.5) * step


def _digest_of_weights(model: torch.nn.Module, left_out: set[str]) -> str:
    digest = hashlib.sha256()
    for key, tensor in model.state_dict().items():
        if key not in left_out:
            digest.update(tensor.contiguous().numpy())
    return digest.hexdigest()[:24]


def is_same_origin(stored: str | None, present: str | None) -> bool:
    """Before 0.3.0 an encoder's origin was a bare digest. It took in a drawn mask weight, and then proves nothing."""
    if stored and present and not stored.endswith((WHOLE, WITHOUT_MASK)):
        return present.endswith(WITHOUT_MASK) or present.removesuffix(WHOLE) == stored
    return stored == present


def _stretches(blocks: Iterable[Samples], length: float) -> Iterator[Samples]:
    """Cuts at the nearest sample to each multiple of `length`, so that rounding does not add up."""
    waiting, given = np.zeros(0, dtype=np.float32), 0
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= (size := round((given + 1) * length) - round(given * length)):
            yield waiting[:size]
            waiting, given = waiting[size:], given + 1
    if len(waiting) or not given:
        yield waiting if len(waiting) else np.zeros(1, dtype=np.float32)
