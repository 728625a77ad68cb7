"""Reading users' text, and writing files that are whole or absent."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sedstudy.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """Reads a user's UTF-8 file.

    Raises:
        InputError: If it cannot be read, is larger than `max_bytes`, or is not UTF-8.
    """
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise InputError(
                    f"{path}: larger than the limit of {max_bytes >> 20} MB for this kind of file."
                )
            return file.read(max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def written_path(text: str, beside: Path) -> Path:
    """Resolves a path that the file `beside` names, and that may have been written on Windows."""
    return beside.parent / os.path.expanduser(text.replace("\\", "/"))


def write_atomically(path: Path, content: bytes | str, staging: Path | None = None) -> None:
    """Writes one file as `writing_together` does."""
    with writing_together(staging) as write:
        write(path, content)


@contextmanager
def writing_together(staging: Path | None = None) -> Iterator[Callable[[Path, bytes | str], None]]:
    """Yields a function that writes files, none of which appears unless the block succeeds.

    Each is written under a hidden name, beside its place or in `staging` on the same file system,
    and renamed at the end. A link is followed. A device or a pipe is written to at once, since a
    rename would replace it.
    """
    renames: list[tuple[Path, Path]] = []

    def write(path: Path, content: bytes | str) -> None:
        if isinstance(content, str):
            content = content.encode(errors="backslashreplace")
        with _blaming(path):
            if _is_stream(path):
                path.write_bytes(content)
                return
            target = Path(os.path.realpath(path)) if path.is_symlink() else path
            partial = (staging or target.parent) / f".{uuid.uuid4().hex[:12]}.partial"
            renames.append((partial, target))
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, partial)

    try:
        yield write
        for partial, target in renames:
            with _blaming(target):
                partial.replace(target)
    finally:
        for partial, _ in renames:
            partial.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Makes a file's folder, and tries it out, so that long work does not end in an error.

    Raises:
        OSError: If the file could not be written.
    """
    with _blaming(path):
        if _is_stream(path):
            if not os.access(path, os.W_OK):
                path.open("wb").close()
            return
        folder = Path(os.path.realpath(path)).parent
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Makes an error name the user's file, and not a hidden one."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def digest_of(value: Any) -> str:
    """Digests anything that JSON can hold, as 24 hexadecimal digits."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """Digests a file's bytes."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:24]
