"""Pretrained embeddings, averaged onto a regular grid in time.

They come from the user's arrays or from a frozen Hugging Face encoder.
"""

import fnmatch
import hashlib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from sedstudy.data.audio import Samples, resampled_blocks
from sedstudy.errors import InputError, nearest, some_of
from sedstudy.options import IdleFields, Situation, option

# The values of `embeddings.source` that name no encoder.
NONE = "none"
ARRAYS = "arrays"
# Hugging Face's model types.
WHISPER = "whisper"
AST = "audio-spectrogram-transformer"
ENCODED_SECONDS = 10
# Whisper's and the AST's own mel frames.
MEL_HOP_SECONDS = 0.01
MEL_WINDOW_SECONDS = 0.025
# Only pretraining uses this weight. Where a checkpoint lacks it, each load draws it anew.
MASK_WEIGHT = "masked_spec_embed"
# An encoder's origin ends in one of these, to say whether its checkpoint lacked that weight.
WHOLE = "-whole"
WITHOUT_MASK = "-without-mask"
_CELLS_PER_BLOCK = 4096


@dataclass(frozen=True)
class EmbeddingOptions:
    """The options under `embeddings.`."""

    source: str = option(
        NONE,
        "`none`, `arrays` for those that the dataset file names, "
        "or a Hugging Face audio encoder's name or folder.",
    )
    layer: int = option(-1, "The encoder's layer, from 0, or from the end if negative.")
    frame_seconds: float = option(
        0.064, "The grid that embeddings are averaged onto and cached at.", ge=0.005, le=10
    )

    def idle(self, situation: Situation) -> IdleFields:
        """Yields the options that cannot act, each with the reason."""
        if self.source == NONE:
            yield "layer", "there are no embeddings"
            yield "frame_seconds", "there are no embeddings"
        elif self.source == ARRAYS:
            yield "layer", "there is no encoder"


def onto_grid(rows: NDArray[Any], edges: NDArray[Any], grid: NDArray[Any]) -> NDArray[np.float16]:
    """Averages embeddings over each cell of a grid in time.

    Args:
        rows: (row, size) embeddings.
        edges: (row + 1,), the times between which the rows lie.
        grid: (cell + 1,), the times between which the cells lie.

    Returns:
        (cell, size), clipped to what float16 holds.
    """
    # A cell's mean is the rise of the rows' integral across it, over its length.
    totals = np.cumsum(rows * np.diff(edges)[:, None], axis=0, dtype=np.float64)
    integral_at_edges = np.vstack([np.zeros(rows.shape[1]), totals])
    within = np.clip(np.searchsorted(edges, grid, "right") - 1, 0, len(rows) - 1)
    past_edge = grid - edges[within]
    integral = integral_at_edges[within] + past_edge[:, None] * rows[within]
    means = np.diff(integral, axis=0) / np.diff(grid)[:, None]
    largest = np.finfo(np.float16).max
    return np.clip(means, -largest, largest).astype(np.float16)


def _grid(seconds: float, frame_seconds: float) -> NDArray[Any]:
    """The edges of cells of `frame_seconds`. The last cell ends at `seconds`."""
    cells = max(math.ceil(seconds / frame_seconds - 1e-6), 1)
    return np.append(np.arange(cells) * frame_seconds, seconds)


def open_array(path: Path) -> NDArray[Any]:
    """Memory-maps one clip's embeddings from a `.npy` file.

    Raises:
        InputError: The file cannot be read, or is not a (time, size) array of numbers.
    """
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
    """Yields a clip's embeddings from a `.npy` file, on the grid, as (cell, size) blocks.

    The array's rows are taken to span the clip's `seconds` evenly.

    Raises:
        InputError: The file is not a (time, size) array of finite numbers.
    """
    array = open_array(path)
    grid = _grid(seconds, options.frame_seconds)
    edges = np.linspace(0, seconds, len(array) + 1)
    for start in range(0, len(grid) - 1, _CELLS_PER_BLOCK):
        cells = grid[start : start + _CELLS_PER_BLOCK + 1]
        first = np.searchsorted(edges, cells[0], "right") - 1
        last = np.searchsorted(edges, cells[-1])
        if not np.isfinite(array[first:last]).all():
            raise InputError(f"{path}: the embeddings hold values that are not finite.")
        yield onto_grid(array[first:last], edges[first : last + 1], cells)


