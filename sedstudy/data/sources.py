"""Reads one source's labels, and finds the recordings that they name."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sedstudy.data.audio_files import AudioFolder, without_audio_suffix
from sedstudy.data.dataset import NOBODY, Finding
from sedstudy.data.dataset_file import Split
from sedstudy.data.event_labels import read_events
from sedstudy.data.labels import READING_NOTES, Labels, Reading, read_clip_rows, read_tags
from sedstudy.data.source import Source
from sedstudy.data.tables import read_table
from sedstudy.errors import InputError, count, some_of


@dataclass(frozen=True)
class Listing:
    """One source: its folder of recordings, and what its labels say."""

    source: Source
    audio: AudioFolder
    labels: Labels

    @property
    def file(self) -> str:
        """What messages about it name."""
        return str(self.source.labels or self.source.audio)

    @functools.cached_property
    def real_folder(self) -> str:
        """Its audio's folder. Two sources may reach one folder by different paths."""
        return os.path.realpath(self.source.audio)

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """Each listed name's file in the audio folder, where it has one."""
        return _locate(self.audio, self.labels)


def read_listing(source: Source, split: Split | None, keeps_confidence: bool = True) -> Listing:
    """Reads a source's labels.

    Raises:
        InputError: If they cannot be read, or do not suit the source's role.
    """
    audio = AudioFolder(source.audio)
    reading = replace(
        source.reading,
        group_column=split.group_column if split else None,
        keeps_confidence=keeps_confidence,
    )
    labels = _read_labels(source, audio, reading)
    if source.heard == "all":
        unnamed = sorted(audio.files.keys() - _locate(audio, labels).values())
        labels.add_unheard(unnamed, str(source.labels), with_events=source.has_events)
    listing = Listing(source, audio, labels)
    if not labels.clips:
        problem = "names no clip" if source.labels else "holds no audio files"
        raise InputError(f"{listing.file}: {problem}.")
    for name, clip in labels.clips.items():
        if source.role == "crowd" and NOBODY in clip.marks:
            raise InputError(
                f"{clip.place}: {name} has no annotator. Crowd labels need an 'annotator' "
                "column, or files named <recording>_<annotator>."
            )
        if source.role == "strong" and len(clip.marks) > 1:
            raise InputError(
                f"{clip.place}: {name} has {len(clip.marks)} annotators. "
                "List this source under 'crowd'."
            )
        if split and split.group_pattern and name in listing.files:
            clip.group = split.group_in(listing.files[name])
    return listing


def _read_labels(source: Source, audio: AudioFolder, reading: Reading) -> Labels:
    if source.labels is None:
        labels = Labels()
        for name in audio.files:
            labels.clip(name, str(source.audio))
        return labels
    if source.has_events:
        return read_events(source.labels, audio.has, reading)
    names = reading.columns.get("filename", "filename")
    if source.role == "unlabeled":
        return read_clip_rows(read_table(source.labels, [names]), names, reading.group_column)[0]
    if reading.label:
        labels, _ = read_clip_rows(read_table(source.labels, [names]), names, reading.group_column)
        for clip in labels.clips.values():
            clip.tags.append(reading.label)
        return labels
    tags = reading.columns.get("label", "event_labels")
    table = read_table(source.labels, [names, tags], tags)
    return read_tags(table, names, tags, reading.group_column)


def _locate(audio: AudioFolder, labels: Labels) -> dict[str, str]:
    found = {name: audio.candidates(name) for name in labels.clips}
    in_place = {
        name
        for name, files in found.items()
        if files and without_audio_suffix(files[0]) == without_audio_suffix(name)
    }
    names: dict[str, str] = {}
    for name, clip in labels.clips.items():
        # Where other names lie as written, a namesake in another folder is another recording.
        if not found[name] or (in_place and name not in in_place):
            continue
        if len(found[name]) > 1:
            choices = " or ".join(found[name][:3])
            raise InputError(f"{clip.place}: {name} could be {choices}. Give its full name.")
        other = names.setdefault(found[name][0], name)
        if other != name:
            raise InputError(f"{clip.place}: {name} and {other} are one file. Use one name for it.")
    return {name: file for file, name in names.items()}


def listing_findings(listings: Sequence[Listing], refuses_doubt: bool) -> list[Finding]:
    """Names what the labels leave unsaid, such as recordings that no source lists.

    Raises:
        InputError: With `refuses_doubt`, if such recordings may be a table's event-free ones.
    """
    named = {_real_path(listing, file) for listing in listings for file in listing.files.values()}
    findings = []
    reported: set[str] = set()
    for listing in listings:
        source = listing.source
        labels = listing.labels
        for kind, places in labels.notes.items():
            message = f"{count(len(places), 'row')} {READING_NOTES[kind]}"
            findings.append(Finding(kind, listing.file, message, places))
        if thin := labels.thinly_heard():
            message = f"{count(len(thin), 'clip')} heard by far fewer annotators than the others"
            findings.append(Finding("few_annotators", listing.file, message, thin))

        unused = [file for file in listing.audio.files if _real_path(listing, file) not in named]
        # Where most names are not found, the fault lies in the names, and that is said later.
        is_in_doubt = source.has_events and not (source.heard or labels.names_empty_clips)
        if unused and is_in_doubt and refuses_doubt and 2 * len(listing.files) > len(labels.clips):
            raise InputError(
                f"{listing.file} lists only events, and no source names "
                f"{count(len(unused), 'recording')} in {source.audio} ({some_of(unused, 3)}). "
                "If everyone in the table heard every recording there, add 'heard: all' to the "
                "source. If those recordings were never labelled, add 'heard: listed'."
            )
        unused = [file for file in unused if _real_path(listing, file) not in reported]
        reported.update(_real_path(listing, file) for file in unused)
        if unused:
            message = f"{count(len(unused), 'recording')} that no labels name not used"
            findings.append(Finding("unlisted", listing.file, message, unused))
    return findings


def _real_path(listing: Listing, file: str) -> str:
    return f"{listing.real_folder}/{file}"
