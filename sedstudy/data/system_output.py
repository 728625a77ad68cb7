"""Reads a system's detections or frame scores, and lines them up with the truth."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sedstudy.data.audio_files import files_under, without_audio_suffix
from sedstudy.data.event_labels import recording_of
from sedstudy.data.label_formats import LABEL_SUFFIXES
from sedstudy.data.labels import Listed, Reading, clip_name, label_key, nanoseconds
from sedstudy.data.reference import Reference, by_stem, is_path, table_of
from sedstudy.data.tables import Table, column_key, read_plain_numbers, read_table, tidy
from sedstudy.errors import InputError, count, some_of, suggestion
from sedstudy.metrics.events import SECOND, Events, Floats, Ints, Truth, events_from_rows
from sedstudy.metrics.frames import Frames, FrameScores

TABLE_SUFFIXES = (".tsv", ".csv", ".txt")
EDGE_TOLERANCE = SECOND // 10_000
"""A frame may start this far from where the last one ended, as rounding leaves it."""
_TIMES = ("onset", "offset")
# pandas writes its index as a column without a name, and reads that back as "Unnamed: 0".
_NO_CLASS = (*_TIMES, "filename", "", "unnamed:0")


def tables_in(folder: Path) -> dict[str, Path]:
    """Finds the tables in a folder.

    Raises:
        InputError: If there is none.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    files = files_under(folder, TABLE_SUFFIXES)
    if not files:
        raise InputError(f"{folder}: holds no tables ({', '.join(TABLE_SUFFIXES)}).")
    return files


def holds_a_file_per_recording(reference: Reference, folder: Path) -> bool:
    """Whether a folder's files are named after recordings, and are no operating points."""
    stems = [recording_of(name) for name in files_under(folder, LABEL_SUFFIXES)]
    return any(reference.has(stem) or reference.has(stem.rpartition(".")[0]) for stem in stems)


def holds_scores(path: Any) -> bool:
    """Whether a path is a folder of score files, in which every class is a column of numbers."""
    files = files_under(Path(path), TABLE_SUFFIXES) if Path(path).is_dir() else {}
    if not files:
        return False
    try:
        table = read_table(next(iter(files.values())), _TIMES)
        table.numbers(_class_columns(table))
    except InputError:
        return False
    return bool(table.rows and _class_columns(table))


def _class_columns(table: Table) -> list[int]:
    return [at for at, name in enumerate(table.header) if column_key(name) not in _NO_CLASS]


def read_detections(
    reference: Reference, sources: Sequence[Any], reading: Reading
) -> tuple[Truth, list[Events]]:
    """Reads one set of events from each source. Every row counts, whatever its confidence.

    Raises:
        InputError: If a source cannot be read, or names an unknown clip.
    """
    reading = replace(reading, keeps_confidence=False)
    sets = [reference.read_events(source, "detections", reading).clips for source in sources]
    for clips in sets:
        for name, clip in clips.items():
            reference.check_known(name, clip.place)
    sets = list(map(by_stem, sets))
    stems = reference.stems
    named = set().union(*sets)
    if silent := [reference.names[stem] for stem in stems if stem not in named]:
        reference.note(silent, "with no row in the detections scored as if nothing was detected")
    labels = [label for clips in sets for clip in clips.values() for label in clip.labels]
    truth, scored = reference.truth(stems, labels)
    class_of = {label_key(name): label for label, name in enumerate(truth.classes)}

    def rows(clips: Mapping[str, Listed]) -> Iterator[tuple[int, int, int, int]]:
        for position, index in enumerate(scored):
            if clip := clips.get(stems[index]):
                for mark in clip.all_marks:
                    yield position, mark.onset, mark.offset, class_of[label_key(mark.label)]

    return truth, [events_from_rows(rows(clips), len(truth.classes)) for clips in sets]


@dataclass(frozen=True)
class _ClipScores:
    place: str
    classes: list[str]
    edges: Ints
    values: Floats
    """(frame, class)"""


