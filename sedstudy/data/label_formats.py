"""Opens a file of events in any known format, as a table and the meaning of its columns."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sedstudy.data.audio_files import without_audio_suffix
from sedstudy.data.columns import RAVEN_LOW, Columns, find_columns, time_columns
from sedstudy.data.labels import Reading
from sedstudy.data.limits import MAX_TABLE_BYTES
from sedstudy.data.tables import (
    NoHeader,
    Table,
    number_in,
    parse_table,
    split_rows,
    table_text,
    tidy,
)
from sedstudy.errors import InputError, some_of

LABEL_SUFFIXES = (".ann", ".txt", ".tsv", ".csv", ".textgrid", ".eaf")
DURATION_TOLERANCE = 0.0021
"""ELAN rounds each of three times to the millisecond."""
_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE][-+]?\d+)?")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')

Rows = list[tuple[int, list[str]]]
"""Each row's cells, after its line's number."""


def open_events(path: Path, reading: Reading) -> tuple[Table, Columns]:
    """Reads one file of events.

    Raises:
        InputError: If its format is unknown, or it could mean two things.
    """
    if path.suffix.lower() in (".textgrid", ".eaf"):
        return _tiers(str(path), _read_tiers(path), "annotation", reading)
    text = table_text(path)
    if any(name.isdigit() for name in reading.columns.values()):
        table = _numbered(text, path)
        return table, find_columns(table, reading)
    try:
        table = parse_table(text, str(path), time_columns(reading))
    except NoHeader as no_header:
        rows = _headerless_rows(text, path)
        is_headerless = not rows or any(_onset_place(cells) is not None for _, cells in rows[:1])
        if reading.columns.keys() - {"label", "confidence"} and rows:
            raise
        if not is_headerless and not _only_names_a_file(rows[0][1]):
            advice = reading.how_to_name("onset")
            raise InputError(f"{no_header} Other names can be given, as with {advice}.") from None
        return _headerless(rows, path, _delimiter_of(text), reading)
    return _without_repeated_views(table), find_columns(table, reading)


def _without_repeated_views(table: Table) -> Table:
    """Raven writes a selection once for each view of it."""
    if table.index("Selection") is None or table.index("View") is None:
        return table
    selections = table.texts("Selection"), table.texts("Begin Time (s)")
    keys = zip(*selections, table.texts("End Time (s)"), table.texts("Begin File"), strict=True)
    return table.only(sorted({key: row for row, key in enumerate(keys)}.values()))


def _delimiter_of(text: str) -> str:
    return next((mark for mark in "\t;," if mark in text), "\t")


def _headerless_rows(text: str, path: Path) -> Rows:
    stream = io.StringIO(text, newline=None)
    delimiter = _delimiter_of(text)
    rows = _tabbed_rows(stream) if delimiter == "\t" else split_rows(stream, str(path), delimiter)
    return [(line, list(map(tidy, cells))) for line, cells in rows]


def _tabbed_rows(stream: io.StringIO) -> Iterator[tuple[int, list[str]]]:
    """Audacity quotes nothing, so a quote counts as one only around a whole cell."""
    for line, text in enumerate(stream, start=1):
        if text.strip():
            yield line, [_unquoted(cell.strip()) for cell in text.split("\t")]


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _numbered(text: str, path: Path) -> Table:
    """A table without a header, whose columns the user gives by number."""
    rows = _headerless_rows(text, path)
    width = max((len(cells) for _, cells in rows), default=0)
    padded = [cells + [""] * (width - len(cells)) for _, cells in rows]
    header = [str(number) for number in range(1, width + 1)]
    return Table(str(path), header, padded, [line for line, _ in rows], _delimiter_of(text))


def _only_names_a_file(cells: list[str]) -> bool:
    return not any(cells[2:]) and without_audio_suffix(cells[0]) != cells[0]


def _onset_place(cells: list[str]) -> int | None:
    """Where only one of the times is a number, this still places them, so the error can name it."""
    first = next((at for at, cell in enumerate(cells[:4]) if _NUMBER.fullmatch(cell)), None)
    if first is None:
        return None
    is_offset = first > 0 and len(cells) == first + 2 and not _NUMBER.fullmatch(cells[-1])
    if is_offset:
        return first - 1
    return first if first < 3 else None


def _headerless(rows: Rows, path: Path, delimiter: str, reading: Reading) -> tuple[Table, Columns]:
    """Onset, offset and label, as Audacity writes them, perhaps with more before and after.

    TUT puts the file and the scene before them, LEAD two ratings after, and MAESTRO a share after.
    ELAN puts the tier and the participant before them, and a duration before the label.
    """
    header = ["first", "onset", "offset", "third", "fourth", "fifth", RAVEN_LOW]
    table = Table(str(path), header, [], [], delimiter)
    for line, cells in rows:
        start = _onset_place(cells)
        if cells[0] == "\\":
            # Audacity writes the frequencies of the label above on such a line.
            if table.rows and len(cells) > 1:
                table.rows[-1][-1] = cells[1]
            continue
        if start is None and _only_names_a_file(cells):
            start = len(cells)
        elif start is None or len(cells) < start + 2:
            raise InputError(
                f"{path}, line {line}: expected an onset, an offset and a label, separated by tabs."
            )
        elif delimiter == "," and len(cells) > start + 3 and _NUMBER.fullmatch(cells[start + 2]):
            raise InputError(
                f"{path}, line {line}: commas could mark decimals or columns here. "
                "Separate columns with tabs."
            )
        table.rows.append([cells[0] if start else "", *[*cells[start:], *[""] * 5][:5], ""])
        table.lines.append(line)

    if _is_elan_export(table):
        annotations = [[row[1], row[2], row[0], row[4]] for row in table.rows]
        return _tiers(table.name, list(zip(table.lines, annotations, strict=True)), "line", reading)
    columns = Columns("onset", "offset", may_lack_labels=True)
    if reading.label is None:
        columns.label = "third"
    if all(table.texts("first")):
        columns.filename = "first"
    if reading.keeps_confidence and "confidence" not in reading.columns and _holds_shares(table):
        columns.confidence = "fourth"
    return table, columns


def _numbers(table: Table, column: str) -> np.ndarray:
    return np.array([number_in(cell) for cell in table.texts(column)])


def _is_elan_export(table: Table) -> bool:
    lengths = _numbers(table, "offset") - _numbers(table, "onset")
    third_is_duration = np.abs(_numbers(table, "third") - lengths) <= DURATION_TOLERANCE
    # A table of whole class numbers may agree with the durations by chance, and ends there.
    has_decimals = all(re.search("[.,]", cell) for cell in table.texts("third"))
    goes_on = table.texts_exist("fourth") and not _holds_shares(table)
    return bool(table.rows and third_is_duration.all() and (has_decimals or goes_on))


def _holds_shares(table: Table) -> bool:
    events = table.only([row for row, onset in enumerate(table.texts("onset")) if onset])
    shares = _numbers(events, "fourth")
    return bool(((shares >= 0) & (shares <= 1)).all()) and not table.texts_exist("fifth")


def _read_tiers(path: Path) -> Rows:
    """Reads a Praat or an ELAN file as rows of onset, offset, tier and text."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_TABLE_BYTES >> 20} MB.")
    read = _elan_annotations if path.suffix.lower() == ".eaf" else _praat_annotations
    try:
        annotations = [list(map(str, annotation)) for annotation in read(path)]
    except Exception as error:
        # Neither library has one kind of error for a damaged file.
        raise InputError(f"{path}: cannot be read ({type(error).__name__}: {error}).") from None
    return list(enumerate(annotations, start=1))


