"""Labels kept as one file per recording: TUT, LEAD, Audacity and Raven."""

import io
import re
from collections.abc import Callable
from pathlib import Path

from sedstudy.data.audio import files_under
from sedstudy.data.labels import EVENT_COLUMNS, NOBODY, Listed, add_events, without_audio_suffix
from sedstudy.data.limits import MAX_ROWS
from sedstudy.data.tables import (
    DELIMITERS,
    MAX_TITLE_LINES,
    Table,
    column_key,
    parse_table,
    split_rows,
    table_text,
    tidy,
)
from sedstudy.errors import InputError, some_of

LABEL_SUFFIXES = (".ann", ".txt", ".tsv", ".csv")
RAVEN_TIMES = ("Begin Time (s)", "End Time (s)")
RAVEN_LABELS = ("Annotation", "Species", "Label", "Class", "Tags")
_RAVEN_SUFFIX = re.compile(r"(\.Table\.\d+)?\.selections$", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE][-+]?\d+)?")
_NOT_LABELS = re.compile(r"readme|licen[cs]e|eula", re.IGNORECASE)


def read_label_folder(
    folder: Path, has_audio: Callable[[str], bool], label_column: str | None = None
) -> dict[str, Listed]:
    """Files are `<recording>.<suffix>`, or `<recording>_<annotator>.<suffix>` if more recordings are found that way."""
    files = {
        name: path
        for name, path in files_under(folder, LABEL_SUFFIXES).items()
        if not _NOT_LABELS.match(path.name)
    }
    if not files:
        raise InputError(f"{folder}: no label files ({', '.join(LABEL_SUFFIXES)}) in this folder.")
    stems = {
        name: without_audio_suffix(_RAVEN_SUFFIX.sub("", name.rpartition(".")[0])) for name in files
    }
    split = {name: _recording_and_annotator(stem, has_audio) for name, stem in stems.items()}
    per_annotator = sum(has_audio(recording) for recording, _ in split.values()) > sum(
        map(has_audio, stems.values())
    )
    clips: dict[str, Listed] = {}
    rows = 0
    for name, path in files.items():
        recording, annotator = split[name] if per_annotator else (stems[name], NOBODY)
        table, columns = _label_table(path, label_column)
        clip = clips.setdefault(recording, Listed(str(path)))
        add_events(clips, table, [recording] * len(table.rows), columns, annotator)
        if not table.rows:
            clip.marks.setdefault(annotator, [])
        if (rows := rows + len(table.rows)) > MAX_ROWS:
            raise InputError(f"{folder}: more than the limit of {MAX_ROWS:,} rows.")
    return clips


def _recording_and_annotator(stem: str, has_audio: Callable[[str], bool]) -> tuple[str, str]:
    """Either name may hold underscores, so the cut falls after the longest name that is a recording."""
    cuts = [(stem[:at], stem[at + 1 :]) for at in reversed(range(len(stem))) if stem[at] == "_"]
    return next((cut for cut in cuts if has_audio(cut[0])), cuts[0] if cuts else ("", stem))


def _label_table(path: Path, label_column: str | None) -> tuple[Table, tuple[str, str, str]]:
    """The table, and the names of its onset, offset and label columns."""
    text = table_text(path)
    top = column_key("".join(io.StringIO(text, newline=None).readlines(1 << 16)[:MAX_TITLE_LINES]))
    if column_key(RAVEN_TIMES[0]) in top:
        return _raven_table(text, path, label_column)
    columns = (*EVENT_COLUMNS[1:3], label_column or EVENT_COLUMNS[3])
    has_header = "onset" in top and "offset" in top
    return parse_table(text, str(path), columns) if has_header else _headerless_table(
        text, path, columns
    ), columns


def _raven_table(
    text: str, path: Path, label_column: str | None
) -> tuple[Table, tuple[str, str, str]]:
    table = parse_table(text, str(path), RAVEN_TIMES)
    found = [
        name
        for name in ([label_column] if label_column else RAVEN_LABELS)
        if table.index(name) is not None
    ]
    if len(found) != 1 and table.rows:
        raise InputError(
            f"{path}: which column holds the label? Set 'label_column' to one of {some_of(table.header, 20)}."
        )
    if len(set(table.texts("Begin File"))) > 1:
        raise InputError(
            f"{path}: its times run on through several audio files. Save one selection table per file."
        )
    # Raven writes a selection once for each view of it.
    if table.index("Selection") is not None:
        keys = zip(*map(table.texts, ("Selection", *RAVEN_TIMES, *found)), strict=True)
        rows = sorted({key: row for row, key in enumerate(keys)}.values())
        table.rows, table.lines = (
            [table.rows[row] for row in rows],
            [table.lines[row] for row in rows],
        )
    return table, (*RAVEN_TIMES, found[0] if found else "")


def _headerless_table(text: str, path: Path, columns: tuple[str, ...]) -> Table:
    """Onset, offset, label. TUT 2017 puts the file and the scene before them, and LEAD two ratings after."""
    delimiter = next((mark for mark in (DELIMITERS[0], *DELIMITERS[:0:-1]) if mark in text), "\t")
    table = Table(str(path), list(columns), [], [], delimiter)
    for line, row in split_rows(io.StringIO(text, newline=None), str(path), delimiter):
        cells = [tidy(cell) for cell in row]
        start = _onset_column(cells)
        names_only_its_file = (
            start is None and not any(cells[2:]) and without_audio_suffix(cells[0]) != cells[0]
        )
        # Audacity writes a label's frequency range on a line that starts with a backslash.
        if cells[0] == "\\" or names_only_its_file:
            continue
        if start is None or len(cells) < start + 2:
            raise InputError(
                f"{path}, line {line}: expected an onset, an offset and a label, separated by tabs."
            )
        if delimiter == "," and len(cells) > start + 3 and _NUMBER.fullmatch(cells[start + 2]):
            raise InputError(
                f"{path}, line {line}: commas could mark decimals or columns here. Separate columns with tabs."
            )
        table.rows.append([*cells[start : start + 3], ""][:3])
        table.lines.append(line)
    return table


def _onset_column(cells: list[str]) -> int | None:
    """Where only one of the times is a number, this still places them, so that the error names the other."""
    first = next((at for at, cell in enumerate(cells[:4]) if _NUMBER.fullmatch(cell)), None)
    if first is None:
        return None
    is_offset = first > 0 and len(cells) == first + 2 and not _NUMBER.fullmatch(cells[-1])
    return first - 1 if is_offset else first if first < 3 else None
