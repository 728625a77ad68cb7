"""Reading users' text, and writing files that are whole or absent."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

import platformdirs

from sedstudy.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > max_bytes
            content = b"" if too_large else file.read(max_bytes)
        if too_large:
            raise InputError(
                f"{path}: larger than the limit of {max_bytes >> 20} MB for this kind of file."
            )
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def written_path(text: str, beside: Path) -> Path:
    """A path in a file, which may have been written on Windows, relative to that file."""
    return beside.parent / os.path.expanduser(text.replace("\\", "/"))


def write_atomically(path: Path, content: bytes | str, staging: Path | None = None) -> None:
    """Write beside `path`, or in `staging` on the same file system, then rename."""
    partial = (staging or path.parent) / f".{path.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        with partial.open("wb") as file:
            file.write(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def to_json(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, to_json(value))


def read_json(path: Path, missing: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return missing
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from None


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def cache_root() -> Path:
    return (
        Path(os.environ.get("SEDSTUDY_CACHE") or platformdirs.user_cache_dir("sedstudy"))
        .expanduser()
        .absolute()
    )