def _praat_annotations(path: Path) -> Iterator[tuple[float, float, str, str]]:
    from praatio import textgrid

    grid = textgrid.openTextgrid(str(path), False, "silence", duplicateNamesMode="rename")
    for tier in grid.tiers:
        if isinstance(tier, textgrid.IntervalTier):
            yield from ((start, end, tier.name, text) for start, end, text in tier.entries)


def _elan_annotations(path: Path) -> Iterator[tuple[float, float, str, str]]:
    import pympi

    document = pympi.Eaf(str(path), suppress_version_warning=True)
    for tier in document.get_tier_names():
        for start, end, text, *_ in document.get_annotation_data_for_tier(tier):
            yield start / 1000, end / 1000, tier, text


def _tiers(name: str, rows: Rows, line_word: str, reading: Reading) -> tuple[Table, Columns]:
    """Tiers may be classes, annotators or comments, so several need the user's word."""
    header = ["onset", "offset", "tier", "text"]
    cells = [annotation for _, annotation in rows]
    table = Table(name, header, cells, [line for line, _ in rows], line_word=line_word)
    tiers = table.texts("tier")
    columns = Columns("onset", "offset", label="text", may_lack_labels=True)
    if reading.columns.get("annotator") == "tier":
        columns.annotator = "tier"
    wanted = reading.columns.get("label")
    if wanted in ("tier", "text"):
        columns.label = wanted
    elif wanted is not None:
        if tiers and wanted not in tiers:
            raise InputError(f"{name}: no tier '{wanted}'. It has {some_of(sorted(set(tiers)))}.")
        table = table.only([row for row, tier in enumerate(tiers) if tier == wanted])
    elif len(set(tiers)) > 1 and not columns.annotator:
        raise InputError(
            f"{name}: it has several tiers ({some_of(sorted(set(tiers)))}). Name the one with the "
            f"labels, with {reading.how_to_name('label', tiers[0])}. In its place, 'text' takes "
            "every tier's texts, and 'tier' takes the tiers' names as the classes."
        )
    if reading.label is not None:
        columns.label = None
    return table, columns
