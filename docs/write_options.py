"""Writes options.md from the options' own types: `python docs/write_options.py`."""

import json
import typing
from collections import defaultdict
from pathlib import Path

from sedstudy.config.catalogue import options_of
from sedstudy.training.catalogue import CATALOGUE

INTRODUCTION = """# Options

Each can be fixed or searched under `parameters`, or given with `--set`.
They are the built-in trainer's. [Your own trainer](own-trainer.md) has only `train.epochs`,
`train.seed`, and those under `eval.` and `post.`.
[Training](training.md) has the formulas. \
`docs/write_options.py` generates this page from the options' types.
"""
TABLE_HEADER = "| Option | Default | Takes | Meaning |\n|---|---|---|---|\n"
SIGNS = {
    "ge": "≥",
    "gt": ">",
    "le": "≤",
    "lt": "<",
    "min_length": "length ≥",
    "max_length": "length ≤",
}
NAMES = {
    int: "whole number",
    float: "number",
    bool: "`true` or `false`",
    str: "text",
    type(None): "`null`",
}


def describe_type(annotation):
    """Says in words which values a type annotation allows."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is typing.Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin is list:
        return f"list of {describe_type(arguments[0])}s"
    if arguments:
        return " or ".join(map(describe_type, arguments))
    return NAMES[annotation]


def row(option, only=""):
    """An option's row in the table. `only` goes before its description."""
    bounds = "".join(f", {SIGNS[name]} {value}" for name, value in option.bounds.items())
    takes = describe_type(option.annotation) + bounds
    default = option.default if isinstance(option.default, str) else json.dumps(option.default)
    return f"| `{option.name}` | `{default}` | {takes} | {only}{option.description} |"


def slot_rows(slot):
    """The row that chooses a slot's type, and then those of its built-in types' options."""
    types = ", ".join(f"`{name}`" for name in [*slot.built_in, "module:Class"])
    rows = [f"| `{slot.key}` | `{slot.default}` | {types} | {slot.description} |"]
    # Types share a row where their options read the same.
    owners = {}
    for name, part in slot.built_in.items():
        for option in options_of(slot.prefix, part.Options).values():
            _, names = owners.setdefault(row(option), (option, []))
            names.append(f"`{name}`")
    for option, names in owners.values():
        only = f"For {', '.join(names)}. " if len(slot.built_in) > 1 else ""
        rows.append(row(option, only))
    return rows


def page():
    """The text of options.md, with one table for each first word of the options' names."""
    tables = defaultdict(list)
    for prefix, section in CATALOGUE.sections.items():
        for option in options_of(prefix, section).values():
            tables[prefix.partition(".")[0]].append(row(option))
    for slot in CATALOGUE.slots:
        tables[slot.key.partition(".")[0]] += slot_rows(slot)
    text = INTRODUCTION
    for name, rows in tables.items():
        text += f"\n## {name}\n\n{TABLE_HEADER}" + "\n".join(rows) + "\n"
    return text


if __name__ == "__main__":
    Path(__file__).with_name("options.md").write_text(page(), "utf-8")
