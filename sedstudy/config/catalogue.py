"""Every option that a trial can have, with its type, and the checking of values against them."""

import dataclasses
import functools
import json
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

from sedstudy.config.document import explain
from sedstudy.errors import InputError, brief, suggestion
from sedstudy.options import Idle, Settings, Situation, Slot, is_plugin, options_from


@dataclass(frozen=True)
class Option:
    """One option, as its options class declares it."""

    name: str
    annotation: Any
    default: Any
    description: str
    bounds: Mapping[str, float]

    @functools.cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        field = pydantic.Field(**self.bounds)  # type: ignore[call-overload]
        annotation: Any = Annotated[self.annotation, field]
        return pydantic.TypeAdapter(annotation, config=pydantic.ConfigDict(allow_inf_nan=False))

    @property
    def _is_list(self) -> bool:
        return typing.get_origin(self.annotation) is list

    def accepts(self, kind: type) -> bool:
        """Whether its type is `kind`, or a union that holds `kind`."""
        alternatives = () if self._is_list else typing.get_args(self.annotation)
        return kind in (self.annotation, *alternatives)

    def check(self, value: Any) -> Any:
        """Converts a value to the declared type, in the form that JSON gives back.

        Raises:
            InputError: If it has another type or is out of bounds.
        """
        if isinstance(value, bool) and not self.accepts(bool):
            raise InputError(
                f"{self.name} is {str(value).lower()}, but it is not a switch. {self.description}"
            )
        try:
            return json.loads(self._adapter.dump_json(self._adapter.validate_python(value)))
        except pydantic.ValidationError as failure:
            reasons = ", or: ".join(dict.fromkeys(explain(error) for error in failure.errors()))
            message = f"{self.name} is {brief(value)}. {reasons}."
            if isinstance(value, list) and not self._is_list:
                message += " To search over a list, write {values: [...]}."
            raise InputError(message) from None


@functools.cache
def options_of(prefix: str, options_class: type) -> dict[str, Option]:
    """Reads an options class's fields, by dotted name.

    Raises:
        InputError: If a field has no usable type or default.
    """
    owner = options_class.__qualname__
    try:
        annotations = typing.get_type_hints(options_class, include_extras=True)
    except NameError as error:
        raise InputError(f"{owner}: cannot read its type annotations ({error}).") from None
    options = {}
    for field in dataclasses.fields(options_class):
        default = field.default
        if field.default_factory is not dataclasses.MISSING:
            default = field.default_factory()
        if default is dataclasses.MISSING:
            raise InputError(f"{owner}.{field.name} needs a default value.")
        try:
            # As it will come back from a study's files, or a tuple would differ from its copy.
            default = json.loads(json.dumps(default, allow_nan=False))
        except (TypeError, ValueError):
            raise InputError(f"{owner}.{field.name} needs a default that JSON can hold.") from None
        bounds = dict(field.metadata)
        description = bounds.pop("description", "")
        name = f"{prefix}.{field.name}"
        options[name] = Option(name, annotations[field.name], default, description, bounds)
    return options


@dataclass(frozen=True)
class Catalogue:
    """The options that every trial has, by prefix, and the slots whose types bring their own."""

    sections: Mapping[str, type]
    slots: Sequence[Slot]
    stored_defaults: Settings = dataclasses.field(default_factory=dict)
    stored_type_defaults: Mapping[str, Settings] = dataclasses.field(default_factory=dict)
    _defaults: dict[Any, dict[str, Any]] = dataclasses.field(default_factory=dict)

    def with_defaults(self, defaults: Settings, of_types: Mapping[str, Settings]) -> "Catalogue":
        """Returns the catalogue with the defaults that a stored study began with.

        A plug-in's own defaults are part of its code, and stay as its file has them.
        """
        built_in = {kind: own for kind, own in of_types.items() if not is_plugin(kind)}
        return Catalogue(self.sections, self.slots, defaults, built_in)

    def _kind(self, slot: Slot, chosen: Settings) -> str:
        return chosen.get(slot.key, self.stored_defaults.get(slot.key, slot.default))

    def plugins_in(self, settings: Settings) -> list[str]:
        """Lists the plug-ins that some settings choose, without importing them."""
        kinds = [self._kind(slot, settings) for slot in self.slots]
        return list(filter(is_plugin, kinds))

    def classes(self, chosen: Settings) -> list[tuple[str, type]]:
        """Lists each options class with its prefix, once the slots' types are as in `chosen`."""
        parts = [(slot.prefix, slot.load(self._kind(slot, chosen)).Options) for slot in self.slots]
        return [*self.sections.items(), *parts]

    def options(self, chosen: Settings) -> dict[str, Option]:
        """Gives the options that exist once the slots' types are as in `chosen`."""
        found = {
            slot.key: Option(slot.key, str, slot.default, slot.description, {})
            for slot in self.slots
        }
        for prefix, options_class in self.classes(chosen):
            found |= options_of(prefix, options_class)
        return found

    def complete(self, chosen: Settings) -> dict[str, Any]:
        """Adds the defaults to `chosen`, and drops the options of types that it did not choose."""
        kinds = tuple(self._kind(slot, chosen) for slot in self.slots)
        key = (kinds, *self.classes(chosen))
        if key not in self._defaults:
            self._defaults[key] = self._defaults_under(chosen)
        defaults = self._defaults[key]
        return defaults | {name: value for name, value in chosen.items() if name in defaults}

    def _defaults_under(self, chosen: Settings) -> dict[str, Any]:
        defaults = {
            name: self.stored_defaults.get(name, option.default)
            for name, option in sorted(self.options(chosen).items())
        }
        for slot in self.slots:
            kind = self._kind(slot, chosen)
            if kind != self._kind(slot, {}):
                stored = self.stored_type_defaults.get(kind, {})
                for name, option in options_of(slot.prefix, slot.load(kind).Options).items():
                    defaults[name] = stored.get(name, option.default)
        return defaults

    def checked(self, given: Settings) -> dict[str, Any]:
        """Like `complete`, for settings that have not been checked yet.

        Raises:
            InputError: If a name is unknown or a value is wrong.
        """
        options = self.options(given)
        if unknown := sorted(given.keys() - options.keys()):
            raise InputError(f"unknown option '{unknown[0]}'. {suggestion(unknown[0], options)}")
        values = {name: options[name].check(value) for name, value in given.items()}
        settings = self.complete(values)
        self.check_together(settings)
        return settings

    def check_together(self, settings: Settings) -> None:
        """Runs the rules that span options, which stand in each class's `__post_init__`.

        Raises:
            InputError: If one is broken.
        """
        for prefix, options_class in self.classes(settings):
            try:
                options_from(settings, prefix, options_class)
            except ValueError as error:
                raise InputError(str(error)) from None

    def idle_options(self, situation: Situation) -> dict[str, Idle]:
        """Asks every slot and options class which of its options cannot act."""
        settings = situation.settings
        idle: dict[str, Idle] = {}
        for slot in self.slots:
            if why := slot.idle(situation):
                idle[slot.key] = why
                own = options_of(slot.prefix, slot.load(settings[slot.key]).Options)
                idle |= dict.fromkeys(own, Idle(why.reason))
        for prefix, options_class in self.classes(settings):
            if callable(getattr(options_class, "idle", None)):
                options: Any = options_from(settings, prefix, options_class)
                for field, reason in options.idle(situation):
                    idle.setdefault(f"{prefix}.{field}", Idle(reason))
        return idle
