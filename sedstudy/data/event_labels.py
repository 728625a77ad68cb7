"""Reads labelled events from a table, a data frame, or a folder with a file per recording."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sedstudy.data.audio_files import files_under, without_audio_suffix
from sedstudy.data.columns import RAVEN_FILE_OFFSET, RAVEN_LOW, Columns, find_columns, time_columns
from sedstudy.data.dataset import NOBODY
from sedstudy.data.label_formats import LABEL_SUFFIXES, open_events
from sedstudy.data.labels import UNKNOWN, Labels, Listed, Mark, Reading, clip_name, times
from sedstudy.data.limits import MAX_ROWS
from sedstudy.data.tables import Table, number_in
from sedstudy.errors import InputError, some_of

# How R and pandas write the empty fields of a clip without events.
_EMPTY = {"", "na", "nan", "n/a", "none", "null"}
_TOOL_SUFFIX = re.compile(
    r"(\.Table\.\d+)?\.selections$|\.BirdNET\.(selection\.table|results)$", re.IGNORECASE
)
_NOT_LABELS = re.compile(r"(readme|licen[cs]e|eula)(?![a-z])", re.IGNORECASE)

HasAudio = Callable[[str], bool]
"""Tells whether a name is that of a recording."""


def read_events(path: Path, has_audio: HasAudio, reading: Reading) -> Labels:
    """Reads a table of events, or a folder of label files.

    Raises:
        InputError: If a file cannot be read, or could mean two things.
    """
    if path.is_dir():
        labels = _read_folder(path, has_audio, reading)
    else:
        labels = Labels()
        table, columns = open_events(path, reading)
        own = recording_of(path.name)
        if columns.filename or not table.rows:
            names = _named_recordings(table, columns, has_audio)
        elif has_audio(own):
            names = [own] * len(table.rows)
        else:
            raise _no_filename(table, reading)
        _add_events(labels, table, columns, names, reading)
    _refuse_if_none_is_named(labels, str(path), reading)
    return labels


def events_in_frame(frame: Any, name: str, reading: Reading) -> Labels:
    """Reads a pandas data frame of events, which messages call `name`."""
    table = Table.from_frame(frame, name, time_columns(reading))
    columns = find_columns(table, reading)
    if columns.filename is None:
        raise _no_filename(table, reading)
    labels = Labels()
    _add_events(labels, table, columns, _named_recordings(table, columns, bool), reading)
    return labels


def recording_of(file_name: str) -> str:
    """Takes the suffixes of a label file and of the tool that wrote it off the file's name."""
    return without_audio_suffix(_TOOL_SUFFIX.sub("", file_name.rpartition(".")[0]))


def _no_filename(table: Table, reading: Reading) -> InputError:
    return InputError(
        f"{table.name}: no column 'filename'. Name the one that holds the recordings, "
        f"with {reading.how_to_name('filename')}."
    )


def _refuse_if_none_is_named(labels: Labels, origin: str, reading: Reading) -> None:
    if labels.notes.get("unlabelled") and not any(clip.labels for clip in labels.clips.values()):
        raise InputError(
            f"{origin}: no event has a label. Give them all one, with {reading.label_advice}."
        )


def _named_recordings(table: Table, columns: Columns, has_audio: HasAudio) -> list[str]:
    names = list(map(clip_name, table.texts(columns.filename)))
    if columns.filename != "Begin Path":
        return names
    # Raven gives the path on the annotator's machine, of which only the end holds here.
    endings = {}
    for name in set(names):
        parts = name.split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)) if parts[start])
        endings[name] = next(filter(has_audio, tails), parts[-1])
    return [endings[name] for name in names]


