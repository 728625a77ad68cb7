"""A table described once, for the page, CSV and LaTeX. Users' text stays text in each."""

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
class Table:
    name: str
    """Its file name."""
    title: str
    frame: pd.DataFrame
    note: str = ""
    for_paper: bool = True

    @property
    def rows(self) -> list[list[tuple[str, float | None]]]:
        """Each cell's text, and its number if it is one."""
        columns = [
            [_cell(value, str(name)) for value in column.tolist()]
            for name, column in self.frame.items()
        ]
        return [list(row) for row in zip(*columns, strict=True)]

    def to_latex(self) -> str:
        numeric = [pd.api.types.is_numeric_dtype(kind) for kind in self.frame.dtypes]
        widest = [
            max((len(text) for text, _ in column), default=0)
            for column in zip(*self.rows, strict=True)
        ]
        columns = "".join(
            "r" if number else "p{4.5cm}" if width > 32 else "l"
            for number, width in zip(numeric, widest, strict=True)
        )
        lines = [
            " & ".join(map(_latex, row)) + r" \\"
            for row in [
                list(map(str, self.frame.columns)),
                *([text for text, _ in row] for row in self.rows),
            ]
        ]
        return "\n".join(
            [
                rf"\begin{{tabular}}{{{columns}}}",
                r"\hline",
                lines[0],
                r"\hline",
                *lines[1:],
                r"\hline",
                r"\end{tabular}",
                "",
            ]
        )


def to_csv(frame: pd.DataFrame) -> str:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""

    def inert(value: Any) -> Any:
        return (
            f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
        )

    safe = frame.apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(inert)
    )
    return safe.rename(columns=inert).to_csv(index=False)


def _cell(value: Any, column: str) -> tuple[str, float | None]:
    if isinstance(value, bool):
        return "yes" if value else "no", None
    if isinstance(value, str) or pd.isna(value):
        return value if isinstance(value, str) else "", None
    if isinstance(value, int):
        return str(value), value
    is_option = "." in column
    return show_value(value) if is_option else f"{value:.0f}" if abs(
        value
    ) >= 100 else f"{value:.3f}", value


def _latex(text: str) -> str:
    def one(character: str) -> str:
        if character in _LATEX or " " <= character <= "~" or character in _PLAIN_LETTERS:
            return _LATEX.get(character, character)
        # XeLaTeX and LuaLaTeX set the character. pdfLaTeX would stop at it, so it gets the code point.
        code = f"U+{ord(character):04X}"
        return (
            rf"\ifdefined\Umathcode {character}\else {code}\fi{{}}"
            if character.isprintable()
            else code
        )

    return "".join(map(one, text))
