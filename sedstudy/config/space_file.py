"""The space file's form, with `--set` applied. `parameters.py` reads what its options mean."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_serializer, field_validator

from sedstudy.config.document import Document, Keys, Strict, load_document, parse_document
from sedstudy.errors import InputError, suggestion
from sedstudy.files import written_path

AXIS_KEYS = {"values", "min", "max", "log", "when"}
MAX_SEEDS = 1000
_TIME_PART = r"(\d+(?:\.\d+)?) ?(min|[smhd]) ?"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

Direction = Literal["maximize", "minimize"]
Overrides = Sequence[str] | Mapping[str, Any]
"""`KEY=VALUE` texts as `--set` takes them, or a mapping."""


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("It should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]


class Sampler(Strict):
    """How the search proposes trials."""

    type: Literal["bayes", "tpe", "gp", "nsga2", "random", "grid"] = "bayes"
    seed: Integer = Field(0, ge=0, lt=2**32)


class Pruning(Strict):
    """When a search trial is stopped early."""

    rungs: list[Annotated[Number, Field(gt=0, lt=1)]] = Field([0.3, 0.5, 0.7], min_length=1)
    keep: Number = Field(0.33, gt=0, le=1)
    cautious: bool = True

    @field_validator("rungs")
    @classmethod
    def _rising(cls, rungs: list[float]) -> list[float]:
        if rungs != sorted(set(rungs)):
            raise ValueError("Each rung should be later than the one before it")
        return rungs


class Budget(Strict):
    """When the search ends, and with `within` when the whole study does."""

    trials: Integer | None = Field(None, ge=1, le=100_000)
    hours: Number | None = Field(None, gt=0)
    within: float | None = None
    """In seconds."""

    @field_serializer("within")
    def _with_its_unit(self, seconds: float | None) -> str | None:
        return None if seconds is None else f"{seconds:.3f}".rstrip("0").rstrip(".") + "s"

    @field_validator("within", mode="before")
    @classmethod
    def _in_seconds(cls, time: Any) -> Any:
        if time is None:
            return time
        if not re.fullmatch(f"(?:{_TIME_PART})+", str(time).strip()):
            raise ValueError("It should be a time with its unit, such as 90s, 10m or 1h30m")
        parts = re.findall(_TIME_PART, str(time))
        seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in parts)
        if not seconds:
            raise ValueError("It should be more than no time")
        return seconds


class Confirm(Strict):
    """Which trials are trained again, and how often."""

    top: int | Literal["all"] = 4
    seeds: int | Literal["auto"] = 5
    runs: Integer | None = Field(None, ge=8, le=100_000)
    trials: list[Annotated[Integer, Field(ge=0)]] | None = Field(None, min_length=1)
    """The finalists, if they are chosen by hand."""

    @property
    def is_sequential(self) -> bool:
        """Whether the finalists race, and seeds go only to the comparisons that are open."""
        return self.seeds == "auto" and self.top != "all" and not self.trials

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_auto(cls, seeds: Any) -> Any:
        if seeds != "auto" and not (type(seeds) is int and 2 <= seeds <= MAX_SEEDS):
            raise ValueError(f"It should be 'auto' or a whole number from 2 to {MAX_SEEDS}")
        return seeds

    @field_validator("top", mode="before")
    @classmethod
    def _count_or_all(cls, top: Any) -> Any:
        if top != "all" and not (type(top) is int and top >= 1):
            raise ValueError("It should be 'all' or a whole number from 1")
        return top


class Ablate(Strict):
    """Which trial's changes are measured one by one, and with how many runs."""

    runs: Integer = Field(32, ge=8, le=10_000)
    trial: Integer | None = Field(None, ge=0)


class Resources(Strict):
    """What each run gets, and how many run at once."""

    gpus: Number | None = Field(None, ge=0, le=1)
    cpus: Number | None = Field(None, ge=0.01)
    parallel: Integer | None = Field(None, ge=1, le=10_000)


class FrozenDecoding(Strict):
    """The thresholds and post-processing that a study chose, for `train --all-data`."""

    classes: list[str]
    thresholds: list[float]
    post: list[dict[str, Any]]


