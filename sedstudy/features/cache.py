"""Arrays computed once per recording, and memory-mapped by every trial.

A shard is a file that holds about half an hour of recordings. Its name is a digest of their
contents and of every setting, so it cannot be stale. Its checksum is verified at each launch, so
it cannot be damaged unnoticed.

In the file, the rows of all its clips come first. Then follow an index as JSON, the index's length
and a CRC-32 of all that. The index gives each clip's number of rows, and their width.
"""

import functools
import itertools
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray

from sedstudy.cache import cache_root
from sedstudy.data.dataset import Clip
from sedstudy.files import digest_of
from sedstudy.metrics.events import HOUR
from sedstudy.progress import Progress

VERSION = 2
SHARD_DURATION = HOUR // 2
OPEN_SHARDS = 16_384
"""A quarter of the mappings that Linux allows a process."""
_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4
_READ_BYTES = 1 << 22

Blocks = Iterator[tuple[int, NDArray[Any]]]
"""Several clips' arrays in order, as (row, column) blocks, each with its clip's place."""
Shards = dict[Path, list[Clip]]


@dataclass(frozen=True)
class Recipe:
    """How to compute one kind of array for each clip."""

    label: str
    """What the progress display calls the work."""
    settings: Any
    """Everything but the clip that the result depends on. It goes into the shards' names."""
    dtype: str
    compute: Callable[[Sequence[Clip]], Blocks]
    key: Callable[[Clip], str] = lambda clip: clip.digest
    """Gives a hexadecimal digest of what `compute` reads of a clip."""
    wants_card: bool = False
    """Whether `compute` runs a network, which takes a GPU or else every core."""


Helpers = Callable[[Shards, Recipe], None]
"""Builds any of some shards in other processes, from the audio. It may leave any unbuilt."""


def clip_by_clip(
    compute: Callable[[Clip], Iterable[NDArray[Any]]],
) -> Callable[[Sequence[Clip]], Blocks]:
    """Makes a recipe's `compute` from a function that yields one clip's blocks."""

    def compute_all(clips: Sequence[Clip]) -> Blocks:
        for place, clip in enumerate(clips):
            for block in compute(clip):
                yield place, block

    return compute_all


@dataclass(frozen=True)
class CachedArrays:
    """Gives each clip's array from the cache.

    It holds only where the arrays are, so it is small enough to send to a worker.
    """

    dtype: str
    width: int
    locations: dict[Path, tuple[str, int, int]]
    """Each clip's shard, first row and number of rows."""

    def __getitem__(self, clip: Clip) -> NDArray[Any]:
        shard, first, rows = self.locations[clip.path]
        start = first * self.width
        values = _mapped(shard, self.dtype)[start : start + rows * self.width]
        return values.reshape(rows, self.width)


@functools.lru_cache(OPEN_SHARDS)
def _mapped(shard: str, dtype: str) -> NDArray[Any]:
    size = os.path.getsize(shard)
    size -= size % np.dtype(dtype).itemsize
    # numpy's own map keeps its file open, and a process may often have only 1,024 open.
    values = torch.from_file(shard, size=size, dtype=torch.uint8).numpy().view(dtype)
    values.flags.writeable = False
    return values


def cached_arrays(
    recipe: Recipe,
    parts: Iterable[Sequence[Clip]],
    progress: Progress,
    helpers: Helpers | None = None,
) -> CachedArrays:
    """Finds the clips' arrays in the cache, and computes those that are missing or damaged.

    Args:
        recipe: How to compute a clip's array.
        parts: Groups of clips. Each has its own shards, so that another dataset file over the same
            folders finds them.
        progress: Told how far the computing has come.
        helpers: Get the first go at what is missing.
    """
    folder = cache_root() / "features"
    folder.mkdir(parents=True, exist_ok=True)
    parts = list(parts)
    keys = {clip.path: recipe.key(clip) for clip in itertools.chain(*parts)}
    shards = {}
    for clips in parts:
        for group in _group({keys[clip.path]: clip for clip in clips}):
            name = digest_of([VERSION, recipe.settings, recipe.dtype, list(group)])
            shards[folder / f"{name}.shard"] = group

    clips_of = {path: list(group.values()) for path, group in shards.items()}
    by_key: dict[str, tuple[str, int, int]] = {}
    width = 0
    for path, index in _verify_or_build(clips_of, recipe, progress, helpers).items():
        assert index is not None
        width = index["width"]
        first = 0
        for key, rows in zip(shards[path], index["rows"], strict=False):
            by_key[key] = (str(path), first, rows)
            first += rows
    locations = {path: by_key[key] for path, key in keys.items()}
    return CachedArrays(recipe.dtype, width, locations)


