"""The cache's size, and clearing it."""

import shutil

from sedstudy.files import cache_root

_OWN_FOLDERS = ("features", "probes", "demo")


def cache_size() -> dict[str, int]:
    """Bytes in each of the cache's folders."""
    folders = (cache_root() / name for name in _OWN_FOLDERS)
    return {
        str(folder): sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        for folder in folders
    }


def clear_cache() -> None:
    """Removes only what sedstudy makes there. No study loses anything, but none should be running."""
    for folder in (cache_root() / name for name in _OWN_FOLDERS):
        if folder.exists():
            shutil.rmtree(folder)
