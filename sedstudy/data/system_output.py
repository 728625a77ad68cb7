"""Reads what `evaluate` scores: the truth, the durations, and a system's scores or detections."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sedstudy.data.audio import duration_of, files_under
from sedstudy.data.dataset import Clip, Dataset, Event
from sedstudy.data.label_folders import read_label_folder
from sedstudy.data.labels import (
    EVENT_COLUMNS,
    Listed,
    clip_name,
    label_key,
    listed_clips,
    read_events,
    spellings,
    times,
    without_audio_suffix,
)
from sedstudy.data.sources import check_start
from sedstudy.data.tables import Table, column_key, read_table, tidy
from sedstudy.errors import InputError, count, some_of, suggestion
from sedstudy.metrics.events import SECOND, Events, Floats, Ints, Truth, events_from_rows, ticks
from sedstudy.metrics.frames import Frames, FrameScores

TABLE_SUFFIXES = (".tsv", ".csv", ".txt")
EDGE_TOLERANCE = SECOND // 10_000
"""A frame may start this far from where the last one ended, as rounding leaves it."""


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _table(source: Any, name: str, required: Sequence[str]) -> Table:
    return (
        read_table(Path(source).expanduser(), required)
        if is_path(source)
        else Table.from_frame(source, name, required)
    )


@dataclass(frozen=True)
class ClipScores:
    place: str
    classes: list[str]
    edges: Ints
    values: Floats
    """(frame, class)"""


class Reference:
    """The truth and the durations. Clips are known by their name without its audio suffix."""

    def __init__(self, truth: Any, durations: Any, annotators: str) -> None:
        self.annotators = annotators
        self.notes: list[str] = []
        self.names, self.durations = _read_durations(durations)
        if is_path(truth) and (folder := Path(truth).expanduser()).is_dir():
            listed = read_label_folder(folder, lambda name: name in self.durations)
        else:
            listed = read_events(_table(truth, "truth", EVENT_COLUMNS))
        self.origin = str(truth) if is_path(truth) else "truth"
        self.listed = _by_stem(listed)
        for name, clip in listed.items():
            if without_audio_suffix(name) not in self.durations:
                raise InputError(f"{clip.place}: {name} has no duration. Add it to --durations.")
            for mark in (mark for marks in clip.marks.values() for mark in marks):
                check_start(mark, name, self.durations[without_audio_suffix(name)])

    def check_known(self, name: str, place: str) -> None:
        if without_audio_suffix(name) not in self.durations:
            raise InputError(
                f"{place}: output for the unknown clip {name}. {suggestion(name, list(self.names.values())[:5000])}"
            )

    def truth(self, stems: Sequence[str], output_labels: Sequence[str]) -> tuple[Truth, list[int]]:
        """The truth of the clips `stems`, and for each of its clips the index in `stems`."""
        true = spellings(
            (label for clip in self.listed.values() for label in clip.labels), self.origin
        )
        names = {
            key: found[0]
            for key, found in sorted(
                (spellings([*output_labels, *true], self.origin) | true).items()
            )
        }
        index = {key: position for position, key in enumerate(names)}
        clips = []
        for stem in stems:
            heard = self.listed[stem].marks if stem in self.listed else {"": []}
            annotations = {
                who: [
                    Event(mark.onset, mark.offset, index[label_key(mark.label)])
                    for mark in heard[who]
                ]
                for who in sorted(heard)
            }
            clips.append(
                Clip(
                    self.names[stem],
                    Path(stem),
                    stem,
                    self.durations[stem],
                    0,
                    annotations,
                    frozenset(),
                )
            )
        dataset = Dataset(Path(self.origin), list(names.values()), {"test": clips})
        truth, sources = dataset.truth("test", self.annotators)
        if not truth.present:
            raise InputError(
                f"{self.origin}: the truth has no events, so there is nothing to score."
            )
        if dataset.has_annotators("test"):
            self.notes.append(
                "The truth has annotators. Scored against "
                f"{'each in turn' if self.annotators == 'each' else 'their majority'}."
            )
        if unlisted := [self.names[stem] for stem in stems if stem not in self.listed]:
            self.notes.append(
                f"{count(len(unlisted), 'clip')} with a duration and no row in the truth scored as event-free: "
                f"{some_of(unlisted)}."
            )
        if empty := sum(
            mark.onset == mark.offset
            for clip in self.listed.values()
            for marks in clip.marks.values()
            for mark in marks
        ):
            self.notes.append(f"{count(empty, 'true event')} of no length dropped.")
        return truth, sources


def _by_stem(clips: Mapping[str, Listed]) -> dict[str, Listed]:
    names: dict[str, str] = {}
    for name, clip in clips.items():
        if (other := names.setdefault(without_audio_suffix(name), name)) != name:
            raise InputError(
                f"{clip.place}: {name} and {other} differ only in their suffix. Use one name for each clip."
            )
    return {stem: clips[name] for stem, name in names.items()}


def _read_durations(source: Any) -> tuple[dict[str, str], dict[str, int]]:
    if is_path(source) and (folder := Path(source).expanduser()).is_dir():
        source = {name: duration_of(path) / SECOND for name, path in files_under(folder).items()}
        if not source:
            raise InputError(
                f"{folder}: holds no audio files. Give the recordings, or a table of their durations."
            )
    if isinstance(source, Mapping):
        rows = [[str(name), str(seconds)] for name, seconds in source.items()]
        table = Table(
            "durations", ["filename", "duration"], rows, list(range(len(rows))), line_word="entry"
        )
    else:
        table = _table(source, "durations", ["filename", "duration"])
    clips, names = listed_clips(table)
    _by_stem(clips)
    durations: dict[str, int] = {}
    for row, (name, duration) in enumerate(
        zip(names, times(table, ["duration"])[:, 0].tolist(), strict=True)
    ):
        if duration == 0 or durations.setdefault(without_audio_suffix(name), duration) != duration:
            raise InputError(
                f"{table.place(row)}: {name} has {'a second, different' if duration else 'no'} duration."
            )
    return {without_audio_suffix(name): name for name in names}, dict(sorted(durations.items()))


def read_detections(reference: Reference, sources: Sequence[Any]) -> tuple[Truth, list[Events]]:
    """One set of events for each of `sources`."""
    sets = [read_events(_table(source, "detections", EVENT_COLUMNS)) for source in sources]
    for clips in sets:
        for name, clip in clips.items():
            reference.check_known(name, clip.place)
    stems, named = (
        list(reference.durations),
        {without_audio_suffix(name) for clips in sets for name in clips},
    )
    if silent := [reference.names[stem] for stem in stems if stem not in named]:
        reference.notes.append(
            f"{count(len(silent), 'clip')} with no row in the detections scored as if nothing was detected: "
            f"{some_of(silent)}."
        )
    truth, scored = reference.truth(
        stems, [label for clips in sets for clip in clips.values() for label in clip.labels]
    )
    index = {label_key(name): label for label, name in enumerate(truth.classes)}

    def rows(clips: Mapping[str, Listed]) -> Iterator[tuple[int, int, int, int]]:
        for position, stem in enumerate(stems[source] for source in scored):
            for marks in clips[stem].marks.values() if stem in clips else ():
                yield from (
                    (position, mark.onset, mark.offset, index[label_key(mark.label)])
                    for mark in marks
                )

    return truth, [events_from_rows(rows(_by_stem(clips)), len(truth.classes)) for clips in sets]


def tables_in(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    if not (files := files_under(folder, TABLE_SUFFIXES)):
        raise InputError(f"{folder}: holds no tables ({', '.join(TABLE_SUFFIXES)}).")
    return files


def read_scores(
    reference: Reference, source: Any, classes: Sequence[str] | None, frame_seconds: float | None
) -> tuple[Truth, FrameScores]:
    """`source` is a folder of score files, or maps each clip to a data frame or to a (frame, class) array."""
    entries = (
        [
            (name.rpartition(".")[0], path)
            for name, path in tables_in(Path(source).expanduser()).items()
        ]
        if is_path(source)
        else source.items()
    )
    by_stem: dict[str, ClipScores] = {}
    for name, entry in entries:
        name = clip_name(tidy(str(name)))
        place = str(entry) if is_path(entry) else f"scores of {name}"
        reference.check_known(name, place)
        tabular = is_path(entry) or hasattr(entry, "columns")
        scores = (
            _from_table(_table(entry, place, ["onset", "offset"]))
            if tabular
            else _from_array(entry, place, classes, frame_seconds)
        )
        if (earlier := by_stem.setdefault(without_audio_suffix(name), scores)) is not scores:
            raise InputError(f"{place}: {name} also has scores in {earlier.place}. Keep one.")
    if missing := [reference.names[stem] for stem in reference.listed if stem not in by_stem]:
        raise InputError(
            f"{source if is_path(source) else 'scores'}: no scores for {count(len(missing), 'clip')} of the "
            f"truth: {some_of(missing)}."
        )
    if unused := [reference.names[stem] for stem in reference.durations if stem not in by_stem]:
        reference.notes.append(
            f"{count(len(unused), 'clip')} with a duration but neither truth nor scores left out: {some_of(unused)}."
        )
    stems = sorted(by_stem)
    first = by_stem[stems[0]] if stems else None
    truth, sources = reference.truth(stems, first.classes if first else [])
    columns = []
    for scores in (by_stem[stems[index]] for index in sources):
        index = {label_key(name): column for column, name in enumerate(scores.classes)}
        if len(index) < len(scores.classes):
            raise InputError(f"{scores.place}: two columns name one class.")
        if lacking := [name for name in truth.classes if label_key(name) not in index]:
            raise InputError(
                f"{scores.place}: no column for the class '{lacking[0]}'. {suggestion(lacking[0], scores.classes)}"
            )
        if len(index) > len(truth.classes):
            raise InputError(
                f"{scores.place}: it has classes that {first.place if first else ''} lacks. "
                "Give every clip the same columns."
            )
        columns.append(scores.values[:, [index[label_key(name)] for name in truth.classes]].T)
    return truth, FrameScores(
        Frames.from_edges([by_stem[stems[index]].edges for index in sources]),
        np.concatenate(columns, axis=1),
    )


def _from_table(table: Table) -> ClipScores:
    if not table.rows:
        raise InputError(f"{table.name}: it has no frames.")
    onsets, offsets = times(table, ["onset", "offset"]).T
    for row in np.flatnonzero(offsets <= onsets)[:1]:
        raise InputError(f"{table.place(row)}: the frame runs backwards or has no length.")
    steps = onsets[1:] - offsets[:-1]
    for row in np.flatnonzero((np.abs(steps) > EDGE_TOLERANCE) | (onsets[1:] <= onsets[:-1]))[:1]:
        problem = (
            "leaves a gap after the one before it"
            if steps[row] > 0
            else "overlaps the one before it, or is out of order"
        )
        raise InputError(
            f"{table.place(row + 1)}: the frame {problem}. Each frame must start where the last one ended."
        )
    # pandas writes its index as a column without a name, and reads that back as "Unnamed: 0".
    columns = [
        at
        for at, name in enumerate(table.header)
        if column_key(name) not in ("onset", "offset", "filename", "", "unnamed:0")
    ]
    return ClipScores(
        table.name,
        [table.header[at] for at in columns],
        np.append(onsets, offsets[-1]),
        table.numbers(columns),
    )


def _from_array(
    array: Any, place: str, classes: Sequence[str] | None, frame_seconds: float | None
) -> ClipScores:
    if classes is None or frame_seconds is None or not frame_seconds > 0:
        raise InputError("Scores given as arrays need 'classes' and a positive 'frame_seconds'.")
    values = np.asarray(array, dtype=np.float64)
    if values.ndim != 2 or values.shape[1] != len(classes) or not len(values):
        raise InputError(
            f"{place}: shaped {values.shape}, but it should be (frames, {len(classes)})."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{place}: they hold values that are not finite.")
    edges = np.rint(np.arange(len(values) + 1) * frame_seconds * ticks(1)).astype(np.int64)
    return ClipScores(place, [tidy(str(name)) for name in classes], edges, values)
