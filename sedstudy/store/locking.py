"""Lets one command at a time write to a folder, and keeps it out of folders that are not its own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from sedstudy.errors import InputError, some_of
from sedstudy.store import layout


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Holds the folder's lock. The system releases it when the process ends, however it ends.

    Raises:
        InputError: If another command holds it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / layout.LOCK)
    try:
        # `is_locked` holds it for an instant.
        lock.acquire(timeout=1)
    except filelock.Timeout:
        raise InputError(
            f"{folder} is in use by another sedstudy command. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_locked(folder: Path) -> bool:
    """Whether a command is writing to the folder now."""
    if not (folder / layout.LOCK).exists():
        return False
    try:
        with filelock.FileLock(folder / layout.LOCK, timeout=0.1):
            return False
    except filelock.Timeout:
        return True
    except OSError:
        return False


def refuse_other_contents(folder: Path) -> None:
    """Checks that a folder which holds no study or run yet is free to take.

    Raises:
        InputError: If it is a file, or holds anything that sedstudy did not write.
    """
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise InputError(f"--out {folder} is a file. Name a new or empty folder.")
    names = sorted(entry.name for entry in folder.iterdir())
    others = [name for name in names if not name.startswith(".")]
    # A first launch that is killed at once leaves its lock and its data's files.
    if layout.LOCK in names and others == [layout.DATA]:
        return
    if others:
        raise InputError(
            f"--out {folder} holds other files ({some_of(others, 3)}). Name a new or empty folder."
        )
