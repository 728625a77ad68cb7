"""Every option that a trial can have, with its type, and the checking of values against them."""

import dataclasses
import functools
import json
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

from sedstudy.config.document import brief, explain
from sedstudy.errors import InputError, suggestion
from sedstudy.options import Settings, Slot, options_from


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any
    description: str
    bounds: Mapping[str, float]

    @functools.cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        annotation: Any = Annotated[self.annotation, pydantic.Field(**self.bounds)]  # type: ignore[call-overload]
        return pydantic.TypeAdapter(annotation, config=pydantic.ConfigDict(allow_inf_nan=False))

    def accepts(self, kind: type) -> bool:
        return kind in (
            self.annotation,
            *(
                ()
                if typing.get_origin(self.annotation) is list
                else typing.get_args(self.annotation)
            ),
        )

    def check(self, value: Any) -> Any:
        """The value as its declared type, in the form that JSON gives back."""
        if isinstance(value, bool) and not self.accepts(bool):
            raise InputError(
                f"{self.name} is {str(value).lower()}, but it is not a switch. {self.description}"
            )
        try:
            return json.loads(self._adapter.dump_json(self._adapter.validate_python(value)))
        except pydantic.ValidationError as failure:
            reasons = ", or: ".join(dict.fromkeys(explain(error) for error in failure.errors()))
            listed = isinstance(value, list) and typing.get_origin(self.annotation) is not list
            advice = " To search over a list, write {values: [...]}." if listed else ""
            raise InputError(f"{self.name} is {brief(value)}. {reasons}.{advice}") from None


@functools.cache
def options_of(prefix: str, options_class: type) -> dict[str, Option]:
    try:
        annotations = typing.get_type_hints(options_class, include_extras=True)
    except NameError as error:
        raise InputError(
            f"{options_class.__qualname__}: cannot read its type annotations ({error})."
        ) from None
    options = {}
    for field in dataclasses.fields(options_class):
        default = (
            field.default
            if field.default_factory is dataclasses.MISSING
            else field.default_factory()
        )
        if default is dataclasses.MISSING:
            raise InputError(f"{options_class.__qualname__}.{field.name} needs a default value.")
        try:
            # As it will come back from a study's files, or a tuple would differ from its stored self.
            default = json.loads(json.dumps(default, allow_nan=False))
        except (TypeError, ValueError):
            raise InputError(
                f"{options_class.__qualname__}.{field.name} needs a default that JSON can hold."
            ) from None
        bounds = dict(field.metadata)
        name = f"{prefix}.{field.name}"
        options[name] = Option(
            name, annotations[field.name], default, bounds.pop("description", ""), bounds
        )
    return options


@dataclass(frozen=True)
class Catalogue:
    sections: Mapping[str, type]
    slots: Sequence[Slot]
    _defaults: dict[tuple[type, ...], dict[str, Any]] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def _selectors(self) -> dict[str, Option]:
        return {
            slot.key: Option(slot.key, str, slot.default, slot.description, {})
            for slot in self.slots
        }

    def classes(self, chosen: Settings) -> list[tuple[str, type]]:
        parts = [
            (slot.prefix, slot.load(chosen.get(slot.key, slot.default)).Options)
            for slot in self.slots
        ]
        return [*self.sections.items(), *parts]

    def options(self, chosen: Settings) -> dict[str, Option]:
        """The options that exist once each slot's type is as in `chosen`."""
        found = dict(self._selectors)
        for prefix, options_class in self.classes(chosen):
            found |= options_of(prefix, options_class)
        return found

    def complete(self, chosen: Settings) -> dict[str, Any]:
        """`chosen` with defaults added, and without the options of types that it did not choose."""
        types = tuple(slot.load(chosen.get(slot.key, slot.default)).Options for slot in self.slots)
        if types not in self._defaults:
            self._defaults[types] = {
                name: option.default for name, option in sorted(self.options(chosen).items())
            }
        return self._defaults[types] | {
            name: value for name, value in chosen.items() if name in self._defaults[types]
        }

    def checked(self, given: Settings) -> dict[str, Any]:
        """`complete`, for settings that have not been checked yet."""
        options = self.options(given)
        for name in given.keys() - options.keys():
            raise InputError(f"unknown option '{name}'. {suggestion(name, options)}")
        settings = self.complete(
            {name: options[name].check(value) for name, value in given.items()}
        )
        self.check_together(settings)
        return settings

    def check_together(self, settings: Settings) -> None:
        """Runs the rules that span options, which stand in each class's `__post_init__`."""
        for prefix, options_class in self.classes(settings):
            try:
                options_from(settings, prefix, options_class)
            except ValueError as error:
                raise InputError(str(error)) from None
