"""Joins one source's labels to its audio, and checks each against the other."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sedstudy.data.audio import AudioFolder, Unreadable
from sedstudy.data.dataset import Clip, Event, Finding
from sedstudy.data.dataset_file import Source
from sedstudy.data.label_folders import read_label_folder
from sedstudy.data.labels import (
    EVENT_COLUMNS,
    NOBODY,
    Listed,
    Mark,
    label_key,
    listed_clips,
    read_events,
    read_tags,
    without_audio_suffix,
)
from sedstudy.data.probing import Probe, probe_files
from sedstudy.data.tables import read_table
from sedstudy.errors import InputError, count, some_of
from sedstudy.metrics.events import SECOND
from sedstudy.progress import Progress

# Labels are commonly rounded to the millisecond.
LATE_END_TOLERANCE = SECOND // 1000

_REPAIRS = {
    "late_end": "kept, though ending after the clip does",
    "no_length": "of no length dropped",
    "duplicate": "dropped as duplicates",
    "overlap": "merged with an overlapping or touching one of the same class",
}


@dataclass(frozen=True)
class Listing:
    source: Source
    audio: AudioFolder
    clips: dict[str, Listed]

    @property
    def file(self) -> str:
        return str(self.source.labels or self.source.audio)


def read_listing(source: Source, group_column: str | None) -> Listing:
    audio = AudioFolder(source.audio)
    listing = Listing(source, audio, _listed(source, audio, group_column))
    if not listing.clips:
        raise InputError(
            f"{listing.file}: names no clip."
            if source.labels
            else f"{listing.file}: holds no audio files."
        )
    for name, clip in listing.clips.items():
        if source.role == "crowd" and NOBODY in clip.marks:
            raise InputError(
                f"{clip.place}: {name} has no annotator. Crowd labels need an 'annotator' column, "
                "or files named <recording>_<annotator>."
            )
        if source.role == "strong" and len(clip.marks) > 1:
            raise InputError(
                f"{clip.place}: {name} has {len(clip.marks)} annotators. List this source under 'crowd'."
            )
    return listing


def _listed(source: Source, audio: AudioFolder, group_column: str | None) -> dict[str, Listed]:
    if source.labels is None:
        return {name: Listed(str(source.audio)) for name in audio.files}
    if source.role == "unlabeled":
        return listed_clips(read_table(source.labels, ["filename"]), group_column)[0]
    if source.role == "weak":
        column = source.label_column or "event_labels"
        return read_tags(
            read_table(source.labels, ["filename", column], column), group_column, column
        )
    if source.labels.is_dir():
        return read_label_folder(
            source.labels, lambda name: bool(audio.candidates(name)), source.label_column
        )
    column = source.label_column or EVENT_COLUMNS[3]
    return read_events(
        read_table(source.labels, (*EVENT_COLUMNS[:3], column)), group_column, column
    )


def load_clips(
    listing: Listing, class_of: Mapping[str, int], progress: Progress
) -> tuple[list[tuple[Clip, Probe]], list[Finding]]:
    """`class_of` is by `label_key`. Labels that it lacks are left out."""
    files = _locate(listing)
    probes = probe_files(
        listing.source.audio, [listing.audio.files[file] for file in files.values()], progress
    )
    clips, left_out = [], []
    repairs: dict[str, list[str]] = defaultdict(list)
    for name, listed in sorted(listing.clips.items()):
        path = listing.audio.files[files[name]] if name in files else None
        probe = probes[path] if path else Unreadable(Path(name), "missing")
        if path is None or isinstance(probe, Unreadable):
            left_out.append(f"{name} ({getattr(probe, 'reason', '')})")
            continue
        annotations = {
            who: _clean(
                listed.marks[who],
                f"{name} ({who})" if who else name,
                probe.duration,
                class_of,
                repairs,
            )
            for who in sorted(listed.marks)
        }
        tags = {class_of[key] for key in map(label_key, listed.tags) if key in class_of}
        tags |= {event.label for events in annotations.values() for event in events}
        arrays = listing.source.embeddings
        embedding = arrays / f"{without_audio_suffix(files[name])}.npy" if arrays else None
        clip = Clip(
            files[name],
            path,
            probe.digest,
            probe.duration,
            probe.sample_rate,
            annotations,
            frozenset(tags),
            listed.group,
            embedding,
        )
        clips.append((clip, probe))
    if len(left_out) > len(clips):
        raise InputError(
            f"{listing.file}: {len(left_out):,} of its {count(len(listing.clips), 'clip')} cannot be read from "
            f"{listing.source.audio}: {some_of(left_out)}. Check the 'audio' folder and the names."
        )
    findings = [
        Finding(kind, listing.file, f"{count(len(places), 'event')} {_REPAIRS[kind]}", places)
        for kind, places in repairs.items()
    ]
    if left_out:
        findings.insert(
            0,
            Finding(
                "unreadable", listing.file, f"{count(len(left_out), 'clip')} left out", left_out
            ),
        )
    if (
        listing.source.labels
        and listing.source.labels.is_dir()
        and (unlisted := sorted(listing.audio.files.keys() - files.values()))
    ):
        findings.append(
            Finding(
                "unlisted",
                listing.file,
                f"{count(len(unlisted), 'recording')} without a label file not used",
                unlisted,
            )
        )
    return clips, findings


def _locate(listing: Listing) -> dict[str, str]:
    """Each listed name's file in the audio folder, where it has one."""
    names: dict[str, str] = {}
    found = {name: listing.audio.candidates(name) for name in listing.clips}
    in_place = {
        name
        for name, files in found.items()
        if files and without_audio_suffix(files[0]) == without_audio_suffix(name)
    }
    for name, listed in listing.clips.items():
        # Where the other names lie as written, a file of this name in another folder is another recording.
        candidates = found[name] if name in in_place or not in_place else []
        if len(candidates) > 1:
            raise InputError(
                f"{listed.place}: {name} could be {' or '.join(candidates[:3])}. Give its full name."
            )
        if candidates and names.setdefault(candidates[0], name) != name:
            raise InputError(
                f"{listed.place}: {name} and {names[candidates[0]]} are one file. Use one name for it."
            )
    return {name: file for file, name in names.items()}


def check_start(mark: Mark, clip: str, duration: int) -> None:
    if mark.onset > duration:
        raise InputError(
            f"{mark.place}: the event starts at {mark.onset / SECOND:g} s, but {clip} lasts {duration / SECOND:g} s. "
            "Times must be seconds, not milliseconds or samples."
        )


def _clean(
    marks: list[Mark],
    clip: str,
    duration: int,
    class_of: Mapping[str, int],
    repairs: dict[str, list[str]],
) -> list[Event]:
    selected = [
        (class_of[key], mark) for mark in marks if (key := label_key(mark.label)) in class_of
    ]
    for _, mark in selected:
        check_start(mark, clip, duration)
    events: list[Event] = []
    previous = None
    for label, mark in sorted(selected, key=lambda pair: (pair[0], pair[1].onset, pair[1].offset)):
        event = Event(mark.onset, mark.offset, label)
        where = f"{clip} {mark.place.rpartition(', ')[2]}"
        if event.onset == event.offset or event == previous:
            repairs["no_length" if event.onset == event.offset else "duplicate"].append(where)
            continue
        previous = event
        if event.offset > duration + LATE_END_TOLERANCE:
            repairs["late_end"].append(where)
        if events and events[-1].label == label and event.onset <= events[-1].offset:
            repairs["overlap"].append(where)
            events[-1] = events[-1]._replace(offset=max(events[-1].offset, event.offset))
        else:
            events.append(event)
    return sorted(events)