def _read_folder(folder: Path, has_audio: HasAudio, reading: Reading) -> Labels:
    files = {
        name: path
        for name, path in files_under(folder, LABEL_SUFFIXES).items()
        if not _NOT_LABELS.match(path.name) or has_audio(recording_of(name))
    }
    if not files:
        raise InputError(f"{folder}: no label files ({', '.join(LABEL_SUFFIXES)}) in this folder.")
    labels = Labels(names_empty_clips=True)
    rows = 0
    for path, (own, annotator) in zip(files.values(), _owners(list(files), has_audio), strict=True):
        table, columns = open_events(path, reading)
        names = _recordings_in_file(labels, table, columns, own, has_audio)
        if not table.rows:
            labels.clip(own, str(path)).marks.setdefault(annotator, [])
        _add_events(labels, table, columns, names, reading, annotator)
        rows += len(table.rows)
        if rows > MAX_ROWS:
            raise InputError(f"{folder}: more than the limit of {MAX_ROWS:,} rows.")
    return labels


def _owners(files: Sequence[str], has_audio: HasAudio) -> list[tuple[str, str]]:
    """Gives each file's recording and annotator, in the way that finds the most recordings."""
    stems = [recording_of(name) for name in files]
    ways = [[(stem, NOBODY) for stem in stems]]
    # A suffix that all files share is a tool's. Suffixes that differ could be anything.
    shortened = stems
    while all("." in stem for stem in shortened):
        shortened, suffixes = zip(*(stem.rsplit(".", 1) for stem in shortened), strict=True)  # type: ignore[assignment]
        if len(set(suffixes)) > 1 or suffixes[0].isdigit():
            break
        ways.append([(without_audio_suffix(stem), NOBODY) for stem in shortened])
    ways.append([_recording_and_annotator(stem, has_audio) for stem in stems])
    return max(ways, key=lambda way: sum(has_audio(recording) for recording, _ in way))


def _recording_and_annotator(stem: str, has_audio: HasAudio) -> tuple[str, str]:
    """Either name may hold underscores, so the cut falls after the longest recording's name."""
    cuts = [(stem[:at], stem[at + 1 :]) for at in reversed(range(len(stem))) if stem[at] == "_"]
    found = (cut for cut in cuts if has_audio(cut[0]))
    return next(found, cuts[0] if cuts else (stem, NOBODY))


def _recordings_in_file(
    labels: Labels, table: Table, columns: Columns, own: str, has_audio: HasAudio
) -> list[str]:
    """A file's rows are of the recording that it is named after, unless they say otherwise."""
    named = _named_recordings(table, columns, has_audio)
    stems = [without_audio_suffix(name) for name in named]
    if not named or not all(named):
        return [own] * len(named)
    if len(set(stems)) == 1 and not _starts_elsewhere(table, columns):
        if not has_audio(own) and has_audio(stems[0]):
            return stems
        if Path(stems[0]).name != Path(own).name and has_audio(stems[0]):
            labels.notes["other_file"] += map(table.place, range(len(named)))
        return [own] * len(named)
    # A bare name is that of a recording beside the one that the file is named after.
    beside = {stem: (Path(own).parent / Path(stem).name).as_posix() for stem in set(stems)}
    return [beside[stem] if has_audio(beside[stem]) else stem for stem in stems]


def _starts_elsewhere(table: Table, columns: Columns) -> bool:
    """Whether Raven's times count from the start of another file than the one that they lie in."""
    if not table.texts_exist(RAVEN_FILE_OFFSET):
        return False
    both = table.numbers([columns.onset, RAVEN_FILE_OFFSET])
    return bool((np.abs(both[:, 0] - both[:, 1]) > 0.001).any())


