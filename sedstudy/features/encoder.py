"""Computes embeddings with a frozen Hugging Face encoder."""

import dataclasses
import fnmatch
import hashlib
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from sedstudy.data.audio import Samples, resampled_blocks
from sedstudy.errors import InputError, nearest, some_of
from sedstudy.features.embeddings import ARRAYS, NONE, EmbeddingOptions, cell_edges, onto_grid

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
STRETCHES_PER_BATCH = 8


class Encoder:
    """Computes embeddings with a frozen Hugging Face model.

    The model is Whisper, the Audio Spectrogram Transformer (AST), or of the wav2vec 2.0 kind.

    Attributes:
        cells: How many cells of the grid are encoded at once.
        digest: A digest of the model's weights.
        origin: The digest as studies and exported models store it. See `is_accepted_origin`.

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
        self.model = model.eval()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the model for itself. An unpickled one gives no hidden states."""
        source = os.path.expanduser(self.options.source)
        source = os.path.abspath(source) if os.path.isdir(source) else source
        return _loaded_again, (dataclasses.replace(self.options, source=source), self._identity)

    @property
    def _identity(self) -> tuple[str, str]:
        return self.digest, self.extractor.to_json_string()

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

    def blocks(self, paths: Sequence[Path]) -> Iterator[tuple[int, NDArray[np.float16]]]:
        """Yields audio files' embeddings as (cell, size) blocks, each with its file's place."""
        rate = self.extractor.sampling_rate
        return self._blocks(resampled_blocks(path, rate) for path in paths)

    def blocks_of(self, audio: Callable[[int], Iterable[Samples]]) -> Iterator[NDArray[np.float16]]:
        """Yields the blocks of any audio that can be had at the rate that is asked for."""
        for _, block in self._blocks([audio(self.extractor.sampling_rate)]):
            yield block

    def _blocks(
        self, recordings: Iterable[Iterable[Samples]]
    ) -> Iterator[tuple[int, NDArray[np.float16]]]:
        rate = self.extractor.sampling_rate
        frame = self.options.frame_seconds
        stretches = (
            (place, samples)
            for place, audio in enumerate(recordings)
            for samples in _stretches(audio, self.cells * frame * rate)
        )
        while batch := list(itertools.islice(stretches, STRETCHES_PER_BATCH)):
            encoded = self._encode([samples for _, samples in batch])
            for (place, samples), hidden in zip(batch, encoded, strict=True):
                grid = cell_edges(len(samples) / rate, frame)[: self.cells + 1]
                yield place, onto_grid(*self._rows_in_time(hidden), grid)

    def _encode(self, stretches: Sequence[Samples]) -> list[torch.Tensor]:
        """The chosen layer's (token, size) output for each stretch."""
        rate = self.extractor.sampling_rate
        # The model gets at least a tenth of a second.
        padded = [np.pad(own, (0, max(rate // 10 - len(own), 0))) for own in stretches]
        # Padding would change what a wav2vec 2.0 hears. The others pad to one length anyway.
        any_length = self.config.model_type in (WHISPER, AST)
        groups: dict[int, list[int]] = {}
        for place, samples in enumerate(padded):
            groups.setdefault(0 if any_length else len(samples), []).append(place)

        # It moves only now, so that a process which never encodes leaves the cards alone.
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self.model.to(device)
        encoded: dict[int, torch.Tensor] = {}
        for places in groups.values():
            together = [padded[place] for place in places]
            inputs = self.extractor(together, sampling_rate=rate, return_tensors="pt")
            with torch.inference_mode():
                outputs = self.model(**inputs.to(device), output_hidden_states=True)
            hidden = outputs.hidden_states[self.options.layer].float().cpu()
            encoded.update(zip(places, hidden, strict=True))
        return [encoded[place] for place in range(len(padded))]

    def _rows_in_time(self, rows: torch.Tensor) -> tuple[NDArray[Any], NDArray[Any]]:
        """A stretch's (row, size) embeddings, and the times in seconds between which they lie."""
        rate = self.extractor.sampling_rate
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
        return rows.numpy(), edges


def _loaded_again(options: EmbeddingOptions, identity: tuple[str, str]) -> Encoder:
    encoder = Encoder(options)
    if encoder._identity != identity:
        raise InputError(f"its copy of '{options.source}' differs from the launch's")
    return encoder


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
