"""Writes options.md from the options' own types: `python docs/write_options.py`."""

import json
import typing
from pathlib import Path

from sedstudy.config.catalogue import options_of
from sedstudy.training.catalogue import CATALOGUE

INTRODUCTION = """# Options

Each can be fixed or searched under `parameters`, or given with `--set`.
The defaults are the DCASE 2022 Task 4 baseline.
[Training](training.md) has the formulas. `docs/write_options.py` generates this page from the options' types.
"""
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
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin is list:
        return f"list of {describe_type(arguments[0])}s"
    return " or ".join(map(describe_type, arguments)) or NAMES[annotation]


def row(option, only=""):
    bounds = "".join(f", {SIGNS[name]} {value}" for name, value in option.bounds.items())
    default = option.default if isinstance(option.default, str) else json.dumps(option.default)
    return f"| `{option.name}` | `{default}` | {describe_type(option.annotation)}{bounds} | {only}{option.description} |"


def page():
    rows = [
        (prefix, row(option))
        for prefix, section in CATALOGUE.sections.items()
        for option in options_of(prefix, section).values()
    ]
    for slot in CATALOGUE.slots:
        types = ", ".join(f"`{name}`" for name in [*slot.built_in, "module:Class"])
        rows.append(
            (slot.key, f"| `{slot.key}` | `{slot.default}` | {types} | {slot.description} |")
        )
        owners = {}
        for name, part in slot.built_in.items():
            for option in options_of(slot.prefix, part.Options).values():
                owners.setdefault(row(option), (option, []))[1].append(f"`{name}`")
        several = len(slot.built_in) > 1
        rows += [
            (slot.key, row(option, f"For {', '.join(names)}. " * several))
            for option, names in owners.values()
        ]
    groups = {}
    for prefix, text in rows:
        groups.setdefault(prefix.partition(".")[0], []).append(text)
    header = "| Option | Default | Takes | Meaning |\n|---|---|---|---|\n"
    return INTRODUCTION + "".join(
        f"\n## {name}\n\n{header}" + "\n".join(texts) + "\n" for name, texts in groups.items()
    )


if __name__ == "__main__":
    Path(__file__).with_name("options.md").write_text(page(), "utf-8")
