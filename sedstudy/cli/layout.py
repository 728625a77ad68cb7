"""Tables and lines for a terminal, in which users' text stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table

Result = Mapping[str, Any]
"""What a command returns, as its `--json` prints it."""
Block = list[RenderableType]
"""Lines and tables that belong together. It is empty if there is nothing to show."""


def printable(text: str) -> str:
    """Spells out control characters, which in a user's names would be commands to the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found.group())[1:-1], text)


def page(*blocks: Block) -> RenderableType:
    """Puts blocks under each other, with a blank line between them."""
    spaced = [part for block in blocks if block for part in ("", *block)]
    return Group(*spaced[1:])


def lines(texts: Iterable[str]) -> Block:
    """Makes a block of the texts that are not empty."""
    return [printable(text) for text in texts if text]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Block:
    """Makes a block of a title and a table. Columns with numbers are set to the right."""
    rows = list(rows)
    if not rows:
        return []
    columns = []
    for name, cells in zip(header, zip(*rows, strict=True), strict=True):
        has_numbers = any(isinstance(cell, int | float) for cell in cells)
        # Folding means that no number is ever shortened to fit.
        column = Column(printable(name), overflow="fold")
        column.justify = "right" if has_numbers else "left"
        columns.append(column)
    drawn = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in rows:
        drawn.add_row(*map(_cell, row))
    return [printable(title), drawn]


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else printable(value)


def missing_clips(coverage: Result) -> list[str]:
    """Says which parts are scored on fewer clips than they list."""
    return [
        f"Every {role} score is on {part['used']:,} of {part['listed']:,} clips."
        for role, part in coverage.items()
        if part["used"] < part["listed"]
    ]
