"""What a network reads of each recording: its mels and, if asked for, its embeddings."""

import dataclasses
import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from sedstudy.data.dataset import Clip
from sedstudy.errors import InputError
from sedstudy.features.cache import CachedArrays, Helpers, Recipe, cached_arrays, clip_by_clip
from sedstudy.features.embeddings import (
    ARRAYS,
    NONE,
    EmbeddingOptions,
    array_blocks,
    open_array,
)
from sedstudy.features.encoder import Encoder
from sedstudy.features.mel import MelOptions, mel_blocks
from sedstudy.files import digest_of
from sedstudy.metrics.events import SECOND
from sedstudy.options import Settings, options_from
from sedstudy.progress import Progress


class Recording(NamedTuple):
    """The network's inputs for one whole recording."""

    mels: NDArray[Any]
    """(mel frame, mel), in steps of which `STEPS_PER_DECIBEL` make a decibel."""
    embeddings: NDArray[Any] | None
    """(cell, size), on the embeddings' own grid in time."""
    duration: int
    """In ticks, of which `SECOND` make a second."""


@dataclass(frozen=True)
class Inputs:
    """Gives each clip's `Recording` from the cache."""

    mels: CachedArrays
    embeddings: CachedArrays | None = None
    embedding_origin: str | None = None
    """A digest of the encoder's weights or of the arrays."""

    @property
    def shards(self) -> set[str]:
        """The paths of the cache files that these inputs read."""
        locations = list(self.mels.locations.values())
        if self.embeddings:
            locations += self.embeddings.locations.values()
        return {shard for shard, _, _ in locations}

    def __getitem__(self, clip: Clip) -> Recording:
        mels = self.mels[clip]
        embeddings = self.embeddings[clip] if self.embeddings else None
        return Recording(mels, embeddings, clip.duration)


def input_options(settings: Settings) -> tuple[MelOptions, EmbeddingOptions]:
    """Picks out the settings that decide a trial's inputs."""
    mel = options_from(settings, "features", MelOptions)
    embedding = options_from(settings, "embeddings", EmbeddingOptions)
    return mel, embedding


def prepare_inputs(
    options: tuple[MelOptions, EmbeddingOptions],
    parts: Sequence[Sequence[Clip]],
    progress: Progress,
    helpers: Helpers | None = None,
) -> Inputs:
    """Finds the mels and embeddings of all clips in the cache, and computes what is missing.

    Args:
        options: What `input_options` returns.
        parts: Groups of clips, each of which is cached apart from the others.
        progress: Told how far the computing has come.
        helpers: Get the first go at what is to be computed from the audio.

    Raises:
        InputError: The audio, the embedding arrays or the encoder cannot be used.
    """
    mel, embedding = options
    mel_recipe = Recipe(
        label="Computing features",
        settings=dataclasses.asdict(mel),
        dtype="<i2",
        compute=clip_by_clip(lambda clip: mel_blocks(clip.path, mel)),
    )
    if embedding.source == NONE:
        return Inputs(cached_arrays(mel_recipe, parts, progress, helpers))
    if embedding.source == ARRAYS:
        embedding_recipe, origin = _array_recipe(embedding, list(itertools.chain(*parts)))
        encoding_helpers = None
    else:
        embedding_recipe, origin = _encoder_recipe(embedding)
        encoding_helpers = helpers
    return Inputs(
        mels=cached_arrays(mel_recipe, parts, progress, helpers),
        embeddings=cached_arrays(embedding_recipe, parts, progress, encoding_helpers),
        embedding_origin=origin,
    )


def check_arrays(clips: Iterable[Clip]) -> dict[Path, Path]:
    """Checks that every clip has an array of embeddings, and that all are equally wide.

    Returns:
        Each clip's array file, by the path of its audio.

    Raises:
        InputError: An array is missing, unreadable or of another width than most.
    """
    files = {}
    for clip in clips:
        if clip.embedding is None:
            raise InputError(
                f"embeddings.source is 'arrays', but the source of {clip.path} "
                "has no 'embeddings' folder."
            )
        files[clip.path] = clip.embedding
    widths = {file: open_array(file).shape[1] for file in files.values()}
    usual, _ = Counter(widths.values()).most_common(1)[0]
    for file, width in widths.items():
        if width != usual:
            raise InputError(
                f"{file}: its embeddings are {width} wide and most are {usual}. "
                "Arrays are shaped (time, size)."
            )
    return files


def _array_recipe(options: EmbeddingOptions, clips: Sequence[Clip]) -> tuple[Recipe, str]:
    """The recipe for the user's arrays, and their origin."""
    files = check_arrays(clips)
    digests = {}
    for path, file in files.items():
        with file.open("rb") as content:
            digests[path] = hashlib.file_digest(content, "sha256").hexdigest()
    recipe = Recipe(
        label="Aligning embeddings",
        settings=[ARRAYS, options.frame_seconds],
        dtype="<f2",
        compute=clip_by_clip(
            lambda clip: array_blocks(files[clip.path], clip.duration / SECOND, options)
        ),
        key=lambda clip: digest_of([digests[clip.path], clip.duration]),
    )
    return recipe, digest_of(list(digests.values()))


def _encoder_recipe(options: EmbeddingOptions) -> tuple[Recipe, str]:
    """The recipe for an encoder's embeddings, and their origin."""
    encoder = Encoder(options)
    settings = [
        encoder.digest,
        encoder.extractor.to_json_string(),
        options.layer,
        options.frame_seconds,
        encoder.cells,
    ]
    recipe = Recipe(
        label=f"Encoding with {options.source}",
        settings=settings,
        dtype="<f2",
        compute=lambda clips: encoder.blocks([clip.path for clip in clips]),
        wants_card=True,
    )
    return recipe, encoder.origin