class Encoder:
    """Computes embeddings with a frozen Hugging Face model.

    The model is Whisper, the Audio Spectrogram Transformer (AST), or of the wav2vec 2.0 kind.

    Attributes:
        cells: How many cells of the grid are encoded at once.
        digest: A digest of the model's weights.
        origin: The digest as studies and exported models store it. See `is_same_origin`.

    Raises:
        InputError: The model cannot be loaded, lacks weights, or does not fit the options.
    """

    def __init__(self, options: EmbeddingOptions) -> None:
        name = os.path.expanduser(options.source)
        _refuse_misspelt_source(name)
        self.extractor, model, missing = _load_pretrained(name)
        self.options = options
        self.config = model.config
        if self.config.model_type not in (WHISPER, AST) and not hasattr(self.config, "conv_stride"):
            raise InputError(
                f"embeddings.source: '{name}' is not a Whisper, AST or wav2vec 2.0 kind of encoder."
            )
        layers = self.config.num_hidden_layers
        if not -layers - 1 <= options.layer <= layers:
            raise InputError(
                f"embeddings.layer is {options.layer}, but '{name}' has {layers} layers."
            )
        self.cells = self._count_cells()

        part = "encoder" if self.config.model_type == WHISPER else ""
        model = model.get_submodule(part)
        used = [key for key, _ in model.named_parameters(part) if key != MASK_WEIGHT]
        lacking = [key for key in used if key in missing]
        if lacking:
            raise InputError(
                f"embeddings.source: the checkpoint of '{name}' lacks weights "
                f"({some_of(lacking, 3)})."
            )
        self.digest = _digest_of_weights(model, left_out=missing & {MASK_WEIGHT})
        self.origin = self.digest + (WITHOUT_MASK if MASK_WEIGHT in missing else WHOLE)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = model.eval().to(self.device)

    def _count_cells(self) -> int:
        """How many cells to encode at once.

        They span a little over ten seconds, so that a clip of ten is encoded whole, or else as
        much as the encoder takes.
        """
        frame = self.options.frame_seconds
        # These two cut longer audio short without a word.
        if self.config.model_type == WHISPER:
            longest = self.extractor.nb_max_frames * MEL_HOP_SECONDS
        elif self.config.model_type == AST:
            longest = self.extractor.max_length * MEL_HOP_SECONDS
        else:
            longest = 2 * ENCODED_SECONDS
        if frame > longest:
            raise InputError(
                f"embeddings.frame_seconds is {frame:g}, "
                f"but '{self.options.source}' takes at most {longest:g} s."
            )
        wanted = math.ceil(ENCODED_SECONDS / frame - 1e-6)
        most = math.floor(longest / frame + 1e-6)
        return min(wanted, most)

    def blocks(self, path: Path) -> Iterator[NDArray[np.float16]]:
        """Yields the embeddings of an audio file, on the grid, as (cell, size) blocks."""
        return self.blocks_of(lambda rate: resampled_blocks(path, rate))

    def blocks_of(self, audio: Callable[[int], Iterable[Samples]]) -> Iterator[NDArray[np.float16]]:
        """Does the same for any audio that can be had at the rate that is asked for."""
        rate = self.extractor.sampling_rate
        frame = self.options.frame_seconds
        for samples in _stretches(audio(rate), self.cells * frame * rate):
            rows, edges = self._encode(samples)
            grid = _grid(len(samples) / rate, frame)[: self.cells + 1]
            yield onto_grid(rows, edges, grid)

    @torch.inference_mode()
    def _encode(self, samples: Samples) -> tuple[NDArray[Any], NDArray[Any]]:
        """The model's (row, size) embeddings, and the times in seconds between which they lie."""
        rate = self.extractor.sampling_rate
        # The model gets at least a tenth of a second.
        shortfall = max(rate // 10 - len(samples), 0)
        padded = np.pad(samples, (0, shortfall))
        inputs = self.extractor(padded, sampling_rate=rate, return_tensors="pt")
        outputs = self.model(**inputs.to(self.device), output_hidden_states=True)
        rows = outputs.hidden_states[self.options.layer][0]
        if self.config.model_type == WHISPER:
            step = 2 * MEL_HOP_SECONDS
            first_centre = 0.0
        elif self.config.model_type == AST:
            # Two summary tokens, then patches frequency by frequency.
            patch = self.config.patch_size
            bands = (self.config.num_mel_bins - patch) // self.config.frequency_stride + 1
            rows = rows[2:].unflatten(0, (bands, -1)).mean(0)
            step = self.config.time_stride * MEL_HOP_SECONDS
            first_centre = ((patch - 1) * MEL_HOP_SECONDS + MEL_WINDOW_SECONDS) / 2
        else:
            step = math.prod(self.config.conv_stride) / rate
            first_centre = MEL_WINDOW_SECONDS / 2
        edges = first_centre + (np.arange(len(rows) + 1) - 0.5) * step
        return rows.float().cpu().numpy(), edges


def _refuse_misspelt_source(name: str) -> None:
    if "/" in name or os.path.isdir(name):
        return
    meant = nearest(name.lower(), (NONE, ARRAYS))
    if meant:
        raise InputError(
            f"embeddings.source is '{name}', which is no folder. Did you mean '{meant}'?"
        )


def _load_pretrained(name: str) -> tuple[Any, Any, set[str]]:
    """The feature extractor, the model, and the names of the weights that its checkpoint lacks."""
    try:
        import transformers
    except ImportError:
        raise InputError(
            f"embeddings.source names the encoder '{name}', "
            "which needs: pip install 'transformers>=5'"
        ) from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        model, loading = transformers.AutoModel.from_pretrained(
            name,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"embeddings.source: cannot load the encoder '{name}' ({reason})."
        ) from None
    return extractor, model, set(loading["missing_keys"])


def _digest_of_weights(model: torch.nn.Module, left_out: set[str]) -> str:
    digest = hashlib.sha256()
    for key, tensor in model.state_dict().items():
        if key not in left_out:
            digest.update(tensor.contiguous().numpy())
    return digest.hexdigest()[:24]


def is_accepted_origin(origin: str, patterns: Iterable[str]) -> bool:
    """Whether the embeddings at hand are those that a study or model was made with."""
    return any(fnmatch.fnmatchcase(origin, pattern) for pattern in patterns)


def _stretches(blocks: Iterable[Samples], length: float) -> Iterator[Samples]:
    """Cuts audio into stretches of `length` samples. Empty audio gives one silent sample.

    Each cut is at the nearest sample to a multiple of `length`, so that rounding does not add up.
    """
    waiting = np.zeros(0, dtype=np.float32)
    given = 0
    size = round(length)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]
            given += 1
            size = round((given + 1) * length) - round(given * length)
    if len(waiting):
        yield waiting
    elif not given:
        yield np.zeros(1, dtype=np.float32)
