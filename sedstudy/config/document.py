"""A YAML file whose every value can be traced to its line."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import pydantic
from ruamel.yaml import YAML, YAMLError, events, nodes
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor

from sedstudy.errors import InputError, suggestion
from sedstudy.files import read_text

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 20_000

Keys = tuple[str | int, ...]
M = TypeVar("M", bound=pydantic.BaseModel)


class Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass
class Document:
    name: str
    value: Any
    places: dict[Keys, str] = field(default_factory=dict)

    def place(self, keys: Sequence[str | int]) -> str:
        prefixes = (tuple(keys[:length]) for length in range(len(keys), 0, -1))
        return next(
            (self.places[prefix] for prefix in prefixes if prefix in self.places), self.name
        )

    def error(self, keys: Sequence[str | int], message: str) -> InputError:
        return InputError(f"{self.place(keys)}: {message}")

    def validate(self, model: type[M], value: Any, under: Keys = ()) -> M:
        try:
            return model.model_validate(value)
        except pydantic.ValidationError as failure:
            # A misspelt key also shows as a missing one, and the spelling is the cause.
            error = min(failure.errors(), key=lambda found: found["type"] != "extra_forbidden")
            keys = (*under, *error["loc"])
            dotted = ".".join(str(key) for key in keys if not isinstance(key, int)) or "the file"
            if error["type"] == "extra_forbidden":
                known = _keys_at(model, error["loc"][:-1])
                raise self.error(
                    keys, f"unknown key '{dotted}'. {mend_key(str(keys[-1]), known)}"
                ) from None
            if error["type"] == "missing":
                raise self.error(keys, f"'{dotted}' is missing.") from None
            raise self.error(
                keys, f"{dotted} is {brief(error['input'])}. {explain(error)}."
            ) from None


def mend_key(key: str, known: Iterable[str]) -> str:
    """YAML reads `{top:1}` as one key."""
    return "Put a space after the colon." if ":" in key else suggestion(key, known)


def explain(error: Any) -> str:
    if error["type"] in ("model_type", "dict_type"):
        return "It should be a mapping, written as 'key: value' with a space after the colon"
    return str(error["msg"]).removeprefix("Value error, ").replace("Input should", "It should")


def brief(value: Any) -> str:
    text = "empty" if value is None else repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def load_document(path: Path, scalars_as_text: bool = False) -> Document:
    """With `scalars_as_text`, a label such as `007` or `true` stays as it was typed."""
    document = parse_document(read_text(path, MAX_BYTES), str(path), scalars_as_text)
    if not isinstance(document.value, dict):
        raise InputError(f"{path}: expected lines of 'key: value', found {brief(document.value)}.")
    return document


def parse_document(text: str, name: str, scalars_as_text: bool = False) -> Document:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _check_limits(text, name)
            root = _yaml().compose(text)
            places = {} if root is None else _places(root, (), name)
            return Document(name, _yaml(scalars_as_text).load(text), places)
    except InputError:
        raise
    except YAMLError as error:
        raise InputError(_syntax_message(error, text, name)) from None
    except (ValueError, TypeError, KeyError, IndexError, AssertionError, OverflowError) as error:
        raise InputError(f"{name}: not valid YAML ({error}).") from None


class _TextConstructor(SafeConstructor):
    pass


for _tag in ("int", "float", "bool", "timestamp"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _yaml(scalars_as_text: bool = False) -> YAML:
    yaml = YAML(typ="safe", pure=True)
    if scalars_as_text:
        yaml.Constructor = _TextConstructor
    return yaml


def _check_limits(text: str, name: str) -> None:
    """Measures the document with its aliases expanded, without expanding them."""
    total = 0
    anchored: dict[str, tuple[int, int]] = {}
    unclosed: list[list[Any]] = []
    for event in _yaml().parse(text):
        place = f"{name}, line {event.start_mark.line + 1}"
        size, depth = 0, 0
        if isinstance(event, events.AliasEvent):
            if event.anchor not in anchored or any(
                anchor == event.anchor for anchor, _, _ in unclosed
            ):
                raise InputError(
                    f"{place}: the alias *{event.anchor} has no finished anchor before it."
                )
            size, depth = anchored[event.anchor]
        elif isinstance(event, events.ScalarEvent):
            size = 1
            anchored[event.anchor] = (1, 0)
        elif isinstance(event, events.CollectionStartEvent):
            unclosed.append([event.anchor, total, 0])
            size = 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before, inner_depth = unclosed.pop()
            depth = inner_depth + 1
            anchored[anchor] = (total - before, depth)
        total += size
        if unclosed:
            unclosed[-1][2] = max(unclosed[-1][2], depth)
        if total > MAX_VALUES:
            raise InputError(
                f"{place}: more than the limit of {MAX_VALUES:,} values, counting what aliases repeat."
            )
        if len(unclosed) + depth > MAX_DEPTH:
            raise InputError(f"{place}: nested deeper than the limit of {MAX_DEPTH} levels.")


def _places(node: nodes.Node, keys: Keys, name: str) -> dict[Keys, str]:
    children: list[tuple[str | int, nodes.Node, nodes.Node]] = []
    if isinstance(node, nodes.MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, nodes.SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    places: dict[Keys, str] = {}
    for key, marked, child in children:
        places[(*keys, key)] = f"{name}, line {marked.start_mark.line + 1}"
        places |= _places(child, (*keys, key), name)
    return places


def _syntax_message(error: YAMLError, text: str, name: str) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return f"{name}, line {line}: not valid YAML ({str(error).splitlines()[0]}). Save it as plain UTF-8 text."
    problem = str(getattr(error, "problem", ""))
    lines = text.splitlines()
    written = lines[mark.line] if mark.line < len(lines) else ""
    if isinstance(error, DuplicateKeyError):
        problem, advice = problem.split(" with value")[0], " Keep one of them."
    elif "\t" in written:
        advice = " Use spaces, not tabs."
    elif "\xa0" in text:
        advice = (
            " The file has no-break spaces, which pasting leaves. Type them again as plain spaces."
        )
    elif re.search(r'"[^"]*\\', written):
        advice = " Write paths with / or in single quotes."
    else:
        opened = getattr(error, "context_mark", None)
        advice = (
            f" Check it from line {opened.line + 1} on."
            if opened and opened.line != mark.line
            else ""
        )
    return f"{name}, line {mark.line + 1}: not valid YAML ({problem}).{advice}"


def _keys_at(model: Any, keys: Sequence[str | int]) -> list[str]:
    for key in keys:
        if key in model.model_fields:
            model = _model_in(model.model_fields[key].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> Any:
    if hasattr(annotation, "model_fields"):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
