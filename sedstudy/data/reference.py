"""Reads what a system's output is scored against: the truth, and the clips' durations."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sedstudy.data.audio import AUDIO_FAULTS, facts_of
from sedstudy.data.audio_files import files_under, without_audio_suffix
from sedstudy.data.clips import check_start, event_of, unknown_stretches
from sedstudy.data.columns import USUAL_NAMES
from sedstudy.data.dataset import NOBODY, Clip, Dataset
from sedstudy.data.event_labels import events_in_frame, read_events
from sedstudy.data.labels import (
    READING_NOTES,
    Labels,
    Listed,
    Reading,
    read_clip_rows,
    spellings,
    times,
)
from sedstudy.data.tables import Required, Table, read_table
from sedstudy.errors import InputError, count, some_of, suggestion
from sedstudy.metrics.events import SECOND, Truth


def is_path(source: Any) -> bool:
    """Whether an argument names a file or folder, and is no data in memory."""
    return isinstance(source, str | os.PathLike)


def table_of(source: Any, name: str, required: Required) -> Table:
    """Reads a table from a path or a data frame, which messages call `name`."""
    if is_path(source):
        return read_table(Path(source).expanduser(), required)
    return Table.from_frame(source, name, required)


def reading_for(option: str, columns: Mapping[str, Any] | None, label: str | None) -> Reading:
    """Takes a command's word on how to read a table. `option` is the one that names its columns.

    Raises:
        InputError: If a key of `columns` is no kind of column.
    """
    named = {key: str(name) for key, name in (columns or {}).items()}
    for key in named.keys() - USUAL_NAMES.keys():
        raise InputError(f"{option}: unknown column '{key}'. {suggestion(key, USUAL_NAMES)}")
    return Reading(
        named, label, advice=f"{option} '{{key}}={{value}}'", label_advice="--label NAME"
    )


class Reference:
    """The truth and the durations. Clips are known by their name without its audio suffix."""

    def __init__(
        self,
        truth: Any,
        durations: Any,
        annotators: str = "majority",
        heard: str | None = None,
        reading: Reading | None = None,
    ) -> None:
        """Reads both, and checks them against each other.

        Args:
            truth: A table or folder of labels, or a data frame.
            durations: A table, a data frame, a mapping, or the folder of the recordings.
            annotators: `majority` or `each`.
            heard: `all` or `listed`: which of the clips with a duration the annotators heard.
            reading: How the truth is to be read.

        Raises:
            InputError: If either cannot be read, or they do not fit.
        """
        if annotators not in ("majority", "each"):
            raise InputError(f"--annotators is '{annotators}'. It should be 'majority' or 'each'.")
        if heard not in (None, "all", "listed"):
            raise InputError(f"--heard is '{heard}'. It should be 'all' or 'listed'.")
        self.annotators = annotators
        self.notes: list[str] = []
        self.origin = str(truth) if is_path(truth) else "truth"
        self.names, self.durations = self._read_durations(durations)
        labels = self.read_events(truth, "truth", reading or reading_for("--columns", None, None))
        for name, clip in labels.clips.items():
            if not self.has(name):
                raise InputError(f"{clip.place}: {name} has no duration. Add it to --durations.")
            for mark in clip.all_marks:
                check_start(mark, name, self.durations[without_audio_suffix(name)])
        self.stems = self._apply_heard(labels, heard)
        """The clips that may be scored, in order."""
        self.listed = by_stem(labels.clips)
        if thin := labels.thinly_heard():
            self.note(thin, "heard by far fewer annotators than the others")

    def has(self, name: str) -> bool:
        """Whether a clip has a duration."""
        return without_audio_suffix(name) in self.durations

    def recording_of(self, clip: str) -> str:
        """Takes off the annotator that follows a clip's name in a truth of each annotator."""
        return clip if self.has(clip) else clip.rpartition(" (")[0]

    def note(self, names: Sequence[str], what: str, noun: str = "clip") -> None:
        """Notes once what happened to some clips or rows."""
        text = f"{count(len(names), noun)} {what}: {some_of(names)}."
        if text not in self.notes:
            self.notes.append(text)

    def read_events(self, source: Any, name: str, reading: Reading) -> Labels:
        """Reads events of these clips from a path or a data frame, which messages call `name`."""
        if is_path(source):
            labels = read_events(Path(source).expanduser(), self.has, reading)
        else:
            labels = events_in_frame(source, name, reading)
        for kind, places in labels.notes.items():
            self.note(places, READING_NOTES[kind], "row")
        return labels

    def check_known(self, name: str, place: str) -> None:
        """Checks that a system's output is for a clip that has a duration.

        Raises:
            InputError: If it is not.
        """
        if not self.has(name):
            known = list(self.names.values())[:5000]
            raise InputError(
                f"{place}: output for the unknown clip {name}. {suggestion(name, known)}"
            )

    def _apply_heard(self, labels: Labels, heard: str | None) -> list[str]:
        listed = {without_audio_suffix(name) for name in labels.clips}
        unlisted = [name for stem, name in self.names.items() if stem not in listed]
        if heard == "all":
            labels.add_unheard(unlisted, self.origin)
        elif heard == "listed":
            if unlisted:
                self.note(unlisted, "that the truth does not name left out")
            return sorted(listed)
        elif unlisted and len(labels.annotators) > 1 and not labels.names_empty_clips:
            raise InputError(
                f"{self.origin} lists only events, and names none in "
                f"{count(len(unlisted), 'clip')} ({some_of(unlisted, 3)}). "
                "If every annotator heard every clip, add --heard all. "
                "If each heard only the clips that they have rows for, add --heard listed."
            )
        return list(self.durations)

    def truth(self, stems: Sequence[str], output_labels: Sequence[str]) -> tuple[Truth, list[int]]:
        """Builds the truth of some clips, with the classes that it or the output has.

        Returns:
            The truth, and for each of its clips the index in `stems`.

        Raises:
            InputError: If it has no event.
        """
        written = (label for clip in self.listed.values() for label in clip.labels)
        true = spellings(written, self.origin)
        every = spellings([*output_labels, *true], self.origin) | true
        class_of = {key: index for index, key in enumerate(sorted(every))}
        classes = [every[key][0] for key in class_of]
        clips = [self._clip(stem, class_of) for stem in stems]
        dataset = Dataset(Path(self.origin), classes, {"test": clips})
        truth, sources = dataset.truth("test", self.annotators)
        if not truth.present:
            raise InputError(
                f"{self.origin}: the truth has no events, so there is nothing to score."
            )

        notes = []
        if dataset.has_annotators("test"):
            against = "each in turn" if self.annotators == "each" else "their majority"
            notes.append(f"The truth has annotators. Scored against {against}.")
        marks = [mark for clip in self.listed.values() for mark in clip.all_marks]
        if empty := sum(mark.onset == mark.offset for mark in marks):
            notes.append(f"{count(empty, 'true event')} of no length dropped.")
        self.notes += [note for note in notes if note not in self.notes]
        if unlisted := [self.names[stem] for stem in stems if stem not in self.listed]:
            self.note(unlisted, "with a duration and no row in the truth scored as event-free")
        return truth, sources

    def _clip(self, stem: str, class_of: Mapping[str, int]) -> Clip:
        listed = self.listed.get(stem) or Listed(self.origin, {NOBODY: []})
        annotations = {
            who: [event_of(mark, class_of) for mark in listed.marks[who] if mark.is_event]
            for who in sorted(listed.marks)
        }
        clip = Clip(
            self.names[stem], Path(stem), stem, self.durations[stem], 0, annotations, frozenset()
        )
        return replace(
            clip, group=listed.group, unknown=unknown_stretches(listed.unknown, class_of)
        )

    def _read_durations(self, source: Any) -> tuple[dict[str, str], dict[str, int]]:
        """Gives each clip's name as it was written, and its duration, both by its stem."""
        if is_path(source) and Path(source).expanduser().is_dir():
            source = self._measure(Path(source).expanduser())
        if isinstance(source, Mapping):
            rows = [[str(name), str(seconds)] for name, seconds in source.items()]
            entries = list(range(len(rows)))
            table = Table("durations", ["filename", "duration"], rows, entries, line_word="entry")
        else:
            table = table_of(source, "durations", ["filename", "duration"])
        labels, names = read_clip_rows(table)
        by_stem(labels.clips)
        durations: dict[str, int] = {}
        for row, duration in enumerate(times(table, ["duration"])[:, 0].tolist()):
            if duration == 0:
                raise InputError(f"{table.place(row)}: {names[row]} has no duration.")
            if durations.setdefault(without_audio_suffix(names[row]), duration) != duration:
                raise InputError(
                    f"{table.place(row)}: {names[row]} has a second, different duration."
                )
        return {without_audio_suffix(name): name for name in names}, dict(sorted(durations.items()))

    def _measure(self, folder: Path) -> dict[str, float]:
        facts = {name: facts_of(path) for name, path in files_under(folder).items()}
        if not facts:
            raise InputError(
                f"{folder}: holds no audio files. "
                "Give the recordings, or a table of their durations."
            )
        if cut := [name for name in facts if facts[name].is_cut]:
            self.note(cut, AUDIO_FAULTS["cut_short"])
        return {name: own.duration / SECOND for name, own in facts.items()}


def by_stem(clips: Mapping[str, Listed]) -> dict[str, Listed]:
    """Takes the audio suffix off each clip's name.

    Raises:
        InputError: If two names differ in nothing else.
    """
    names: dict[str, str] = {}
    for name, clip in clips.items():
        other = names.setdefault(without_audio_suffix(name), name)
        if other != name:
            raise InputError(
                f"{clip.place}: {name} and {other} differ only in their suffix. "
                "Use one name for each clip."
            )
    return {stem: clips[name] for stem, name in names.items()}
