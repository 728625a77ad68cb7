"""A YAML file whose every value can be traced to its line."""

import functools
import itertools
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import pydantic
from ruamel.yaml import YAML, YAMLError, events, nodes
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor

from sedstudy.errors import InputError, brief, suggestion
from sedstudy.files import read_text

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 20_000

Keys = tuple[str | int, ...]
M = TypeVar("M", bound=pydantic.BaseModel)


class Strict(pydantic.BaseModel):
    """A base for the forms in a file. It refuses unknown keys, infinity and NaN."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass
class Document:
    """A parsed YAML file that can say where each of its values was written.

    Attributes:
        name: What messages call the file.
        value: Its content, as plain Python values.
        places: For each path of keys into `value`, a text such as "space.yaml, line 3".
    """

    name: str
    value: Any
    places: dict[Keys, str] = field(default_factory=dict)

    def place(self, keys: Sequence[str | int]) -> str:
        """Where the value at `keys` was written, or else the nearest value that holds it."""
        for length in range(len(keys), 0, -1):
            prefix = tuple(keys[:length])
            if prefix in self.places:
                return self.places[prefix]
        return self.name

    def error(self, keys: Sequence[str | int], message: str) -> InputError:
        """Makes an error whose message starts with the place of `keys`. The caller raises it."""
        return InputError(f"{self.place(keys)}: {message}")

    def validate(self, model: type[M], value: Any, under: Keys = ()) -> M:
        """Checks a part of the document against a pydantic model, and returns the filled model.

        Args:
            model: The form that `value` should have.
            value: The part to check.
            under: The keys that lead to `value` in the document.

        Raises:
            InputError: If `value` does not fit. It names one mistake and its line.
        """
        try:
            return model.model_validate(value)
        except pydantic.ValidationError as failure:
            # A misspelt key also shows as a missing one, and the spelling is the cause.
            error = min(failure.errors(), key=lambda found: found["type"] != "extra_forbidden")
            keys = (*under, *error["loc"])
            names = [str(key) for key in keys if not isinstance(key, int)]
            dotted = ".".join(names) or "the file"
            if error["type"] == "extra_forbidden":
                known = _keys_at(model, error["loc"][:-1])
                message = f"unknown key '{dotted}'. {mend_key(str(keys[-1]), known)}"
            elif error["type"] == "missing":
                message = f"'{dotted}' is missing."
            else:
                message = f"{dotted} is {brief(error['input'])}. {explain(error)}."
            raise self.error(keys, message) from None


def mend_key(key: str, known: Iterable[str]) -> str:
    """Advises how to turn an unknown key into one of the `known` keys."""
    if ":" in key:
        # YAML reads `{top:1}` as one key.
        return "Put a space after the colon."
    return suggestion(key, known)


def explain(error: Any) -> str:
    """Rewords one of pydantic's errors as a sentence for the user, without a full stop."""
    if error["type"] in ("model_type", "dict_type"):
        return "It should be a mapping, written as 'key: value' with a space after the colon"
    return str(error["msg"]).removeprefix("Value error, ").replace("Input should", "It should")


def load_document(path: Path, scalars_as_text: bool = False) -> Document:
    """Reads a YAML file whose top level is a mapping.

    Args:
        path: The file.
        scalars_as_text: Keeps a label such as `007` or `true` as it was typed.

    Raises:
        InputError: If the file is unreadable, is not valid YAML, passes a limit or is no mapping.
    """
    document = parse_document(read_text(path, MAX_BYTES), str(path), scalars_as_text)
    if not isinstance(document.value, dict):
        raise InputError(f"{path}: expected lines of 'key: value', found {brief(document.value)}.")
    return document


