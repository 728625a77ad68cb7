"""What a network reads of each recording: its mels and, if asked for, its embeddings."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from sedstudy.data.dataset import Clip
from sedstudy.errors import InputError
from sedstudy.features.cache import CachedArrays, Recipe, cached_arrays
from sedstudy.features.embeddings import (
    ARRAYS,
    NONE,
    EmbeddingOptions,
    Encoder,
    array_blocks,
    open_array,
)
from sedstudy.features.mel import MelOptions, mel_blocks
from sedstudy.files import digest_of
from sedstudy.metrics.events import SECOND
from sedstudy.options import Settings, options_from
from sedstudy.progress import Progress


class Recording(NamedTuple):
    mels: NDArray[Any]
    embeddings: NDArray[Any] | None
    duration: int


@dataclass(frozen=True)
class Inputs:
    mels: CachedArrays
    embeddings: CachedArrays | None = None
    embedding_origin: str | None = None
    """A digest of the encoder's weights or of the arrays."""

    @property
    def shards(self) -> set[str]:
        return {
            shard
            for arrays in (self.mels, self.embeddings)
            if arrays
            for shard, _, _ in arrays.locations.values()
        }

    def __getitem__(self, clip: Clip) -> Recording:
        return Recording(
            self.mels[clip], self.embeddings[clip] if self.embeddings else None, clip.duration
        )


def input_options(settings: Settings) -> tuple[MelOptions, EmbeddingOptions]:
    return options_from(settings, "features", MelOptions), options_from(
        settings, "embeddings", EmbeddingOptions
    )


def prepare_inputs(
    options: tuple[MelOptions, EmbeddingOptions],
    parts: Sequence[Sequence[Clip]],
    progress: Progress,
) -> Inputs:
    mel, embedding = options
    recipe = Recipe(
        "Computing features",
        dataclasses.asdict(mel),
        "<i2",
        lambda clip: mel_blocks(clip.path, mel),
    )
    if embedding.source == NONE:
        return Inputs(cached_arrays(recipe, parts, progress))
    clips = [clip for clips in parts for clip in clips]
    embedding_recipe, origin = (
        _array_recipe(embedding, clips)
        if embedding.source == ARRAYS
        else _encoder_recipe(embedding)
    )
    return Inputs(
        cached_arrays(recipe, parts, progress),
        cached_arrays(embedding_recipe, parts, progress),
        origin,
    )


def check_arrays(clips: Iterable[Clip]) -> dict[Path, Path]:
    """Each clip's array file, once all are known to exist and to be of one width."""
    files = {}
    for clip in clips:
        if clip.embedding is None:
            raise InputError(
                f"embeddings.source is 'arrays', but the source of {clip.path} has no 'embeddings' folder."
            )
        files[clip.path] = clip.embedding
    widths = {file: open_array(file).shape[1] for file in files.values()}
    usual = Counter(widths.values()).most_common(1)[0][0]
    for file, width in widths.items():
        if width != usual:
            raise InputError(
                f"{file}: its embeddings are {width} wide and most are {usual}. Arrays are shaped (time, size)."
            )
    return files


def _array_recipe(options: EmbeddingOptions, clips: Sequence[Clip]) -> tuple[Recipe, str]:
    files, digests = check_arrays(clips), {}
    for path, file in files.items():
        with file.open("rb") as content:
            digests[path] = hashlib.file_digest(content, "sha256").hexdigest()
    recipe = Recipe(
        "Aligning embeddings",
        [ARRAYS, options.frame_seconds],
        "<f2",
        lambda clip: array_blocks(files[clip.path], clip.duration / SECOND, options),
        key=lambda clip: digest_of([digests[clip.path], clip.duration]),
    )
    return recipe, digest_of(list(digests.values()))


def _encoder_recipe(options: EmbeddingOptions) -> tuple[Recipe, str]:
    encoder = Encoder(options)
    settings = [
        encoder.digest,
        encoder.extractor.to_json_string(),
        options.layer,
        options.frame_seconds,
        encoder.cells,
    ]
    return Recipe(
        f"Encoding with {options.source}",
        settings,
        "<f2",
        lambda clip: encoder.blocks(clip.path),
        parallel=False,
    ), encoder.origin
