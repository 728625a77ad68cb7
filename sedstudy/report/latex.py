"""Sets a table for a paper. It needs no LaTeX package, and fits a standard article's text width."""

import re
import textwrap
from dataclasses import dataclass

from sedstudy.report.table import ResultTable

TEXT_POINTS = 345
CHARACTER_POINTS = 5.2
"""A generous width of one character at the table's size."""
GAP_POINTS = 3
"""On either side of a column."""
NARROW_CHARACTERS = 14
"""A text column is never squeezed under this."""
HEADING_CHARACTERS = 8
LINES_PER_TABULAR = 48

_ESCAPES = {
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
_WORDS = {
    **{name: name.upper() for name in ("psds", "psds1", "psds2", "f1", "er", "auc", "sd")},
    "map": "mAP",
    "mpauc": "mpAUC",
}
_INTERVALS = {"from": ("to", "interval"), "seeds only from": ("seeds only to", "seeds only")}
_BREAK = r"\hspace{0pt}"


@dataclass
class _Column:
    heading: str
    cells: list[str]
    is_number: bool

    @property
    def wraps(self) -> bool:
        return not self.is_number and max(map(_length, self.cells)) > NARROW_CHARACTERS

    @property
    def heading_lines(self) -> list[str]:
        width = max(HEADING_CHARACTERS, min(max(map(_length, self.cells)), NARROW_CHARACTERS))
        return textwrap.wrap(self.heading, width, break_long_words=False) or [""]

    @property
    def least_points(self) -> float:
        cells = NARROW_CHARACTERS if self.wraps else max(map(_length, self.cells))
        # Digits, points and signs are narrower than letters.
        points = cells * CHARACTER_POINTS * (0.85 if self.is_number else 1)
        heading = max(map(_length, self.heading_lines)) * CHARACTER_POINTS
        return max(points, heading) + 2 * GAP_POINTS


def to_latex(table: ResultTable) -> str:
    """Writes one `tabular`, or several where the columns or rows would not fit a page."""
    tabulars = [text for part in _parts(_columns(table)) for text in _tabulars(part)]
    opening = rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{GAP_POINTS}pt}}"
    return "\n".join([opening, "\n\\par\\medskip\n".join(tabulars), r"\par\endgroup"]) + "\n"


def paper_name(name: str) -> str:
    """Writes a column's or a metric's name as a paper would: `event_f1` becomes `Event F1`."""
    words = re.split(r"([^\w.=]+|_)", name.replace("_f1", " f1").replace("_", " "))
    text = "".join(_WORDS.get(word, word) for word in words)
    return text if text.startswith(("mAP", "mpAUC")) else text[:1].upper() + text[1:]


def _columns(table: ResultTable) -> list[_Column]:
    cells = dict(zip(map(str, table.frame.columns), zip(*table.rows, strict=True), strict=True))
    upper_ends = {high for high, _ in _INTERVALS.values()}
    columns = []
    for name, own in cells.items():
        texts = [text for text, _ in own]
        is_number = any(number is not None for _, number in own)
        if name in _INTERVALS:
            high, name = _INTERVALS[name]
            ends = zip(texts, cells[high], strict=True)
            texts = [f"({low}, {upper})" if low else "" for low, (upper, _) in ends]
        elif name in upper_ends:
            continue
        elif name == "objective":
            texts = list(map(paper_name, texts))
        columns.append(_Column(paper_name(name), texts, is_number))
    return columns


def _parts(columns: list[_Column]) -> list[list[_Column]]:
    """Deals the columns out to as few tabulars as fit. Each repeats those that name the row."""
    key_count = 2 if [column.heading for column in columns[1:2]] == ["Objective"] else 1
    keys = columns[:key_count]
    parts = [list(keys)]
    for column in columns[key_count:]:
        if sum(one.least_points for one in (*parts[-1], column)) > TEXT_POINTS:
            parts.append(list(keys))
        parts[-1].append(column)
    return parts


def _tabulars(columns: list[_Column]) -> list[str]:
    wrapping = [column for column in columns if column.wraps]
    spare = (TEXT_POINTS - sum(column.least_points for column in columns)) / max(len(wrapping), 1)
    points = {id(one): one.least_points - 2 * GAP_POINTS + max(spare, 0) for one in wrapping}
    formats = "".join(
        f"p{{{points[id(one)]:.0f}pt}}" if one.wraps else "lr"[one.is_number] for one in columns
    )
    headings = " & ".join(map(_heading, columns))
    head = [
        rf"\noindent\begin{{tabular}}{{@{{}}{formats}@{{}}}}",
        r"\hline",
        _row(headings),
        r"\hline",
    ]

    bodies: list[list[str]] = [[]]
    lines = 0.0
    for row in range(len(columns[0].cells)):
        needed = [_length(one.cells[row]) * CHARACTER_POINTS / points[id(one)] for one in wrapping]
        height = 1 + max(needed, default=0)
        if lines + height > LINES_PER_TABULAR and bodies[-1]:
            bodies.append([])
            lines = 0
        lines += height
        bodies[-1].append(_row(" & ".join(_cell(column, row) for column in columns)))
    return ["\n".join([*head, *body, r"\hline", r"\end{tabular}"]) for body in bodies]


def _row(cells: str) -> str:
    return rf"{cells} \tabularnewline"


def _heading(column: _Column) -> str:
    lines = r"\\".join(map(_escape, column.heading_lines))
    return rf"\shortstack[{'lr'[column.is_number]}]{{{lines}\strut}}"


def _cell(column: _Column, row: int) -> str:
    text = column.cells[row]
    if column.is_number:
        return _escape(text).replace("-", "$-$")
    if not column.wraps:
        return _escape(text)
    words = []
    for word in text.split():
        # A word that is wider than the narrowest column may break anywhere.
        joint = _BREAK if _length(word) > NARROW_CHARACTERS - 2 else ""
        words.append(joint.join(map(_escape, word)))
    return rf"\raggedright {' '.join(words)}"


def _length(text: str) -> int:
    """In characters as pdfLaTeX sets them. Capitals are about half as wide again."""
    spelled = sum(1 if _is_plain(character) else 8 for character in text)
    return spelled + sum(map(str.isupper, text)) // 2


def _is_plain(character: str) -> bool:
    return " " <= character <= "~" or character in _PLAIN_LETTERS or character in _ESCAPES


def _escape(text: str) -> str:
    return "".join(map(_escape_character, text))


def _escape_character(character: str) -> str:
    if _is_plain(character):
        return _ESCAPES.get(character, character)
    code = f"U+{ord(character):04X}"
    if not character.isprintable():
        return code
    # XeLaTeX and LuaLaTeX set the character. pdfLaTeX would stop at it, so it gets the code point.
    return rf"\ifdefined\Umathcode {character}\else {code}\fi{{}}"
