"""Typed options: plain dataclasses that stand beside the part that they configure."""

import copy
import dataclasses
import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from sedstudy.errors import InputError, suggestion

Settings = Mapping[str, Any]
"""Every option of one trial, by dotted name."""

T = TypeVar("T")


def option(default: Any, description: str, **bounds: float) -> Any:
    """A dataclass field with its documentation and bounds (`ge`, `gt`, `le`, `lt`, `min_length`, `max_length`)."""
    metadata = {"description": description, **bounds}
    if isinstance(default, list):
        return dataclasses.field(default_factory=lambda: copy.copy(default), metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def options_from(settings: Settings, prefix: str, options_class: type[T]) -> T:
    names = [field.name for field in dataclasses.fields(options_class)]  # type: ignore[arg-type]
    return options_class(
        **{name: settings[f"{prefix}.{name}"] for name in names if f"{prefix}.{name}" in settings}
    )


def allow_imports_from(folder: Path) -> None:
    """Last on the path, so that a file there cannot hide an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def is_plugin(name: str) -> bool:
    return ":" in name


@dataclasses.dataclass(frozen=True)
class Slot:
    """A place where a class is chosen, by a built-in name or as `module:Class`."""

    key: str
    prefix: str
    base: type
    built_in: Mapping[str, type]
    default: str
    description: str

    def load(self, name: str) -> Any:
        if name in self.built_in:
            return self.built_in[name]
        if not is_plugin(name):
            raise InputError(f"{self.key} has no type '{name}'. {suggestion(name, self.built_in)}")
        module, _, attribute = name.partition(":")
        try:
            found = getattr(importlib.import_module(module), attribute)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.key}: cannot import '{name}' ({type(error).__name__}: {error})."
            ) from error
        if not (isinstance(found, type) and issubclass(found, self.base)):
            raise InputError(
                f"{self.key}: '{name}' must be a subclass of {self.base.__module__}.{self.base.__name__}."
            )
        if "__dataclass_fields__" not in vars(found.Options):  # type: ignore[attr-defined]
            raise InputError(
                f"{self.key}: the Options class of '{name}' needs the @dataclass decorator."
            )
        return found

    def build(self, settings: Settings, *facts: Any) -> Any:
        part = self.load(settings.get(self.key, self.default))
        return part(options_from(settings, self.prefix, part.Options), *facts)
