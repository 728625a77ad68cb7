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
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from sedstudy.cache import cache_root
from sedstudy.data.dataset import Clip
from sedstudy.files import digest_of
from sedstudy.metrics.events import HOUR
from sedstudy.progress import Progress

VERSION = 2
SHARD_DURATION = HOUR // 2
OPEN_SHARDS = 160
_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4
_READ_BYTES = 1 << 22


@dataclass(frozen=True)
class Recipe:
    """How to compute one kind of array for a clip."""

    label: str
    """What the progress display calls the work."""
    settings: Any
    """Everything but the clip that the result depends on. It goes into the shards' names."""
    dtype: str
    compute: Callable[[Clip], Iterable[NDArray[Any]]]
    """Yields a clip's array as (row, column) blocks."""
    key: Callable[[Clip], str] = lambda clip: clip.digest
    """Gives a hexadecimal digest of what `compute` reads of a clip."""
    parallel: bool = True
    """Whether `compute` may run in several threads at once."""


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
    length = os.path.getsize(shard) // np.dtype(dtype).itemsize
    return np.asarray(np.memmap(shard, dtype, "r", shape=length))


def cached_arrays(
    recipe: Recipe, parts: Iterable[Sequence[Clip]], progress: Progress
) -> CachedArrays:
    """Finds the clips' arrays in the cache, and computes those that are missing or damaged.

    Args:
        recipe: How to compute a clip's array.
        parts: Groups of clips. Each has its own shards, so that another dataset file over the same
            folders finds them.
        progress: Told how far the computing has come.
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

    by_key: dict[str, tuple[str, int, int]] = {}
    width = 0
    for path, index in _verify_or_build(shards, recipe, progress).items():
        assert index is not None
        width = index["width"]
        first = 0
        for key, rows in zip(shards[path], index["rows"], strict=False):
            by_key[key] = (str(path), first, rows)
            first += rows
    locations = {path: by_key[key] for path, key in keys.items()}
    return CachedArrays(recipe.dtype, width, locations)


def _verify_or_build(
    shards: dict[Path, dict[str, Clip]], recipe: Recipe, progress: Progress
) -> dict[Path, dict[str, Any] | None]:
    """Each shard's index, once those shards that were missing or damaged are built."""
    pool = ThreadPoolExecutor(joblib.cpu_count() if recipe.parallel else 1)
    try:
        indexes = dict(zip(shards, pool.map(_verified_index, shards), strict=True))
        missing = [path for path, index in indexes.items() if index is None]
        if missing:
            _mapped.cache_clear()
            clip_count = sum(len(shards[path]) for path in missing)
            with progress.task(recipe.label, clip_count) as advance:

                def build(path: Path) -> dict[str, Any]:
                    return _build(path, list(shards[path].values()), recipe, advance)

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


def _build(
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
        index = {"rows": [], "width": 0}
        checksum = 0
        try:
            with partial.open("wb") as file:
                for clip in clips:
                    index["rows"].append(0)
                    for block in recipe.compute(clip):
                        content = block.astype(recipe.dtype, copy=False).tobytes()
                        file.write(content)
                        checksum = zlib.crc32(content, checksum)
                        index["rows"][-1] += len(block)
                        index["width"] = block.shape[1]
                    advance(1)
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
