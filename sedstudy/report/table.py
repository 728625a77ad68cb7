"""A table described once, for the page, CSV and LaTeX. Users' text stays text in each."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from sedstudy.analysis.naming import show_value

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Quantity(str):
    """A number in words, such as "3 min", that still sorts as its `number`."""

    number: float

    @classmethod
    def of(cls, text: str, number: float) -> "Quantity":
        """Joins the text to the number."""
        quantity = cls(text)
        quantity.number = number
        return quantity


@dataclass(frozen=True)
class ResultTable:
    """One table of a report: its cells in `frame`, and the words that go with them."""

    name: str
    """Its file name."""
    title: str
    frame: pd.DataFrame
    note: str = ""
    for_paper: bool = True

    @property
    def rows(self) -> list[list[tuple[str, float | None]]]:
        """Each cell's text, and its number if it is one."""
        columns = []
        for name, column in self.frame.items():
            columns.append([_cell(value, str(name)) for value in column.tolist()])
        return [list(row) for row in zip(*columns, strict=True)]


def to_csv(frame: pd.DataFrame) -> str:
    """The frame as CSV. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    safe = frame.apply(_inert_column)
    return safe.rename(columns=_inert).to_csv(index=False)


def _inert_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.map(_inert)


def _inert(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _cell(value: Any, column: str) -> tuple[str, float | None]:
    if isinstance(value, bool):
        text = "yes" if value else "no"
        return text, None
    if isinstance(value, str):
        return value, value.number if isinstance(value, Quantity) else None
    if pd.isna(value):
        return "", None
    if isinstance(value, int):
        return str(value), value
    is_option = "." in column.partition("(")[0]
    if is_option:
        return show_value(value), value
    if abs(value) >= 100:
        return f"{value:.0f}", value
    return f"{value:.3f}", value
