"""The one reader of users' tables."""

import csv
import io
import itertools
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sedstudy.data.limits import MAX_ROWS, MAX_TABLE_BYTES
from sedstudy.errors import InputError, brief
from sedstudy.files import read_text
from sedstudy.metrics.events import Floats

DELIMITERS = ("\t", ",", ";")
MAX_TITLE_LINES = 50
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

Required = Sequence[str | tuple[str, ...]]
"""Columns that a table must have. A tuple holds the names that one column may go by."""


class NoHeader(InputError):
    """No line of a table names the columns that it must have."""


def column_key(name: str) -> str:
    """Makes names equal that differ only in case, spaces and joining marks."""
    return re.sub(r"[\s_#-]", "", name).casefold()


def tidy(text: str) -> str:
    """Undoes what systems do to text: macOS splits accents, and pasting brings no-break spaces."""
    return unicodedata.normalize("NFC", text.strip()).replace("\xa0", " ")


@dataclass
class Table:
    """A table's cells as text, with the line that each row came from."""

    name: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str = "\t"
    line_word: str = "line"

    def place(self, row: int) -> str:
        """Names a row for a message."""
        return f"{self.name}, {self.line_word} {self.lines[row]}"

    def index(self, column: str) -> int | None:
        """Finds a column, if the table has it.

        Raises:
            InputError: If it has several of that name.
        """
        key = column_key(column)
        found = [index for index, name in enumerate(self.header) if column_key(name) == key]
        if len(found) > 1:
            raise InputError(f"{self.name}: {len(found)} columns are named '{column}'. Keep one.")
        return found[0] if found else None

    def texts(self, column: str | None) -> list[str]:
        """Gives a column's cells, which are all empty if the table has no such column."""
        index = self.index(column) if column else None
        if index is None:
            return [""] * len(self.rows)
        return [tidy(row[index]) for row in self.rows]

    def texts_exist(self, column: str) -> bool:
        """Whether the table has a column with anything in it."""
        return self.index(column) is not None and any(self.texts(column))

    def only(self, rows: Sequence[int]) -> "Table":
        """Returns the table with only some of its rows."""
        kept = [self.rows[row] for row in rows]
        return replace(self, rows=kept, lines=[self.lines[row] for row in rows])

    def numbers(self, columns: Sequence[str | int]) -> Floats:
        """Reads columns, given by name or index, as a (row, column) array.

        Raises:
            InputError: If a cell is no finite number, or its mark could be for thousands.
        """
        indexes = [one if isinstance(one, int) else self.index(one) or 0 for one in columns]
        cells = [row[index] for row in self.rows for index in indexes]

        def refuse(position: int, problem: str) -> InputError:
            row, column = divmod(position, len(indexes))
            value = brief(cells[position].strip() or None)
            name = self.header[indexes[column]]
            return InputError(f"{self.place(row)}: {name} is {value}, {problem}.")

        if (doubtful := self._doubtful_mark(cells)) is not None:
            problem = "whose mark could be for decimals or thousands. Use decimal points only"
            raise refuse(doubtful, problem)
        values = np.fromiter(map(number_in, cells), dtype=np.float64, count=len(cells))
        if not np.isfinite(values).all():
            raise refuse(int(np.isfinite(values).argmin()), "which is not a finite number")
        return values.reshape(len(self.rows), len(indexes))

    def _doubtful_mark(self, cells: Sequence[str]) -> int | None:
        def where(holds: Callable[[str], object]) -> list[int]:
            return [position for position, cell in enumerate(cells) if holds(cell)]

        if "," not in "".join(cells):
            return None
        doubtful = where(lambda cell: _COULD_BE_THOUSANDS.fullmatch(cell.strip()))
        has_points = any("." in cell for cell in cells)
        all_quoted = self.delimiter == "," and doubtful == where(lambda cell: "," in cell)
        return doubtful[0] if doubtful and (has_points or all_quoted) else None

    @classmethod
    def from_frame(cls, frame: Any, name: str, required: Required) -> "Table":
        """Takes a pandas data frame under the same rules as a file."""
        header = [tidy(str(column)) for column in frame.columns]
        if missing := _missing(header, required):
            raise InputError(f"{name}: no column '{missing[0]}'. It needs {_names(required)}.")
        cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
        rows = [list(map(str, row)) for row in cells]
        table = cls(name, header, rows, list(range(len(rows))), line_word="row")
        return table.only([index for index, row in enumerate(rows) if any(row)])


def read_table(path: Path, required: Required, list_column: str | None = None) -> Table:
    """Reads a file with a header. See `parse_table`."""
    return parse_table(table_text(path), str(path), required, list_column)


