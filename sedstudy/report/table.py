"""A table described once, for the page, CSV and LaTeX. Users' text stays text in each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sedstudy.analysis.naming import show_value

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\n": " ",
    **{character: f"\\{character}" for character in "&%$#_{}"},
}
# The accented letters that pdfLaTeX sets without any package.
_PLAIN_LETTERS = set("àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝ")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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

    def to_latex(self) -> str:
        """The table as a `tabular` environment that needs no LaTeX package."""
        rows = self.rows
        formats = ""
        for kind, cells in zip(self.frame.dtypes, zip(*rows, strict=True), strict=True):
            formats += _column_format(kind, cells)
        lines = [
            rf"\begin{{tabular}}{{{formats}}}",
            r"\hline",
            _latex_row(str(name) for name in self.frame.columns),
            r"\hline",
        ]
        for row in rows:
            lines.append(_latex_row(text for text, _ in row))
        lines += [r"\hline", r"\end{tabular}"]
        return "\n".join(lines) + "\n"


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
        return value, None
    if pd.isna(value):
        return "", None
    if isinstance(value, int):
        return str(value), value
    is_option = "." in column
    if is_option:
        return show_value(value), value
    if abs(value) >= 100:
        return f"{value:.0f}", value
    return f"{value:.3f}", value


def _column_format(kind: Any, cells: Iterable[tuple[str, float | None]]) -> str:
    """Numbers go to the right, and long text wraps."""
    if pd.api.types.is_numeric_dtype(kind):
        return "r"
    if any(len(text) > 32 for text, _ in cells):
        return "p{4.5cm}"
    return "l"


def _latex_row(texts: Iterable[str]) -> str:
    return " & ".join(_latex(text) for text in texts) + r" \\"


def _latex(text: str) -> str:
    return "".join(_latex_character(character) for character in text)


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if " " <= character <= "~" or character in _PLAIN_LETTERS:
        return character
    code = f"U+{ord(character):04X}"
    if not character.isprintable():
        return code
    # XeLaTeX and LuaLaTeX set the character. pdfLaTeX would stop at it, so it gets the code point.
    return rf"\ifdefined\Umathcode {character}\else {code}\fi{{}}"
