"""Tells which column of a table of events is which. Where that is in doubt, it asks."""

from dataclasses import dataclass, field

from sedstudy.data.labels import Reading
from sedstudy.data.tables import Required, Table, column_key
from sedstudy.errors import InputError, some_of

NO_COLUMN = "none"
"""As a column's name, it says that the table has no such column."""


def _in_seconds(*names: str) -> tuple[str, ...]:
    stems = [*names, *(f"{name} time" for name in names)]
    units = ("", " (s)", " s", " sec", " (sec)", " secs", " seconds", " (seconds)", " - ss.msec")
    return tuple(stem + unit for stem in stems for unit in units)


USUAL_NAMES = {
    "filename": (
        *("filename", "file", "audiofilename", "audio file", "segment_id", "sound.files"),
        *("fname", "filepath", "path", "recording", "clip", "wav"),
    ),
    "onset": (*_in_seconds("onset", "start", "begin"), "t start", "tmin"),
    "offset": (*_in_seconds("offset", "end", "stop"), "t end", "tmax"),
    "duration": (),
    "label": (
        *("event_label", "label", "annotation", "species", "class", "tags", "category", "event"),
        *("labels", "class name", "sound event", "common name", "scientific name", "species code"),
    ),
    "confidence": ("confidence",),
    "annotator": ("annotator",),
}
"""What each kind of column may be called. A table that has the first name needs no other."""

FEW_SHOT_VALUES = {"POS", "NEG", "UNK"}
RAVEN_ONSET = "Begin Time (s)"
RAVEN_FILE_OFFSET = "File Offset (s)"
RAVEN_LOW = "Low Freq (Hz)"


@dataclass
class Columns:
    """The header of each column that is read. Only `onset` and one way to the offset are needed."""

    onset: str
    offset: str | None
    duration: str | None = None
    filename: str | None = None
    label: str | None = None
    confidence: str | None = None
    annotator: str | None = None
    classes: list[str] = field(default_factory=list)
    """Where each class has a column of POS, NEG and UNK, as in DCASE's few-shot task."""
    may_lack_labels: bool = False
    """Whether the program that wrote it lets a user mark a stretch and leave it unnamed."""


def time_columns(reading: Reading) -> Required:
    """Gives the names by which a table's header is recognised."""
    ending = "duration" if "duration" in reading.columns else "offset"
    return [reading.columns.get(key, USUAL_NAMES[key]) for key in ("onset", ending)]


def find_columns(table: Table, reading: Reading) -> Columns:
    """Finds the columns of a table that has a header.

    Raises:
        InputError: If a named column is missing, or several could be meant.
    """
    found = {key: _column_for(key, table, reading) for key in USUAL_NAMES}
    onset = found.pop("onset")
    assert onset is not None
    columns = Columns(onset, **found)  # type: ignore[arg-type]
    if table.index(RAVEN_ONSET) is not None:
        columns.may_lack_labels = True
        if "filename" not in reading.columns:
            columns.filename = next(filter(table.texts_exist, ("Begin File", "Begin Path")), None)
    if columns.label is None and reading.label is None and table.rows:
        columns.classes = [name for name in table.header if _is_few_shot(table, name)]
    return columns


def _is_few_shot(table: Table, name: str) -> bool:
    return bool(name) and set(table.texts(name)) <= FEW_SHOT_VALUES


def _column_for(key: str, table: Table, reading: Reading) -> str | None:
    named = reading.columns.get(key)
    is_unwanted = {
        "offset": "duration" in reading.columns,
        "label": reading.label is not None,
        "confidence": not reading.keeps_confidence,
    }
    if named == NO_COLUMN or is_unwanted.get(key):
        return None
    if named is not None:
        if table.index(named) is None and table.rows:
            raise InputError(
                f"{table.name}: no column '{named}'. It has {some_of(table.header, 20)}."
            )
        return named
    keys = set(map(column_key, table.header))
    present = [name for name in USUAL_NAMES[key] if column_key(name) in keys]
    present = list({column_key(name): name for name in present}.values())
    if len(present) < 2 or present[0] == USUAL_NAMES[key][0]:
        return present[0] if present else None
    # An empty column, or one that repeats another, leaves no doubt.
    distinct = {tuple(table.texts(name)): name for name in present if table.texts_exist(name)}
    if len(distinct) > 1:
        written = [table.header[table.index(name) or 0] for name in distinct.values()]
        raise InputError(
            f"{table.name}: the {key} could be in the column {' or '.join(written)}. "
            f"Say which, with {reading.how_to_name(key, written[0])}."
        )
    return next(iter(distinct.values()), present[0])