def _verify_or_build(
    shards: Shards, recipe: Recipe, progress: Progress, helpers: Helpers | None
) -> dict[Path, dict[str, Any] | None]:
    """Each shard's index, once those shards that were missing or damaged are built."""
    pool = ThreadPoolExecutor(1 if recipe.wants_card else joblib.cpu_count())
    try:
        indexes = dict(zip(shards, pool.map(_verified_index, shards), strict=True))
        missing = {path: shards[path] for path in shards if indexes[path] is None}
        if missing:
            _mapped.cache_clear()
        if missing and helpers:
            helpers(missing, recipe)
            indexes.update(zip(missing, pool.map(_verified_index, missing), strict=True))
            missing = {path: shards[path] for path in missing if indexes[path] is None}
        if missing:
            with progress.task(recipe.label, sum(map(len, missing.values()))) as advance:

                def build(path: Path) -> dict[str, Any]:
                    return build_shard(path, shards[path], recipe, advance)

                indexes.update(zip(missing, pool.map(build, missing), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    return indexes


def _group(clips: dict[str, Clip]) -> list[dict[str, Clip]]:
    """Divides clips, given by their keys, among shards.

    A clip's own digest decides whether a shard ends after it, so changing one clip rebuilds one
    shard.
    """
    groups: list[dict[str, Clip]] = [{}]
    for key in sorted(clips):
        groups[-1][key] = clips[key]
        # The digest's last digits serve as a random number from 0 to 1.
        draw = int(key[-8:], 16) / 16**8
        if draw < clips[key].duration / SHARD_DURATION:
            groups.append({})
    return [group for group in groups if group]


def build_shard(
    path: Path, clips: Sequence[Clip], recipe: Recipe, advance: Callable[[int], None]
) -> dict[str, Any]:
    """Writes one shard, and returns its index."""
    partial = path.with_suffix(".partial")
    with FileLock(path.with_suffix(".lock")):
        # Another process may have built it in the meantime.
        index = _verified_index(path)
        if index is not None:
            advance(len(clips))
            return index
        index = {"rows": [0] * len(clips), "width": 0}
        checksum = 0
        try:
            with partial.open("wb") as file:
                for place, block in recipe.compute(clips):
                    if not index["rows"][place]:
                        advance(1)
                    content = block.astype(recipe.dtype, copy=False).tobytes()
                    file.write(content)
                    checksum = zlib.crc32(content, checksum)
                    index["rows"][place] += len(block)
                    index["width"] = block.shape[1]
                text = json.dumps(index).encode()
                trailer = text + len(text).to_bytes(_LENGTH_BYTES, "little")
                checksum = zlib.crc32(trailer, checksum)
                file.write(trailer + checksum.to_bytes(_CHECKSUM_BYTES, "little"))
            partial.replace(path)
        except OSError as error:
            error.filename = error.filename or str(path)
            raise
        finally:
            partial.unlink(missing_ok=True)
    return index


def _verified_index(path: Path) -> dict[str, Any] | None:
    """A shard's index, or None if the shard is missing or damaged."""
    try:
        with path.open("rb") as file:
            remaining = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
            checksum = 0
            while remaining > 0:
                block = file.read(min(remaining, _READ_BYTES))
                if not block:
                    break
                checksum = zlib.crc32(block, checksum)
                remaining -= len(block)
            if file.read() != checksum.to_bytes(_CHECKSUM_BYTES, "little"):
                return None
            index_end = -_CHECKSUM_BYTES - _LENGTH_BYTES
            file.seek(index_end, os.SEEK_END)
            length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            file.seek(index_end - length, os.SEEK_END)
            return json.loads(file.read(length))
    except (OSError, ValueError):
        return None
