"""Where the cache lies, and which of the files there are sedstudy's."""

import contextlib
import os
import re
from pathlib import Path

import platformdirs

_DIGEST = "[0-9a-f]{24}"
_OWN_FILES = {
    "features": re.compile(rf"{_DIGEST}\.(shard|lock|partial)"),
    "probes": re.compile(rf"{_DIGEST}\.npz|check-{_DIGEST}\.json"),
    "demo": re.compile(rf"{_DIGEST}/(\.lock|dataset\.yaml|[a-z]+\.tsv|[a-z]+/\d+\.wav)"),
}
"""The cache may be a folder that also holds the user's files. A digest in a name marks ours."""


def cache_root() -> Path:
    """The folder that SEDSTUDY_CACHE names, or else one in the user's cache."""
    folder = os.environ.get("SEDSTUDY_CACHE") or platformdirs.user_cache_dir("sedstudy")
    return Path(folder).expanduser().absolute()


def cache_size() -> dict[str, int]:
    """Counts the bytes that sedstudy keeps in each of the cache's folders."""
    return {
        str(cache_root() / name): sum(path.stat().st_size for path in _own_files(name))
        for name in _OWN_FILES
    }


def clear_cache() -> None:
    """Removes what sedstudy wrote to the cache. No study loses anything, but none should run."""
    folders: set[Path] = set()
    for name in _OWN_FILES:
        for path in _own_files(name):
            path.unlink()
            folders.update(path.relative_to(cache_root()).parents[:-1])
    for folder in sorted(folders, reverse=True):
        # It stays if anything else is in it.
        with contextlib.suppress(OSError):
            (cache_root() / folder).rmdir()


def _own_files(name: str) -> list[Path]:
    folder = cache_root() / name
    return [
        path
        for path in folder.rglob("*")
        if _OWN_FILES[name].fullmatch(path.relative_to(folder).as_posix()) and path.is_file()
    ]
