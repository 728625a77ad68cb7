"""Arrays computed once per recording, and memory-mapped by every trial.

A shard holds about half an hour of recordings. Its name is a digest of their contents and of every setting, so it
cannot be stale, and its checksum is verified at each launch, so it cannot be damaged unnoticed.
"""

import functools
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

from sedstudy.data.dataset import Clip
from sedstudy.files import cache_root, digest_of
from sedstudy.metrics.events import HOUR
from sedstudy.progress import Progress

VERSION = 1
SHARD_DURATION = HOUR // 2
OPEN_SHARDS = 160
_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Recipe:
    label: str
    settings: Any
    dtype: str
    compute: Callable[[Clip], Iterable[NDArray[Any]]]
    """Yields (row, column) blocks."""
    key: Callable[[Clip], str] = lambda clip: clip.digest
    parallel: bool = True


@dataclass(frozen=True)
class CachedArrays:
    """Small enough to send to a worker."""

    dtype: str
    width: int
    locations: dict[Path, tuple[str, int, int]]
    """Each clip's shard, first row and number of rows."""

    def __getitem__(self, clip: Clip) -> NDArray[Any]:
        shard, first, rows = self.locations[clip.path]
        return _mapped(shard, self.dtype)[first * self.width : (first + rows) * self.width].reshape(
            rows, self.width
        )


@functools.lru_cache(OPEN_SHARDS)
def _mapped(shard: str, dtype: str) -> NDArray[Any]:
    return np.asarray(
        np.memmap(shard, dtype, "r", shape=os.path.getsize(shard) // np.dtype(dtype).itemsize)
    )


def cached_arrays(
    recipe: Recipe, parts: Iterable[Sequence[Clip]], progress: Progress
) -> CachedArrays:
    """Each of `parts` has its own shards, so that another dataset file over the same folders finds them."""
    folder = cache_root() / "features"
    folder.mkdir(parents=True, exist_ok=True)
    parts = list(parts)
    keys = {clip.path: recipe.key(clip) for clips in parts for clip in clips}
    groups = [
        group for clips in parts for group in _group({keys[clip.path]: clip for clip in clips})
    ]
    shards = {
        folder / f"{digest_of([VERSION, recipe.settings, recipe.dtype, list(group)])}.shard": group
        for group in groups
    }
    pool = ThreadPoolExecutor(joblib.cpu_count() if recipe.parallel else 1)
    try:
        indexes = dict(zip(shards, pool.map(_verified_index, shards), strict=True))
        if missing := [path for path, index in indexes.items() if index is None]:
            _mapped.cache_clear()
            with progress.task(recipe.label, sum(len(shards[path]) for path in missing)) as advance:
                built = pool.map(
                    lambda path: _build(path, list(shards[path].values()), recipe, advance), missing
                )
                indexes |= zip(missing, built, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
    by_key: dict[str, tuple[str, int, int]] = {}
    width = 0
    for path, index in indexes.items():
        assert index is not None
        firsts, width = np.cumsum([0, *index["rows"]]).tolist(), index["width"]
        by_key |= {
            key: (str(path), first, rows)
            for key, first, rows in zip(shards[path], firsts, index["rows"], strict=False)
        }
    return CachedArrays(recipe.dtype, width, {path: by_key[key] for path, key in keys.items()})


def _group(clips: dict[str, Clip]) -> list[dict[str, Clip]]:
    """A clip's own digest decides whether a shard ends after it, so changing one clip rebuilds one shard."""
    groups: list[dict[str, Clip]] = [{}]
    for key in sorted(clips):
        groups[-1][key] = clips[key]
        if int(key[-8:], 16) / 16**8 < clips[key].duration / SHARD_DURATION:
            groups.append({})
    return [group for group in groups if group]


def _build(
    path: Path, clips: Sequence[Clip], recipe: Recipe, advance: Callable[[int], None]
) -> dict[str, Any]:
    partial = path.with_suffix(".partial")
    with FileLock(path.with_suffix(".lock")):
        if (index := _verified_index(path)) is not None:
            advance(len(clips))
            return index
        index, checksum = {"rows": [], "width": 0}, 0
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
                file.write(trailer + zlib.crc32(trailer, checksum).to_bytes(4, "little"))
            partial.replace(path)
        except OSError as error:
            error.filename = error.filename or str(path)
            raise
        finally:
            partial.unlink(missing_ok=True)
    return index


def _verified_index(path: Path) -> dict[str, Any] | None:
    try:
        with path.open("rb") as file:
            remaining, checksum = os.fstat(file.fileno()).st_size - 4, 0
            while remaining > 0 and (block := file.read(min(remaining, 1 << 22))):
                checksum, remaining = zlib.crc32(block, checksum), remaining - len(block)
            if file.read() != checksum.to_bytes(4, "little"):
                return None
            file.seek(-4 - _LENGTH_BYTES, os.SEEK_END)
            length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            file.seek(-4 - _LENGTH_BYTES - length, os.SEEK_END)
            return json.loads(file.read(length))
    except (OSError, ValueError):
        return None
