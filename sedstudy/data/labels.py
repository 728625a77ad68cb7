"""What label tables say about each clip, before any audio is read."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sedstudy.data.limits import MAX_CLASSES, MAX_SECONDS
from sedstudy.data.tables import Table, tidy
from sedstudy.errors import InputError
from sedstudy.metrics.events import SECOND, Ints

AUDIO_SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff")
EVENT_COLUMNS = ("filename", "onset", "offset", "event_label")
NOBODY = ""
"""The annotator of labels that name none."""

# How R and pandas write the empty fields of a clip without events.
_EMPTY = {"", "na", "nan", "n/a", "none", "null"}


class Mark(NamedTuple):
    onset: int
    offset: int
    label: str
    place: str


@dataclass
class Listed:
    """One clip, as its labels describe it."""

    place: str
    marks: dict[str, list[Mark]] = field(default_factory=dict)
    """By annotator. One who heard nothing has an empty list; one who did not listen has no entry."""
    tags: list[str] = field(default_factory=list)
    group: str = ""

    @property
    def labels(self) -> list[str]:
        return [*self.tags, *(mark.label for marks in self.marks.values() for mark in marks)]


def clip_name(text: str) -> str:
    return text.replace("\\", "/").removeprefix("./")


def without_audio_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in AUDIO_SUFFIXES else name


@functools.lru_cache(4 * MAX_CLASSES)
def label_key(label: str) -> str:
    return tidy(label).casefold()


def spellings(labels: Iterable[str], origin: str) -> dict[str, list[str]]:
    """Each class's spellings by `label_key`, the most used first."""
    found: dict[str, list[str]] = {}
    for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
        found.setdefault(label_key(label), []).append(label)
    if len(found) > MAX_CLASSES:
        raise InputError(
            f"{origin}: {len(found):,} classes, more than the limit of {MAX_CLASSES:,}."
        )
    return found


def times(table: Table, columns: Sequence[str | int], rows: Sequence[int] | None = None) -> Ints:
    seconds = table.numbers(columns, rows)
    for row, column in np.argwhere((seconds < -0.5 / SECOND) | (seconds > MAX_SECONDS))[:1]:
        place = table.place(row if rows is None else rows[row])
        raise InputError(
            f"{place}: the time {seconds[row, column]:g} is not from 0 to {MAX_SECONDS:,}. Times are seconds."
        )
    return np.rint(seconds * SECOND).astype(np.int64)


def _marks_of(table: Table, names: Sequence[str], columns: Sequence[str]) -> list[Mark | None]:
    """Each row's event, or None for a row that only names its clip. `columns` are onset, offset and label."""
    onsets, offsets, labels = map(table.texts, columns)
    rows = [
        row
        for row, cells in enumerate(zip(onsets, offsets, labels, strict=True))
        if set(map(str.casefold, cells)) - _EMPTY
    ]
    marks: list[Mark | None] = [None] * len(table.rows)
    for row, (onset, offset) in zip(rows, times(table, columns[:2], rows).tolist(), strict=True):
        if not labels[row] or "\n" in labels[row]:
            problem = (
                "a label that runs over several lines. Check its quotes"
                if labels[row]
                else "no label"
            )
            raise InputError(f"{table.place(row)}: the event in {names[row]} has {problem}.")
        if offset < onset:
            raise InputError(
                f"{table.place(row)}: the event in {names[row]} ends at {offsets[row]}, before it starts at "
                f"{onsets[row]}."
            )
        marks[row] = Mark(onset, offset, labels[row], table.place(row))
    return marks


def listed_clips(
    table: Table, group_column: str | None = None
) -> tuple[dict[str, Listed], list[str]]:
    """The clips by name, and each row's name."""
    names = [clip_name(name) for name in table.texts("filename")]
    groups = table.texts(group_column) if group_column else [""] * len(names)
    clips: dict[str, Listed] = {}
    for row, (name, group) in enumerate(zip(names, groups, strict=True)):
        if not name or "\n" in name:
            raise InputError(
                f"{table.place(row)}: the row has no filename, or one that runs over several lines."
            )
        clip = clips.get(name) or clips.setdefault(name, Listed(table.place(row)))
        if group and clip.group and group != clip.group:
            raise InputError(
                f"{table.place(row)}: {name} has {group_column} '{group}' here and '{clip.group}' above."
            )
        clip.group = clip.group or group
    return clips, names


def read_events(
    table: Table, group_column: str | None = None, label_column: str = EVENT_COLUMNS[3]
) -> dict[str, Listed]:
    clips, names = listed_clips(table, group_column)
    return add_events(clips, table, names, (*EVENT_COLUMNS[1:3], label_column))


def add_events(
    clips: dict[str, Listed],
    table: Table,
    names: Sequence[str],
    columns: Sequence[str],
    annotator: str = NOBODY,
) -> dict[str, Listed]:
    """`annotator` is that of the rows that name none."""
    for row, (name, named, mark) in enumerate(
        zip(names, table.texts("annotator"), _marks_of(table, names, columns), strict=True)
    ):
        heard = clips[name].marks
        heard.setdefault(named or annotator, []).extend([mark] if mark else [])
        if NOBODY in heard and len(heard) > 1:
            raise InputError(
                f"{table.place(row)}: {name} has rows with an annotator and rows without one."
            )
    return clips


def read_tags(
    table: Table, group_column: str | None = None, label_column: str = "event_labels"
) -> dict[str, Listed]:
    clips, names = listed_clips(table, group_column)
    for name, tags in zip(names, table.texts(label_column), strict=True):
        clips[name].tags += filter(None, map(tidy, tags.split(",")))
    return clips