def parse_document(text: str, name: str, scalars_as_text: bool = False) -> Document:
    """Parses YAML text of any shape.

    Args:
        text: The YAML.
        name: What messages call it.
        scalars_as_text: Keeps a label such as `007` or `true` as it was typed.

    Raises:
        InputError: If the text is not valid YAML, or passes `MAX_DEPTH` or `MAX_VALUES`.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            root = _compose_within_limits(text, name)
            places = {} if root is None else _places(root, (), name)
            return Document(name, _yaml(scalars_as_text).load(text), places)
    except InputError:
        raise
    except YAMLError as error:
        raise InputError(_syntax_message(error, text, name)) from None
    except (ValueError, TypeError, KeyError, IndexError, AssertionError, OverflowError) as error:
        raise InputError(f"{name}: not valid YAML ({error}).") from None


class _TextConstructor(SafeConstructor):
    """Leaves numbers, booleans and dates as the text that was typed."""


for _tag in ("int", "float", "bool", "timestamp"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _yaml(scalars_as_text: bool = False) -> YAML:
    yaml = YAML(typ="safe", pure=True)
    if scalars_as_text:
        yaml.Constructor = _TextConstructor
    return yaml


def _compose_within_limits(text: str, name: str) -> nodes.Node | None:
    yaml = _yaml()
    yaml.Composer = functools.partial(_LimitedComposer, name)  # type: ignore[assignment]
    return yaml.compose(text)


class _LimitedComposer(Composer):
    """Builds the library's node graph, and stops at the first value that passes a limit.

    Checking the finished graph would be too late: a megabyte of values takes many seconds to
    compose, and very deep nesting exhausts Python's stack.
    """

    def __init__(self, name: str, loader: YAML) -> None:
        super().__init__(loader)
        self._name = name
        self._values = 0
        self._level = 0

    def compose_node(self, parent: Any, index: Any) -> nodes.Node:
        """The library calls this for each key, value and alias, in the order of the file."""
        self._check(self.parser.peek_event())
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        return node

    def _check(self, event: Any) -> None:
        place = f"{self._name}, line {event.start_mark.line + 1}"
        if isinstance(event, events.AliasEvent):
            anchored = self.anchors.get(event.anchor)
            # A node has no end yet if the alias is inside it.
            if anchored is None or anchored.end_mark is None:
                raise InputError(
                    f"{place}: the alias *{event.anchor} has no finished anchor before it."
                )
            values, depth = _size_and_depth(anchored)
        else:
            values = 1
            depth = 0 if isinstance(event, events.ScalarEvent) else 1
        self._values += values
        if self._values > MAX_VALUES:
            raise InputError(
                f"{place}: more than the limit of {MAX_VALUES:,} values, "
                "counting what aliases repeat."
            )
        if self._level + depth > MAX_DEPTH:
            raise InputError(f"{place}: nested deeper than the limit of {MAX_DEPTH} levels.")


def _size_and_depth(node: nodes.Node) -> tuple[int, int]:
    """How many values and levels a finished node has, with its aliases expanded.

    Each step of this walk counts toward `MAX_VALUES`, so it is short without a memo.
    """
    if isinstance(node, nodes.ScalarNode):
        return 1, 0
    children = node.value
    if isinstance(node, nodes.MappingNode):
        children = itertools.chain.from_iterable(node.value)
    size = 1
    depth = 1
    for child in children:
        child_size, child_depth = _size_and_depth(child)
        size += child_size
        depth = max(depth, child_depth + 1)
    return size, depth


def _places(node: nodes.Node, keys: Keys, name: str) -> dict[Keys, str]:
    """The place of everything inside `node`, which itself lies at `keys`."""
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
        problem = str(error).splitlines()[0]
        return f"{name}, line {line}: not valid YAML ({problem}). Save it as plain UTF-8 text."
    problem = str(getattr(error, "problem", ""))
    lines = text.splitlines()
    written = lines[mark.line] if mark.line < len(lines) else ""
    opened = getattr(error, "context_mark", None)
    if isinstance(error, DuplicateKeyError):
        problem = problem.split(" with value")[0]
        advice = " Keep one of them."
    elif "\t" in written:
        advice = " Use spaces, not tabs."
    elif "\xa0" in text:
        advice = (
            " The file has no-break spaces, which pasting leaves. Type them again as plain spaces."
        )
    elif re.search(r'"[^"]*\\', written):
        advice = " Write paths with / or in single quotes."
    elif opened and opened.line != mark.line:
        advice = f" Check it from line {opened.line + 1} on."
    else:
        advice = ""
    return f"{name}, line {mark.line + 1}: not valid YAML ({problem}).{advice}"


def _keys_at(model: Any, keys: Sequence[str | int]) -> list[str]:
    """The keys that `model` allows in the mapping that `keys` lead to."""
    for key in keys:
        if key in model.model_fields:
            model = _model_in(model.model_fields[key].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> Any:
    """The first pydantic model in a type such as `list[Model] | None`, or None."""
    if hasattr(annotation, "model_fields"):
        return annotation
    for argument in get_args(annotation):
        model = _model_in(argument)
        if model is not None:
            return model
    return None