def read_plain_numbers(path: Path, required: Required) -> tuple[Table, Floats] | None:
    """Reads a table of plain, finite numbers without holding its cells as text.

    Returns:
        A table with only the header, and the (row, column) numbers. None if any cell is something
        else, which `read_table` can take or name.
    """
    text = table_text(path)
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    del text
    _, delimiter, header = _find_header(stream, str(path), required)
    try:
        with warnings.catch_warnings(action="ignore"):
            numbers = np.loadtxt(stream, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    if numbers.shape[1] != len(header) or not np.isfinite(numbers).all():
        return None
    return Table(str(path), header, [], [], delimiter), numbers


def table_text(path: Path) -> str:
    """Reads a table's file.

    Raises:
        InputError: If it is no UTF-8 text, or is past a limit.
    """
    text = read_text(path, MAX_TABLE_BYTES)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + 1:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows.")
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text. Save the table as UTF-8 CSV or TSV.")
    return text


def parse_table(text: str, name: str, required: Required, list_column: str | None = None) -> Table:
    """Splits a table into cells, from the first line that names the required columns.

    `list_column` holds comma-separated values, so as a CSV's last column it may spill over.

    Raises:
        NoHeader: If there is no such line.
        InputError: If a row does not fit the header.
    """
    stream = io.StringIO(text, newline=None)
    header_line, delimiter, header = _find_header(stream, name, required)
    table = Table(name, header, [], [], delimiter)
    last_named = max(index for index, column in enumerate(header) if column)
    spills = delimiter == "," and list_column is not None and table.index(list_column) == last_named
    if spills:
        del header[last_named + 1 :]
    width = len(header)
    for line, row in split_rows(stream, name, delimiter, header_line):
        if len(row) > width and spills:
            row = [*row[: width - 1], ",".join(row[width - 1 :])]
        elif len(row) != width:
            _check_fit(row, width, delimiter, f"{name}, line {line}")
            row = row[:width] + [""] * (width - len(row))
        # Tables that were joined with `cat` repeat their header.
        if row[0].strip("\ufeff ") != header[0] or list(map(tidy, row[1:])) != header[1:]:
            table.rows.append(row)
            table.lines.append(line)
    return table


def _check_fit(row: Sequence[str], width: int, delimiter: str, place: str) -> None:
    if any(cell.strip() for cell in row[width:]):
        message = f"{place}: {len(row)} values under {width} column names."
        if delimiter == ",":
            message += " Decimal commas need quotes, or tabs or semicolons between columns."
        raise InputError(message)
    if len(row) == 1 and width > 2 and any(row[0].count(mark) >= width - 1 for mark in DELIMITERS):
        raise InputError(f"{place}: its values are not separated as the header's are.")


def split_rows(
    stream: io.StringIO, name: str, delimiter: str, lines_before: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Yields each row that is not empty, after its line's number.

    Raises:
        InputError: If a row's quotes do not close.
    """
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = lines_before + 1
    try:
        for row in reader:
            spans_lines = reader.line_num + lines_before > line
            if spans_lines and any(_holds_a_row(cell, delimiter, len(row)) for cell in row):
                raise csv.Error("a quote runs on over the rows below it")
            if any(map(str.strip, row)):
                yield line, row
            line = lines_before + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: cannot read the row ({error}). Check its quotes."
        ) from None


def _holds_a_row(cell: str, delimiter: str, width: int) -> bool:
    return "\n" in cell and cell.count(delimiter) >= width - 1


def _find_header(
    stream: Iterable[str], name: str, required: Required
) -> tuple[int, str, list[str]]:
    closest = _missing([], required)
    for line, text in enumerate(itertools.islice(stream, MAX_TITLE_LINES), start=1):
        if len(text) >= csv.field_size_limit():
            continue
        for delimiter in DELIMITERS:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            header = list(map(tidy, cells))
            missing = _missing(header, required)
            if not missing:
                return line, delimiter, header
            closest = min(closest, missing, key=len)
    raise NoHeader(
        f"{name}: no column '{closest[0]}'. The table needs a header that names "
        f"{_names(required)}, separated by tabs, commas or semicolons."
    )


def _missing(header: Sequence[str], required: Required) -> list[str]:
    keys = set(map(column_key, header))
    choices = [(names,) if isinstance(names, str) else names for names in required]
    return [names[0] for names in choices if keys.isdisjoint(map(column_key, names))]


def _names(required: Required) -> str:
    return ", ".join(_missing([], required))


def number_in(cell: str) -> float:
    """Reads a number with a decimal point or comma. Anything else gives NaN."""
    try:
        return np.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return np.nan
