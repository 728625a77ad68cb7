"""Typed records to and from JSON files."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any, TypeVar

from sedstudy.errors import InputError
from sedstudy.files import write_atomically

T = TypeVar("T")


class Damaged(InputError):
    """A stored file is missing or cannot be read."""

    def __init__(self, path: Path, problem: str, way_out: str = "Restore it from a copy.") -> None:
        super().__init__(f"{path} {problem}. {way_out}")


def to_json(record: Any) -> str:
    """Turns a record, or a list or mapping of records, into JSON text."""
    return json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False, default=_fields) + "\n"


def _fields(record: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return record.model_dump(by_alias=True)


def write_record(path: Path, record: Any) -> None:
    """Writes a record so that the file is either whole or as it was before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, to_json(record))


def read_record(path: Path, kind: type[T]) -> T:
    """Reads a file as the given type.

    Raises:
        Damaged: If the file is missing, or does not hold that type.
    """
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise Damaged(path, "is missing") from None
    except ValueError as error:
        raise Damaged(path, f"is damaged ({error})") from None
    return as_record(content, kind, path)


def read_optional(path: Path, kind: type[T]) -> T | None:
    """Like `read_record`, for a file that need not exist."""
    return read_record(path, kind) if path.exists() else None


def as_record(content: Any, kind: type[T], path: Path) -> T:
    """Checks what was read from `path` against a type, and converts it.

    Raises:
        Damaged: If the content does not fit.
    """
    import pydantic

    try:
        return _adapter(kind).validate_python(content)  # type: ignore[arg-type]
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
        place = ".".join(map(str, error["loc"]))
        raise Damaged(path, f"is damaged ({place}: {error['msg']})") from None


@functools.cache
def _adapter(kind: type) -> Any:
    # Imported late: a worker only writes records, and may run where pydantic is not installed.
    import pydantic

    return pydantic.TypeAdapter(kind)