def _add_events(
    labels: Labels,
    table: Table,
    columns: Columns,
    names: Sequence[str],
    reading: Reading,
    annotator: str = NOBODY,
) -> None:
    """Adds a table's rows to `labels`. `annotator` is that of the rows that name none."""
    if table.rows and not (columns.label or columns.classes or reading.label):
        raise InputError(
            f"{table.name}: no column 'event_label' among {some_of(table.header, 20)}. Name the "
            f"one with the labels, with {reading.how_to_name('label')}, or give all rows one "
            f"class, with {reading.label_advice}."
        )
    is_raven = columns.filename in ("Begin File", "Begin Path")
    if is_raven and len(set(names)) > 1 and not table.texts_exist(RAVEN_FILE_OFFSET):
        raise InputError(
            f"{table.name}: its times run on through several audio files. In Raven, add the "
            "measurement 'File Offset', or save one selection table per file."
        )
    marks = _marks_of(table, columns, names)
    groups = table.texts(reading.group_column)
    annotators = table.texts(columns.annotator)
    by_class = {name: table.texts(name) for name in columns.classes}
    for row, name in enumerate(names):
        place = table.place(row)
        clip = labels.clip(name, place, groups[row])
        heard = clip.marks.setdefault(annotators[row] or annotator, [])
        if NOBODY in clip.marks and len(clip.marks) > 1:
            raise InputError(f"{place}: {name} has rows with an annotator and rows without one.")
        if row not in marks:
            labels.names_empty_clips = True
        elif by_class:
            answers = {label: cells[row] for label, cells in by_class.items()}
            _add_few_shot(clip, heard, marks[row], answers)
        else:
            mark = marks[row]._replace(label=reading.label) if reading.label else marks[row]
            _add_mark(labels, clip, heard, mark, columns, name)


def _add_few_shot(clip: Listed, heard: list[Mark], mark: Mark, answers: dict[str, str]) -> None:
    for label, answer in answers.items():
        if answer == "POS":
            heard.append(mark._replace(label=label))
        elif answer == UNKNOWN:
            clip.unknown.append(mark._replace(label=label))


def _add_mark(
    labels: Labels, clip: Listed, heard: list[Mark], mark: Mark, columns: Columns, name: str
) -> None:
    if "\n" in mark.label:
        raise InputError(
            f"{mark.place}: the event in {name} has a label that runs over several lines. "
            "Check its quotes."
        )
    if not mark.label and not columns.may_lack_labels:
        raise InputError(f"{mark.place}: the event in {name} has no label.")
    if not mark.label:
        labels.notes["unlabelled"].append(mark.place)
    elif mark.label == UNKNOWN:
        clip.unknown.append(mark)
    else:
        heard.append(mark)
        if not mark.is_event:
            labels.notes["unsure"].append(mark.place)


def _marks_of(table: Table, columns: Columns, names: Sequence[str]) -> dict[int, Mark]:
    """Gives the mark of each row that has one. The other rows only name their clip."""
    ending = columns.duration or columns.offset
    assert ending is not None
    cells = zip(*map(table.texts, (columns.onset, ending, columns.label)), strict=True)
    rows = [row for row, own in enumerate(cells) if set(map(str.casefold, own)) - _EMPTY]
    events = table.only(rows)
    onsets, offsets = times(events, [columns.onset, ending]).T
    if columns.duration:
        offsets = onsets + offsets
    for index in np.flatnonzero(offsets < onsets)[:1]:
        raise InputError(
            f"{events.place(index)}: the event in {names[rows[index]]} ends at "
            f"{events.texts(ending)[index]}, before it starts at "
            f"{events.texts(columns.onset)[index]}."
        )
    if _starts_elsewhere(events, columns):
        in_own_file = times(events, [RAVEN_FILE_OFFSET])[:, 0]
        offsets = offsets - onsets + in_own_file
        onsets = in_own_file
    lows = np.nan_to_num([number_in(cell) if cell else 0 for cell in events.texts(RAVEN_LOW)])
    marks = map(
        Mark,
        onsets.tolist(),
        offsets.tolist(),
        events.texts(columns.label),
        map(events.place, range(len(rows))),
        _confidences(events, columns.confidence),
        lows.tolist(),
    )
    return dict(zip(rows, marks, strict=True))


def _confidences(events: Table, column: str | None) -> list[float]:
    """An empty cell is a sure event."""
    confidences = [number_in(cell) if cell else 1.0 for cell in events.texts(column)]
    for row, confidence in enumerate(confidences):
        if not 0 <= confidence <= 1:
            raise InputError(
                f"{events.place(row)}: the confidence is '{events.texts(column)[row]}', which is "
                "not from 0 to 1. Rename that column if every row is a true event."
            )
    return confidences