def read_scores(
    reference: Reference,
    source: Any,
    classes: Sequence[str] | None = None,
    frame_seconds: float | None = None,
) -> tuple[Truth, FrameScores]:
    """Reads frame scores.

    Args:
        reference: What they are to be scored against.
        source: A folder of score files, or a mapping from each clip to a data frame or an array.
        classes: For arrays, the name of each column.
        frame_seconds: For arrays, the length of each row.

    Raises:
        InputError: If scores are missing, malformed or for an unknown clip.
    """
    found: dict[str, _ClipScores] = {}
    for name, entry in _entries(source):
        place = str(entry) if is_path(entry) else f"scores of {name}"
        reference.check_known(name, place)
        if is_path(entry) or hasattr(entry, "columns"):
            scores = _from_table(entry, place)
        else:
            scores = _from_array(entry, place, classes, frame_seconds)
        earlier = found.setdefault(without_audio_suffix(name), scores)
        if earlier is not scores:
            raise InputError(f"{place}: {name} also has scores in {earlier.place}. Keep one.")
    if missing := [reference.names[stem] for stem in reference.listed if stem not in found]:
        raise InputError(
            f"{source if is_path(source) else 'scores'}: no scores for "
            f"{count(len(missing), 'clip')} of the truth: {some_of(missing)}."
        )
    if unused := [reference.names[stem] for stem in reference.stems if stem not in found]:
        reference.note(unused, "with a duration but neither truth nor scores left out")

    stems = [stem for stem in reference.stems if stem in found]
    truth, scored = reference.truth(stems, found[stems[0]].classes if stems else [])
    clips = [found[stems[index]] for index in scored]
    frames = Frames.from_edges([clip.edges for clip in clips])
    values = np.empty((len(truth.classes), frames.starts[-1]))
    for start, clip in zip(frames.starts, clips, strict=False):
        columns = _columns_of(clip, truth.classes, clips[0].place)
        values[:, start : start + len(clip.values)] = clip.values[:, columns].T
    return truth, FrameScores(frames, values)


def read_score_file(path: Path, classes: Sequence[str]) -> tuple[Ints, Floats]:
    """Reads one clip's frame edges and its (frame, class) scores, with the classes in this order.

    Raises:
        InputError: If the file is missing or malformed, or has other classes.
    """
    scores = _from_table(path, str(path))
    return scores.edges, scores.values[:, _columns_of(scores, classes, "the dataset")]


def _entries(source: Any) -> list[tuple[str, Any]]:
    if not is_path(source):
        return [(clip_name(tidy(str(name))), entry) for name, entry in source.items()]
    files = tables_in(Path(source).expanduser())
    return [(name.rpartition(".")[0], path) for name, path in files.items()]


def _columns_of(scores: _ClipScores, classes: Sequence[str], first_place: str) -> list[int]:
    columns = {label_key(name): column for column, name in enumerate(scores.classes)}
    if len(columns) < len(scores.classes):
        raise InputError(f"{scores.place}: two columns name one class.")
    for name in classes:
        if label_key(name) not in columns:
            advice = suggestion(name, scores.classes)
            raise InputError(f"{scores.place}: no column for the class '{name}'. {advice}")
    if len(columns) > len(classes):
        raise InputError(
            f"{scores.place}: it has classes that {first_place} lacks. "
            "Give every clip the same columns."
        )
    return [columns[label_key(name)] for name in classes]


def _from_table(entry: Any, place: str) -> _ClipScores:
    plain = read_plain_numbers(Path(entry).expanduser(), _TIMES) if is_path(entry) else None
    table = plain[0] if plain else table_of(entry, place, _TIMES)
    columns = _class_columns(table)
    times = [table.index("onset") or 0, table.index("offset") or 0]
    if plain:
        numbers = plain[1][:, times + columns]
    else:
        numbers = np.hstack([table.numbers(times), table.numbers(columns)])
    if not len(numbers):
        raise InputError(f"{table.name}: it has no frames.")

    def place_of(row: int) -> str:
        # The quick reading keeps no line numbers.
        return (read_table(Path(entry).expanduser(), _TIMES) if plain else table).place(row)

    onsets, offsets = nanoseconds(numbers[:, :2], place_of).T
    _check_frames(onsets, offsets, place_of)
    classes = [table.header[at] for at in columns]
    return _ClipScores(table.name, classes, np.append(onsets, offsets[-1]), numbers[:, 2:])


def _check_frames(onsets: Ints, offsets: Ints, place_of: Callable[[int], str]) -> None:
    for row in np.flatnonzero(offsets <= onsets)[:1]:
        raise InputError(f"{place_of(row)}: the frame runs backwards or has no length.")
    gaps = onsets[1:] - offsets[:-1]
    for row in np.flatnonzero((np.abs(gaps) > EDGE_TOLERANCE) | (onsets[1:] <= onsets[:-1]))[:1]:
        problem = "overlaps the one before it, or is out of order"
        if gaps[row] > 0:
            problem = "leaves a gap after the one before it"
        raise InputError(
            f"{place_of(row + 1)}: the frame {problem}. "
            "Each frame must start where the last one ended."
        )


def _from_array(
    array: Any, place: str, classes: Sequence[str] | None, frame_seconds: float | None
) -> _ClipScores:
    if classes is None or frame_seconds is None or not frame_seconds > 0:
        raise InputError("Scores given as arrays need 'classes' and a positive 'frame_seconds'.")
    values = np.asarray(array, dtype=np.float64)
    if values.ndim != 2 or values.shape[1] != len(classes) or not len(values):
        raise InputError(
            f"{place}: shaped {values.shape}, but it should be (frames, {len(classes)})."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{place}: they hold values that are not finite.")
    edges = np.rint(np.arange(len(values) + 1) * frame_seconds * SECOND).astype(np.int64)
    return _ClipScores(place, [tidy(str(name)) for name in classes], edges, values)
