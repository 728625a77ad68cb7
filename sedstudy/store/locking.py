"""Lets one command at a time write to a folder, and keeps it out of folders that are not its own.

The system releases a file lock when its process ends, however it ends. Some network file systems
have no such locks. There the holder keeps touching a file, and the lock lapses when that stops.
"""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sedstudy.errors import InputError, some_of
from sedstudy.store import layout

PATIENCE_SECONDS = 1
"""`is_locked` holds the lock for an instant."""
TOUCH_SECONDS = 2.0
LAPSE_SECONDS = 30.0
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Holds the folder's lock.

    Raises:
        InputError: If another command holds it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / layout.LOCK).open("a") as file:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (taken := _take(file.fileno(), fcntl.LOCK_EX)) is False:
            if time.monotonic() > deadline:
                raise _in_use(folder)
            time.sleep(0.05)
        if taken:
            yield
        else:
            with _lease(folder):
                yield


def _take(descriptor: int, kind: int) -> bool | None:
    """Tries to lock a file. None means that its file system has no locks."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno in _NO_LOCKS:
            return None
        raise
    return True


def _in_use(folder: Path) -> InputError:
    return InputError(
        f"{folder} is in use by another sedstudy command. Wait for it, or choose another --out."
    )


@contextmanager
def _lease(folder: Path) -> Iterator[None]:
    path = folder / layout.LEASE
    # Machines' clocks differ, so a holder shows itself by a change, and not by a recent time.
    first_seen = _touched(path)
    deadline = time.monotonic() + LAPSE_SECONDS
    while first_seen and time.monotonic() < deadline:
        time.sleep(TOUCH_SECONDS / 2)
        if _touched(path) not in (None, first_seen):
            raise _in_use(folder)
    try:
        if first_seen:
            path.unlink(missing_ok=True)
        path.touch(exist_ok=False)
    except FileExistsError:
        raise _in_use(folder) from None
    released = threading.Event()

    def keep_touching() -> None:
        while not released.wait(TOUCH_SECONDS):
            with suppress(OSError):
                os.utime(path)

    threading.Thread(target=keep_touching, daemon=True).start()
    try:
        yield
    finally:
        released.set()
        path.unlink(missing_ok=True)


def _touched(path: Path) -> float | None:
    try:
        # Opening it makes a network file system look again.
        with path.open() as file:
            return os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return None


def is_locked(folder: Path) -> bool:
    """Whether a command is writing to the folder now."""
    try:
        with (folder / layout.LOCK).open() as file:
            taken = _take(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False
    if taken is None:
        return time.time() - (_touched(folder / layout.LEASE) or 0) < LAPSE_SECONDS
    return not taken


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