class StudySpec(Strict):
    """The keys of a space file."""

    auto: bool = False
    data: str | None = None
    layout: Literal["desed", "dcase2024"] = "desed"
    plugins: str = "."
    parameters: dict[str, Any] = {}
    baseline: dict[str, Any] = {}
    include: dict[str, dict[str, Any]] = {}
    objectives: dict[str, Direction] = Field(
        {"psds1": "maximize", "psds2": "maximize"}, min_length=1
    )
    sampler: Sampler = Sampler()
    pruning: Pruning | None = Pruning()
    budget: Budget = Budget()
    confirm: Confirm | None = None
    ablate: Ablate | None = None
    resources: Resources = Resources()
    decoding: FrozenDecoding | None = None
    held_out: str = ""
    """The marks of the recordings that a study's `split` made its test split."""


@dataclass(frozen=True)
class SpaceFile:
    """A space file that has been read, and can tell the line of any of its keys."""

    path: Path
    document: Document
    spec: StudySpec
    overrides: Mapping[str, Any]
    notes: Sequence[str] = ()
    """Why rules chose what they did."""

    @property
    def shipped_folder(self) -> str:
        """How the place of a key begins if it comes from a space that sedstudy ships."""
        return str(next(iter(shipped_spaces().values())).parent)

    def resolve(self, written: str) -> Path:
        """Resolves a path that the file names, which is relative to the file."""
        return written_path(written, self.path.absolute())


def shipped_spaces() -> dict[str, Path]:
    """Finds the space files that come with sedstudy, by name."""
    package = Path(__file__).parent.parent
    # A wheel holds the spaces inside the package, a checkout beside it.
    folder = (
        package / "search_spaces"
        if (package / "search_spaces").is_dir()
        else package.parent / "search_spaces"
    )
    return {path.name: path for path in sorted(folder.glob("*.yaml"))}


def find_space(name: str | Path) -> Path:
    """Takes a name as a path, or else as that of a shipped space.

    Raises:
        InputError: If it is neither.
    """
    path = Path(name).expanduser()
    if os.path.isfile(path):
        return path
    shipped = shipped_spaces()
    for candidate in (str(name), f"{name}.yaml"):
        if candidate in shipped:
            return shipped[candidate]
    raise InputError(
        f"--space {name}: no such file, and no shipped space of that name. "
        f"{suggestion(path.name, shipped)}"
    )


def load_space_file(name: str | Path, overrides: Overrides = ()) -> SpaceFile:
    """Reads a space file, and applies the overrides in their order.

    Raises:
        InputError: If a key is unknown, or has a value of the wrong kind.
    """
    path = find_space(name)
    return space_file_from(_load_extended(path, extended_by=[]), path, overrides)


def space_file_from(document: Document, path: Path, overrides: Overrides) -> SpaceFile:
    """Like `load_space_file`, for a document whose options have flat names."""
    if not isinstance(overrides, Mapping):
        overrides = _parse_overrides(overrides)
    for key, value in overrides.items():
        _override(document, key, value)
    _name_included(document)
    given = {}
    for key, value in document.value.items():
        # For most keys null means "left out". For these it means "off".
        if value is not None or key in ("pruning", "confirm") or key not in StudySpec.model_fields:
            given[key] = value
    return SpaceFile(path, document, document.validate(StudySpec, given), overrides)


def _name_included(document: Document) -> None:
    """Reads `include` as a mapping from names to flat options. A list has them as `name`."""
    included = document.value.get("include")
    if isinstance(included, list):
        entries = [dict(entry) for entry in included if isinstance(entry, dict) and "name" in entry]
        by_name = {str(entry.pop("name")): entry.get("parameters", entry) for entry in entries}
        if len(by_name) < len(included):
            raise document.error(("include",), "each entry of 'include' needs a 'name' of its own.")
        included = by_name
    if isinstance(included, dict) and all(isinstance(own, dict) for own in included.values()):
        document.value["include"] = {
            name: _flatten(document, "include", (), own) for name, own in included.items()
        }


