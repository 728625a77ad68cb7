"""Reads a space file's `parameters` and `baseline` against the catalogue of options."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import Field

from sedstudy.config.axis import Axis
from sedstudy.config.catalogue import Catalogue, Option, options_of
from sedstudy.config.document import Document, Keys, Strict, mend_key
from sedstudy.config.space import Space
from sedstudy.config.space_file import SpaceFile
from sedstudy.errors import InputError

NOT_SEARCHABLE = {
    "train.seed": "all search trials share one seed. Use confirm.seeds to repeat trials on others",
    "eval.segment": "it defines the metric, so trials would not be comparable",
    "eval.annotators": "it defines the truth, so trials would not be comparable",
    "eval.thresholds": "it needs no retraining. Use 'tuned'",
    "eval.psds_classes": "it defines the metric, so trials would not be comparable",
    "eval.ranking_classes": "it defines the metric, so trials would not be comparable",
    "eval.cross_validate_thresholds": "trials would not be comparable",
    "eval.every": "it does not change what is trained",
}


class _AxisForm(Strict):
    values: list[Any] | None = Field(None, min_length=1, max_length=1000)
    min: Any = None
    max: Any = None
    log: bool = False
    when: dict[str, Any] = {}


def read_space(file: SpaceFile, catalogue: Catalogue) -> Space:
    """Builds the search space that a file describes, and checks each option and value in it.

    Raises:
        InputError: For an unknown option, a value that its option refuses, or settings that do
            not work together.
    """
    reader = _Reader(file, catalogue)
    fixed: dict[str, Any] = {}
    axes: list[Axis] = []
    for name, value in file.spec.parameters.items():
        if isinstance(value, dict):
            axes.append(reader.axis(name, value, axes))
        else:
            fixed[name] = reader.value(("parameters", name), name, value)
    baseline = {
        name: reader.value(("baseline", name), name, value)
        for name, value in file.spec.baseline.items()
    }
    # A type is drawn before its own options, wherever the file has it.
    selectors = {slot.key for slot in catalogue.slots}
    axes.sort(key=lambda axis: axis.name not in selectors or bool(axis.when))
    for name in NOT_SEARCHABLE.keys() & baseline.keys():
        message = f"{name} belongs under 'parameters': {NOT_SEARCHABLE[name]}."
        raise file.document.error(("baseline", name), message)
    included = {}
    for label, options in file.spec.include.items():
        keys = ("include", label)
        included[label] = {name: reader.value(keys, name, value) for name, value in options.items()}
        for name in NOT_SEARCHABLE.keys() & options.keys():
            raise file.document.error(keys, f"{name} cannot differ: {NOT_SEARCHABLE[name]}.")
    space = Space(catalogue, fixed, axes, baseline, included)
    with _at(file.document, ()):
        for chosen in (*space.probes(), *(baseline | own for own in included.values())):
            catalogue.check_together(space.point(chosen).settings)
    return space


@contextmanager
def _at(document: Document, keys: Keys) -> Iterator[None]:
    """Puts the place of `keys` before the message of an `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise document.error(keys, str(error)) from None


class _Reader:
    """Checks a file's values and axes against the options that its trials can have."""

    def __init__(self, file: SpaceFile, catalogue: Catalogue) -> None:
        self.document = file.document
        self.spec = file.spec
        self.slots = {slot.key: slot for slot in catalogue.slots}
        # Several types may declare an option of the same name, so each name has a list.
        self.options = {name: [option] for name, option in catalogue.options({}).items()}
        # For each option of a built-in type, the setting that chooses that type.
        self.owners: dict[str, str] = {}
        for slot in catalogue.slots:
            for type_name, part in slot.built_in.items():
                for name in options_of(slot.prefix, part.Options):  # type: ignore[attr-defined]
                    self.owners[name] = f"{slot.key}: {type_name}"
            for keys, type_name in self._types_named(slot.key):
                with _at(self.document, keys):
                    declared = options_of(slot.prefix, slot.load(type_name).Options)
                for name, option in declared.items():
                    self.options.setdefault(name, []).insert(0, option)

    def _types_named(self, key: str) -> Iterator[tuple[Keys, str]]:
        """Each type that the file gives for the slot `key`, with the keys that lead to it."""
        sections = [("parameters", self.spec.parameters), ("baseline", self.spec.baseline)]
        sections += [("include", options) for options in self.spec.include.values()]
        for section, options in sections:
            entry = options.get(key)
            names = entry.get("values") if isinstance(entry, dict) else [entry]
            if not isinstance(names, list):
                continue
            for name in names:
                if isinstance(name, str):
                    yield (section, key), name

    def _declared(self, keys: Keys, name: str) -> list[Option]:
        """The declarations of the option `name`. It refuses a name that no trial can have."""
        if name in self.options:
            return self.options[name]
        stem, _, last = name.rpartition(".")
        if name in self.owners:
            message = f"{name} is an option of '{self.owners[name]}', which no trial chooses."
        elif stem in self.options:
            message = f"unknown key '{last}' in {stem}. {mend_key(last, _AxisForm.model_fields)}"
        elif "trainer.type" in self.slots and not name.startswith("trainer."):
            message = (
                f"{name} is no option of your own trainer. Beside those under 'trainer.', it has "
                "train.epochs, train.seed, and those under 'eval.' and 'post.'."
            )
        else:
            message = f"unknown option '{name}'. {mend_key(name, self.options)}"
        raise self.document.error(keys, message)

    def value(self, keys: Keys, name: str, value: Any) -> Any:
        """Checks a value of the option `name`, written at `keys`, and returns it in its type."""
        options = self._declared(keys, name)
        with _at(self.document, keys):
            checked = [option.check(value) for option in options]
            if name in self.slots:
                self.slots[name].load(checked[0])
        return checked[0]

    def axis(self, name: str, mapping: dict[str, Any], earlier: list[Axis]) -> Axis:
        """Reads the axis of the option `name`. Its `when` may name one of the `earlier` axes."""
        keys = ("parameters", name)
        option = self._declared(keys, name)[0]
        form = self.document.validate(_AxisForm, mapping, keys)
        if name in NOT_SEARCHABLE:
            raise self.document.error(keys, f"{name} cannot be searched: {NOT_SEARCHABLE[name]}.")
        when = {
            parent: self._condition(keys, parent, wanted, earlier)
            for parent, wanted in form.when.items()
        }
        if form.values is not None and form.min is None and form.max is None and not form.log:
            return Axis(name, self._listed_values(keys, name, form.values), when=when)
        if form.values is not None or form.min is None or form.max is None:
            message = f"{name} needs either 'values', or both 'min' and 'max'."
            raise self.document.error(keys, message)
        low, high = self._range_ends(keys, name, option, form)
        return Axis(name, low=low, high=high, log=form.log, when=when)

    def _listed_values(self, keys: Keys, name: str, written: list[Any]) -> list[Any]:
        values = [self.value(keys, name, value) for value in written]
        for index, value in enumerate(values):
            if value in values[:index]:
                raise self.document.error(keys, f"{name} lists {value!r} twice. Keep one.")
        return values

    def _range_ends(
        self, keys: Keys, name: str, option: Option, form: _AxisForm
    ) -> tuple[float, float]:
        is_numeric = option.accepts(int) or option.accepts(float)
        if not is_numeric or name.startswith(("features.", "embeddings.")):
            message = f"{name} cannot be searched over a range. List its 'values'."
            raise self.document.error(keys, message)
        low = self.value(keys, name, form.min)
        high = self.value(keys, name, form.max)
        if not (isinstance(low, int | float) and isinstance(high, int | float) and low < high):
            message = f"{name}: 'min' ({low}) must be a number below 'max' ({high})."
            raise self.document.error(keys, message)
        if form.log and low <= 0:
            message = f"{name}: a 'log' range must start above 0, not at {low}."
            raise self.document.error(keys, message)
        if self.spec.sampler.type == "grid" and not isinstance(low, int):
            message = f"{name}: a grid cannot cover a continuous range. List its 'values'."
            raise self.document.error(keys, message)
        return low, high

    def _condition(self, keys: Keys, parent: str, wanted: Any, earlier: list[Axis]) -> list[Any]:
        """Checks one `parent: wanted` entry of a `when`, and returns the wanted values."""
        written = wanted if isinstance(wanted, list) else [wanted]
        values = [self.value(keys, parent, value) for value in written]
        parent_is_searched = isinstance(self.spec.parameters.get(parent), dict)
        if parent_is_searched:
            axis = next((axis for axis in earlier if axis.name == parent), None)
            if axis is None or axis.choices is None:
                message = f"'when' must name an earlier choice, and {parent} is not one."
                raise self.document.error(keys, message)
            if not any(axis.contains(value) for value in values):
                message = f"'when' can never hold: {parent} is never {wanted!r}."
                raise self.document.error(keys, message)
        return values
