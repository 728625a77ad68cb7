"""What labels say about each clip, before any audio is read."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sedstudy.data.dataset import MIN_CONFIDENCE, NOBODY
from sedstudy.data.limits import MAX_CLASSES, MAX_SECONDS
from sedstudy.data.tables import Table, tidy
from sedstudy.errors import InputError
from sedstudy.metrics.events import SECOND, Floats, Ints

EVENT_COLUMNS = ("filename", "onset", "offset", "event_label")
UNKNOWN = "UNK"
"""As a label, it marks a stretch in which every class is unknown."""

READING_NOTES = {
    "unlabelled": "without a label left out",
    "unsure": f"with a confidence under {MIN_CONFIDENCE} not counted as true events",
    "other_file": "that name another recording, given to the one that their file is named after",
}
"""What can be said about some rows, by kind. Each follows the words "3 rows"."""


class Mark(NamedTuple):
    """One labelled stretch, as it was written. Times are nanoseconds."""

    onset: int
    offset: int
    label: str
    place: str
    confidence: float = 1.0
    low_hz: float = 0.0

    @property
    def is_event(self) -> bool:
        """Whether it is sure enough to be scored against."""
        return self.confidence >= MIN_CONFIDENCE


@dataclass
class Listed:
    """One clip, as its labels describe it."""

    place: str
    marks: dict[str, list[Mark]] = field(default_factory=dict)
    """By annotator. One who heard nothing has an empty list, and one who did not listen none."""
    tags: list[str] = field(default_factory=list)
    group: str = ""
    unknown: list[Mark] = field(default_factory=list)

    @property
    def all_marks(self) -> list[Mark]:
        """Every annotator's marks."""
        return [mark for marks in self.marks.values() for mark in marks]

    @property
    def labels(self) -> list[str]:
        """Its tags and the label of each mark."""
        return [*self.tags, *(mark.label for mark in self.all_marks)]


@dataclass
class Labels:
    """All that one table or folder of labels says."""

    clips: dict[str, Listed] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The places of the rows that each of `READING_NOTES` is about."""
    names_empty_clips: bool = False
    """Whether anything in it says that a clip was heard and has no event."""

    @property
    def annotators(self) -> list[str]:
        """Everyone who heard any clip."""
        return sorted({who for clip in self.clips.values() for who in clip.marks})

    def clip(self, name: str, place: str, group: str = "") -> Listed:
        """Finds or adds the clip that a row names.

        Raises:
            InputError: If the name is unusable, or the clip is given two groups.
        """
        if not name or "\n" in name:
            raise InputError(
                f"{place}: the row has no filename, or one that runs over several lines."
            )
        if name not in self.clips:
            self.clips[name] = Listed(place)
        clip = self.clips[name]
        if group and clip.group and group != clip.group:
            raise InputError(
                f"{place}: {name} is in the group '{group}' here and '{clip.group}' above."
            )
        clip.group = clip.group or group
        return clip

    def add_unheard(self, names: Iterable[str], place: str, with_events: bool = True) -> None:
        """Takes it that everyone heard every clip, and also those that are named here."""
        annotators = (self.annotators or [NOBODY]) if with_events else []
        for name in names:
            self.clip(name, place)
        for clip in self.clips.values():
            for who in annotators:
                clip.marks.setdefault(who, [])

    def thinly_heard(self) -> list[str]:
        """Names the clips that under half as many annotators heard as most others."""
        counts = {name: len(clip.marks) for name, clip in self.clips.items()}
        usual = float(np.median(list(counts.values()))) if counts else 0
        return [
            f"{name} ({heard} of {usual:g})" for name, heard in counts.items() if heard < usual / 2
        ]


@dataclass(frozen=True)
class Reading:
    """What the user has said about how some labels are to be read."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """A column's name or number for any of `filename`, `onset`, `label` and so on."""
    label: str | None = None
    """The class of every row."""
    group_column: str | None = None
    keeps_confidence: bool = True
    advice: str = "'columns: {{{key}: {value}}}' in its source"
    label_advice: str = "'label: NAME' in its source"

    def how_to_name(self, key: str, value: str = "NAME") -> str:
        """Says how this command is told which column is which."""
        return self.advice.format(key=key, value=value)


def clip_name(text: str) -> str:
    """Writes a clip's path as the names of its folder's files are written."""
    return text.replace("\\", "/").removeprefix("./")


@functools.lru_cache(4 * MAX_CLASSES)
def label_key(label: str) -> str:
    """Makes labels equal that differ only in case or in spaces around them."""
    return tidy(label).casefold()


def spellings(labels: Iterable[str], origin: str) -> dict[str, list[str]]:
    """Lists each class's spellings by `label_key`, the most used first.

    Raises:
        InputError: If there are more classes than the limit.
    """
    found: dict[str, list[str]] = {}
    for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
        found.setdefault(label_key(label), []).append(label)
    if len(found) > MAX_CLASSES:
        raise InputError(
            f"{origin}: {len(found):,} classes, more than the limit of {MAX_CLASSES:,}."
        )
    return found


def times(table: Table, columns: Sequence[str | int]) -> Ints:
    """Reads columns of seconds as a (row, column) array of nanoseconds.

    Raises:
        InputError: If a cell is no time.
    """
    return nanoseconds(table.numbers(columns), table.place)


def nanoseconds(seconds: Floats, place_of: Callable[[int], str]) -> Ints:
    """Converts a (row, column) array of seconds. `place_of` names a row for a message.

    Raises:
        InputError: If a time is negative or past the limit.
    """
    outside = np.argwhere((seconds < -0.5 / SECOND) | (seconds > MAX_SECONDS))
    if len(outside):
        row, column = outside[0]
        raise InputError(
            f"{place_of(row)}: the time {seconds[row, column]:g} is not from 0 to "
            f"{MAX_SECONDS:,}. Times are seconds."
        )
    return np.rint(seconds * SECOND).astype(np.int64)


def read_clip_rows(
    table: Table, name_column: str = "filename", group_column: str | None = None
) -> tuple[Labels, list[str]]:
    """Reads the clips that a table names, and gives each row's name too."""
    labels = Labels()
    names = [clip_name(name) for name in table.texts(name_column)]
    for row, (name, group) in enumerate(zip(names, table.texts(group_column), strict=True)):
        labels.clip(name, table.place(row), group)
    return labels, names


def read_tags(
    table: Table,
    name_column: str = "filename",
    label_column: str = "event_labels",
    group_column: str | None = None,
) -> Labels:
    """Reads weak labels: a row per clip, with its classes separated by commas."""
    labels, names = read_clip_rows(table, name_column, group_column)
    for name, tags in zip(names, table.texts(label_column), strict=True):
        labels.clips[name].tags += filter(None, map(tidy, tags.split(",")))
    return labels