def _load_extended(path: Path, extended_by: list[Path]) -> Document:
    """Reads a file, and fills in what it leaves unsaid from the file that it `extends`."""
    document = load_document(path)
    own = document.value
    for section in ("parameters", "baseline"):
        if isinstance(own.get(section), dict):
            own[section] = _flatten(document, section, (), own[section])
    name = own.pop("extends", None)
    if name is None:
        return document
    chain = [*extended_by, path.resolve()]
    base_path = _find_base(document, name, chain)
    base = _load_extended(base_path, chain)
    for key in ("data", "plugins"):
        written = base.value.get(key)
        if isinstance(written, str) and (key, written) != ("data", "demo"):
            base.value[key] = str(written_path(written, base_path.absolute()))
    if isinstance(own.get("parameters"), dict):
        for option, value in own["parameters"].items():
            _drop_from_baseline(base.value, option, value)
    for key, inherited in base.value.items():
        merges = key != "objectives" and isinstance(inherited, dict)
        if merges and isinstance(own.get(key), dict):
            own[key] = inherited | own[key]
        own.setdefault(key, inherited)
    document.places = base.places | document.places
    return document


def _find_base(document: Document, name: Any, chain: list[Path]) -> Path:
    """A file beside this one comes before a shipped space, unless it is this one."""
    if not isinstance(name, str):
        raise document.error(("extends",), "extends should name one space file.")
    beside = written_path(name, chain[-1])
    shipped = shipped_spaces()
    candidates = [beside, shipped.get(name), shipped.get(f"{name}.yaml")]
    found = [path for path in candidates if path and os.path.isfile(path)]
    if not found:
        message = f"extends: no file or shipped space is named {name}. {suggestion(name, shipped)}"
        raise document.error(("extends",), message)
    for path in found:
        if path.resolve() not in chain:
            return path
    raise document.error(("extends",), f"extends: {name} leads back to this file.")


def _drop_from_baseline(root: dict[str, Any], option: str, value: Any) -> None:
    """An option that is fixed anew holds for the baseline too."""
    if not isinstance(value, dict) and isinstance(root.get("baseline"), dict):
        root["baseline"].pop(option, None)


def _flatten(
    document: Document, section: str, keys: Keys, mapping: dict[Any, Any]
) -> dict[str, Any]:
    """Reads `train: {epochs: 2}` as `train.epochs: 2`."""
    flat: dict[str, Any] = {}
    for key, value in mapping.items():
        path = (*keys, str(key))
        name = ".".join(map(str, path))
        if isinstance(value, dict) and value and not AXIS_KEYS & set(value):
            entries = _flatten(document, section, path, value)
        else:
            entries = {name: value}
            document.places[section, name] = document.place((section, *path))
        if twice := sorted(entries.keys() & flat.keys()):
            raise document.error((section, *path), f"{twice[0]} is given twice. Keep one of them.")
        flat |= entries
    return flat


def _parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = map(str.strip, override.partition("="))
        if not (key and equals and text):
            raise InputError(
                f"--set {override}: write it as KEY=VALUE, for example --set budget.trials=8."
            )
        value = parse_document(text, f"--set {override}").value
        if values.setdefault(key, value) != value:
            raise InputError(f"--set {key} is given twice, with different values. Keep one.")
    return values


def _override(document: Document, key: str, value: Any) -> None:
    root = document.value
    head, _, rest = key.partition(".")
    if rest and head not in StudySpec.model_fields:
        head = "parameters"
        rest = key
    keys = (head, rest) if rest else (head,)
    document.places = {
        path: place for path, place in document.places.items() if path[: len(keys)] != keys
    }
    document.places[keys] = f"--set {key}"
    if not rest:
        nested = head in ("parameters", "baseline") and isinstance(value, dict)
        root[head] = _flatten(document, head, (), value) if nested else value
        return
    section = root.get(head)
    root[head] = (section if isinstance(section, dict) else {}) | {rest: value}
    if head == "parameters":
        _drop_from_baseline(root, rest, value)
