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
    "eval.every": "it does not change what is trained",
}


class _AxisForm(Strict):
    values: list[Any] | None = Field(None, min_length=1, max_length=1000)
    min: Any = None
    max: Any = None
    log: bool = False
    when: dict[str, Any] = {}


def read_space(file: SpaceFile, catalogue: Catalogue) -> Space:
    reader = _Reader(file, catalogue)
    fixed: dict[str, Any] = {}
    axes: list[Axis] = []
    for name, value in file.study.parameters.items():
        if isinstance(value, dict):
            axes.append(reader.axis(name, value, axes))
        else:
            fixed[name] = reader.value(("parameters", name), name, value)
    baseline = {
        name: reader.value(("baseline", name), name, value)
        for name, value in file.study.baseline.items()
    }
    # A type is drawn before its own options, wherever the file has it.
    selectors = {slot.key for slot in catalogue.slots}
    axes.sort(key=lambda axis: axis.name not in selectors or bool(axis.when))
    for name in NOT_SEARCHABLE.keys() & baseline.keys():
        raise file.document.error(
            ("baseline", name), f"{name} belongs under 'parameters': {NOT_SEARCHABLE[name]}."
        )
    space = Space(catalogue, fixed, axes, baseline)
    with _at(file.document, ()):
        for chosen in space.probes():
            catalogue.check_together(space.point(chosen).settings)
    return space


@contextmanager
def _at(document: Document, keys: Keys) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise document.error(keys, str(error)) from None


class _Reader:
    def __init__(self, file: SpaceFile, catalogue: Catalogue) -> None:
        self.document, self.study = file.document, file.study
        self.slots = {slot.key: slot for slot in catalogue.slots}
        self.options = {name: [option] for name, option in catalogue.options({}).items()}
        self.owners: dict[str, str] = {}
        for slot in catalogue.slots:
            for type_name, part in slot.built_in.items():
                self.owners |= dict.fromkeys(
                    options_of(slot.prefix, part.Options), f"{slot.key}: {type_name}"
                )  # type: ignore[attr-defined]
            named = list(self._types_named(slot.key))
            for keys, type_name in named:
                with _at(self.document, keys):
                    for name, option in options_of(
                        slot.prefix, slot.load(type_name).Options
                    ).items():
                        self.options.setdefault(name, []).insert(0, option)

    def _types_named(self, key: str) -> Iterator[tuple[Keys, str]]:
        for section in ("parameters", "baseline"):
            entry = getattr(self.study, section).get(key)
            names = entry.get("values") if isinstance(entry, dict) else [entry]
            yield from (
                ((section, key), name)
                for name in (names if isinstance(names, list) else [])
                if isinstance(name, str)
            )

    def _declared(self, keys: Keys, name: str) -> list[Option]:
        if name in self.options:
            return self.options[name]
        if name in self.owners:
            raise self.document.error(
                keys, f"{name} is an option of '{self.owners[name]}', which no trial chooses."
            )
        stem, _, last = name.rpartition(".")
        if stem in self.options:
            raise self.document.error(
                keys, f"unknown key '{last}' in {stem}. {mend_key(last, _AxisForm.model_fields)}"
            )
        raise self.document.error(keys, f"unknown option '{name}'. {mend_key(name, self.options)}")

    def value(self, keys: Keys, name: str, value: Any) -> Any:
        options = self._declared(keys, name)
        with _at(self.document, keys):
            checked = [option.check(value) for option in options]
            if name in self.slots:
                self.slots[name].load(checked[0])
        return checked[0]

    def axis(self, name: str, mapping: dict[str, Any], earlier: list[Axis]) -> Axis:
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
            values = [self.value(keys, name, value) for value in form.values]
            if repeated := [value for index, value in enumerate(values) if value in values[:index]]:
                raise self.document.error(keys, f"{name} lists {repeated[0]!r} twice. Keep one.")
            return Axis(name, values, when=when)
        if form.values is not None or form.min is None or form.max is None:
            raise self.document.error(
                keys, f"{name} needs either 'values', or both 'min' and 'max'."
            )
        if not (option.accepts(int) or option.accepts(float)) or name.startswith(
            ("features.", "embeddings.")
        ):
            raise self.document.error(
                keys, f"{name} cannot be searched over a range. List its 'values'."
            )
        low, high = self.value(keys, name, form.min), self.value(keys, name, form.max)
        if not (isinstance(low, int | float) and isinstance(high, int | float) and low < high):
            raise self.document.error(
                keys, f"{name}: 'min' ({low}) must be a number below 'max' ({high})."
            )
        if form.log and low <= 0:
            raise self.document.error(
                keys, f"{name}: a 'log' range must start above 0, not at {low}."
            )
        if self.study.sampler.type == "grid" and not isinstance(low, int):
            raise self.document.error(
                keys, f"{name}: a grid cannot cover a continuous range. List its 'values'."
            )
        return Axis(name, (), low, high, form.log, when)

    def _condition(self, keys: Keys, parent: str, wanted: Any, earlier: list[Axis]) -> list[Any]:
        values = [
            self.value(keys, parent, value)
            for value in (wanted if isinstance(wanted, list) else [wanted])
        ]
        if isinstance(self.study.parameters.get(parent), dict):
            axis = next((axis for axis in earlier if axis.name == parent), None)
            if axis is None or axis.choices is None:
                raise self.document.error(
                    keys, f"'when' must name an earlier choice, and {parent} is not one."
                )
            if not any(map(axis.contains, values)):
                raise self.document.error(
                    keys, f"'when' can never hold: {parent} is never {wanted!r}."
                )
        return values
