"""The one reader of users' tables."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sedstudy.config.document import brief
from sedstudy.data.limits import MAX_ROWS, MAX_TABLE_BYTES
from sedstudy.errors import InputError
from sedstudy.files import read_text
from sedstudy.metrics.events import Floats

DELIMITERS = ("\t", ",", ";")
MAX_TITLE_LINES = 50
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def column_key(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name).casefold()


def tidy(text: str) -> str:
    """macOS writes accents as two characters and other systems as one. Pasted text brings no-break spaces."""
    return unicodedata.normalize("NFC", text.strip()).replace("\xa0", " ")


@dataclass
class Table:
    name: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str = "\t"
    line_word: str = "line"

    def place(self, row: int) -> str:
        return f"{self.name}, {self.line_word} {self.lines[row]}"

    def index(self, column: str) -> int | None:
        found = [
            index
            for index, name in enumerate(self.header)
            if column_key(name) == column_key(column)
        ]
        if len(found) > 1:
            raise InputError(f"{self.name}: {len(found)} columns are named '{column}'. Keep one.")
        return found[0] if found else None

    def texts(self, column: str) -> list[str]:
        """All empty if the table has no such column."""
        index = self.index(column)
        return [""] * len(self.rows) if index is None else [tidy(row[index]) for row in self.rows]

    def numbers(self, columns: Sequence[str | int], rows: Sequence[int] | None = None) -> Floats:
        """(row, column), with decimal points or decimal commas, and all finite."""
        indexes = [
            column if isinstance(column, int) else self.index(column) or 0 for column in columns
        ]
        rows = range(len(self.rows)) if rows is None else rows
        cells = [self.rows[row][index] for row in rows for index in indexes]

        def refuse(position: int, problem: str) -> InputError:
            row, column = divmod(position, len(indexes))
            value = brief(cells[position].strip() or None)
            return InputError(
                f"{self.place(rows[row])}: {self.header[indexes[column]]} is {value}, {problem}."
            )

        commas = [position for position, cell in enumerate(cells) if "," in cell]
        if commas:
            doubtful = [
                position
                for position, cell in enumerate(cells)
                if _COULD_BE_THOUSANDS.fullmatch(cell.strip())
            ]
            mixed = any("." in cell for cell in cells)
            if doubtful and (mixed or (self.delimiter == "," and doubtful == commas)):
                raise refuse(
                    doubtful[0],
                    "whose mark could be for decimals or thousands. Use decimal points only",
                )
        values = np.fromiter(map(_number, cells), dtype=np.float64, count=len(cells))
        if not np.isfinite(values).all():
            raise refuse(
                int(np.flatnonzero(~np.isfinite(values))[0]), "which is not a finite number"
            )
        return values.reshape(len(rows), len(indexes))

    @classmethod
    def from_frame(cls, frame: Any, name: str, required: Sequence[str]) -> "Table":
        """A pandas data frame, under the same rules as a file."""
        header = [tidy(str(column)) for column in frame.columns]
        if missing := _missing(header, required):
            raise InputError(f"{name}: no column '{missing[0]}'. It needs {', '.join(required)}.")
        cells, blanks = frame.to_numpy(dtype=object).tolist(), frame.isna().to_numpy().tolist()
        rows = [
            ["" if blank else str(cell) for cell, blank in zip(*row, strict=True)]
            for row in zip(cells, blanks, strict=True)
        ]
        kept = [index for index, row in enumerate(rows) if any(row)]
        return cls(name, header, [rows[index] for index in kept], kept, line_word="row")


def read_table(path: Path, required: Sequence[str], list_column: str | None = None) -> Table:
    """`list_column` holds comma-separated values, so as a CSV's last column it may spill over unquoted."""
    return parse_table(table_text(path), str(path), required, list_column)


def table_text(path: Path) -> str:
    text = read_text(path, MAX_TABLE_BYTES)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + 1:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows.")
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text. Save the table as UTF-8 CSV or TSV.")
    return text


def parse_table(
    text: str, name: str, required: Sequence[str], list_column: str | None = None
) -> Table:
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
        elif any(cell.strip() for cell in row[width:]):
            advice = (
                " Decimal commas need quotes, or tabs or semicolons between columns."
                if delimiter == ","
                else ""
            )
            raise InputError(
                f"{name}, line {line}: {len(row)} values under {width} column names.{advice}"
            )
        elif (
            len(row) == 1
            and width > 2
            and any(row[0].count(other) >= width - 1 for other in DELIMITERS)
        ):
            raise InputError(
                f"{name}, line {line}: its values are not separated as the header's are."
            )
        row = row[:width] + [""] * (width - len(row))
        # Tables that were joined with `cat` repeat their header.
        if row[0].strip("\ufeff ") != header[0] or [tidy(cell) for cell in row[1:]] != header[1:]:
            table.rows.append(row)
            table.lines.append(line)
    return table


def split_rows(
    stream: io.StringIO, name: str, delimiter: str, lines_before: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its line."""
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = lines_before + 1
    try:
        for row in reader:
            if reader.line_num + lines_before > line and any(
                "\n" in cell and cell.count(delimiter) >= len(row) - 1 for cell in row
            ):
                raise csv.Error("a quote runs on over the rows below it")
            if any(map(str.strip, row)):
                yield line, row
            line = lines_before + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: cannot read the row ({error}). Check its quotes."
        ) from None


def _find_header(
    stream: io.StringIO, name: str, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    closest = list(required)
    for line, text in enumerate(itertools.islice(stream, MAX_TITLE_LINES), start=1):
        for delimiter in DELIMITERS if len(text) < csv.field_size_limit() else ():
            header = [
                tidy(cell)
                for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            ]
            missing = _missing(header, required)
            if not missing:
                return line, delimiter, header
            closest = min(closest, missing, key=len)
    raise InputError(
        f"{name}: no column '{closest[0]}'. The table needs a header that names {', '.join(required)}, "
        "separated by tabs, commas or semicolons."
    )


def _missing(header: Sequence[str], required: Sequence[str]) -> list[str]:
    keys = set(map(column_key, header))
    return [column for column in required if column_key(column) not in keys]


def _number(cell: str) -> float:
    try:
        return np.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return np.nan
