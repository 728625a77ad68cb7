"""Typed options: plain dataclasses that stand beside the part that they configure.

An options class may have a method `idle(self, situation)`. It yields `(field, reason)` for each of
its fields that cannot act in a trial, so that the search spends no trial on such a field.
"""

import copy
import dataclasses
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from sedstudy.errors import InputError, suggestion

Settings = Mapping[str, Any]
"""Every option of one trial, by dotted name."""
IdleFields = Iterator[tuple[str, str]]
"""What an options class's `idle` method yields."""

T = TypeVar("T")


def option(default: Any, description: str, **bounds: float) -> Any:
    """Declares a field of an options class.

    Args:
        default: Its value where a space gives none.
        description: A sentence for the manual and for error messages.
        bounds: Any of `ge`, `gt`, `le`, `lt`, `min_length` and `max_length`.
    """
    metadata = {"description": description, **bounds}
    if isinstance(default, list):
        return dataclasses.field(default_factory=lambda: copy.copy(default), metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def options_from(settings: Settings, prefix: str, options_class: type[T]) -> T:
    """Makes an options object from the settings whose names begin with `prefix`."""
    values = {}
    for field in dataclasses.fields(options_class):  # type: ignore[arg-type]
        if f"{prefix}.{field.name}" in settings:
            values[field.name] = settings[f"{prefix}.{field.name}"]
    return options_class(**values)


def allow_imports_from(folder: Path) -> None:
    """Puts a folder last on the path, so that a file there cannot hide an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def is_plugin(name: str) -> bool:
    """Whether a type's name has the form `module:Class`."""
    return ":" in name


@dataclasses.dataclass(frozen=True)
class Situation:
    """The facts about a trial and its data that decide whether an option can act."""

    settings: Settings
    has_frame_labels: bool
    has_weak_clips: bool
    has_unlabeled_clips: bool
    annotators: int
    classes: int

    @property
    def has_tags(self) -> bool:
        """Whether the weak loss has any labels."""
        from_strong = self.has_frame_labels and self.settings["loss.weak.from_strong"]
        return self.has_weak_clips or from_strong

    @property
    def strong_loss_acts(self) -> bool:
        """Whether the strong loss has both labels and weight."""
        return self.has_frame_labels and self.settings["loss.strong.weight"] > 0

    @property
    def weak_loss_acts(self) -> bool:
        """Whether the weak loss has both labels and weight."""
        return self.has_tags and self.settings["loss.weak.weight"] > 0

    @property
    def teacher_acts(self) -> bool:
        """Whether there is a consistency loss."""
        return self.settings["loss.consistency.weight"] > 0


@dataclasses.dataclass(frozen=True)
class Idle:
    """Why an option cannot act in a trial."""

    reason: str
    same_as: Any = None
    """If set, only the option's present value cannot act, and it trains as this one."""


@dataclasses.dataclass(frozen=True)
class Slot:
    """A place where a class is chosen, by a built-in name or as `module:Class`."""

    key: str
    prefix: str
    """Of the chosen class's options."""
    base: type
    built_in: Mapping[str, type]
    default: str
    description: str
    idle: Callable[[Situation], Idle | None] = lambda situation: None
    """Tells why the chosen type, and with it all its options, cannot act in a trial."""

    def load(self, name: str) -> Any:
        """Finds the class of that name, and imports it if it is a plug-in.

        Raises:
            InputError: If there is none, or it does not fit the slot.
        """
        if name in self.built_in:
            return self.built_in[name]
        if not is_plugin(name):
            raise InputError(f"{self.key} has no type '{name}'. {suggestion(name, self.built_in)}")
        module, _, attribute = name.partition(":")
        try:
            found = getattr(importlib.import_module(module), attribute)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"{self.key}: cannot import '{name}' ({cause}).") from error
        if not (isinstance(found, type) and issubclass(found, self.base)):
            base = f"{self.base.__module__}.{self.base.__name__}"
            raise InputError(f"{self.key}: '{name}' must be a subclass of {base}.")
        if "__dataclass_fields__" not in vars(found.Options):  # type: ignore[attr-defined]
            raise InputError(
                f"{self.key}: the Options class of '{name}' needs the @dataclass decorator."
            )
        return found

    def build(self, settings: Settings, *facts: Any) -> Any:
        """Makes the part that the settings choose. `facts` follow its options as arguments."""
        part = self.load(settings.get(self.key, self.default))
        return part(options_from(settings, self.prefix, part.Options), *facts)
