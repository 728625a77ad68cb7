"""Joins one source's labels to its audio, and checks each against the other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sedstudy.data.audio import AUDIO_FAULTS, Unreadable
from sedstudy.data.audio_files import without_audio_suffix
from sedstudy.data.dataset import Clip, Event, Finding, SoftEvent
from sedstudy.data.labels import UNKNOWN, Listed, Mark, label_key
from sedstudy.data.probing import Probe, probe_files
from sedstudy.data.sources import Listing
from sedstudy.errors import InputError, count, some_of
from sedstudy.metrics.events import SECOND
from sedstudy.progress import Progress

LATE_END_TOLERANCE = SECOND // 1000
"""Labels are commonly rounded to the millisecond."""

_REPAIRS = {
    "late_end": "kept, though ending after the clip does",
    "no_length": "of no length dropped",
    "duplicate": "dropped as duplicates",
    "overlap": "merged with an overlapping or touching one of the same class",
}


class LoadedSource(NamedTuple):
    """A source's usable clips, and what there is to say about it."""

    clips: list[Clip]
    probes: list[Probe]
    findings: list[Finding]
    left_out: int


def load_clips(listing: Listing, class_of: Mapping[str, int], progress: Progress) -> LoadedSource:
    """Reads a source's audio, and makes a clip of each recording that can be used.

    Args:
        listing: The source.
        class_of: Each class's index by `label_key`. Labels that it lacks are left out.
        progress: Is told how far the reading has got.

    Raises:
        InputError: If most of the audio is missing, or an event starts after its clip's end.
    """
    paths = {name: listing.audio.files[file] for name, file in listing.files.items()}
    probed = probe_files(listing.source.audio, list(paths.values()), progress)
    clips = []
    probes = []
    left_out = []
    repairs: dict[str, list[str]] = defaultdict(list)
    faults: dict[str, list[str]] = defaultdict(list)
    for name, listed in sorted(listing.labels.clips.items()):
        probe = probed[paths[name]] if name in paths else None
        if probe is None:
            left_out.append(f"{name} (missing)")
        elif isinstance(probe, Unreadable):
            left_out.append(f"{name} ({probe.reason})")
        elif _labels_lie_past_the_cut(listed, probe):
            left_out.append(f"{name} (shorter than its header says, with labels past the cut)")
        else:
            clips.append(_make_clip(listing, name, probe, class_of, repairs))
            probes.append(probe)
            for kind in probe.facts.faults:
                faults[kind].append(name)
    if len(left_out) > len(clips):
        raise InputError(
            f"{listing.file}: {len(left_out):,} of its {count(len(listing.labels.clips), 'clip')} "
            f"cannot be read from {listing.source.audio}: {some_of(left_out)}. "
            "Check the 'audio' folder and the names."
        )

    findings = []
    if left_out:
        message = f"{count(len(left_out), 'clip')} left out"
        findings.append(Finding("unreadable", listing.file, message, left_out))
    for kind, names in faults.items():
        message = f"{count(len(names), 'clip')} {AUDIO_FAULTS[kind]}"
        findings.append(Finding(kind, str(listing.source.audio), message, names))
    for kind, places in repairs.items():
        message = f"{count(len(places), 'event')} {_REPAIRS[kind]}"
        findings.append(Finding(kind, listing.file, message, places))
    return LoadedSource(clips, probes, findings, len(left_out))


def _labels_lie_past_the_cut(listed: Listed, probe: Probe) -> bool:
    end = probe.facts.duration + LATE_END_TOLERANCE
    return probe.facts.is_cut and any(mark.offset > end for mark in listed.all_marks)


def _make_clip(
    listing: Listing,
    name: str,
    probe: Probe,
    class_of: Mapping[str, int],
    repairs: dict[str, list[str]],
) -> Clip:
    listed = listing.labels.clips[name]
    file = listing.files[name]
    duration = probe.facts.duration
    annotations = {}
    soft = {}
    for who in sorted(listed.marks):
        marks = [mark for mark in listed.marks[who] if label_key(mark.label) in class_of]
        shown = f"{name} ({who})" if who else name
        for mark in marks:
            check_start(mark, shown, duration)
        sure = [mark for mark in marks if mark.is_event]
        annotations[who] = _clean(sure, shown, duration, class_of, repairs)
        if any(mark.confidence < 1 for mark in marks):
            soft[who] = sorted(
                SoftEvent(*event_of(mark, class_of), mark.confidence) for mark in marks
            )
    tags = {class_of[key] for key in map(label_key, listed.tags) if key in class_of}
    tags |= {event.label for events in annotations.values() for event in events}
    arrays = listing.source.embeddings
    return Clip(
        name=file,
        path=listing.audio.files[file],
        digest=probe.digest,
        duration=duration,
        sample_rate=probe.facts.sample_rate,
        annotations=annotations,
        tags=frozenset(tags),
        group=listed.group,
        embedding=arrays / f"{without_audio_suffix(file)}.npy" if arrays else None,
        is_silent=probe.facts.is_silent,
        soft=soft,
        unknown=unknown_stretches(listed.unknown, class_of),
    )


def event_of(mark: Mark, class_of: Mapping[str, int]) -> Event:
    """Gives a mark its class's index."""
    return Event(mark.onset, mark.offset, class_of[label_key(mark.label)])


def unknown_stretches(marks: Sequence[Mark], class_of: Mapping[str, int]) -> tuple[Event, ...]:
    """Lists where each class is unknown. A mark that names no class holds for all."""
    stretches = set()
    for mark in marks:
        if mark.label == UNKNOWN:
            stretches |= {Event(mark.onset, mark.offset, label) for label in class_of.values()}
        elif label_key(mark.label) in class_of:
            stretches.add(event_of(mark, class_of))
    return tuple(sorted(stretches))


def check_start(mark: Mark, clip: str, duration: int) -> None:
    """Checks that an event starts within its clip.

    Raises:
        InputError: If it does not, which most often means that the times are not seconds.
    """
    if mark.onset > duration:
        raise InputError(
            f"{mark.place}: the event starts at {mark.onset / SECOND:g} s, but {clip} lasts "
            f"{duration / SECOND:g} s. Times must be seconds, not milliseconds or samples."
        )


def _clean(
    marks: list[Mark],
    clip: str,
    duration: int,
    class_of: Mapping[str, int],
    repairs: dict[str, list[str]],
) -> list[Event]:
    """Drops empty and repeated events and merges overlapping ones, and notes each in `repairs`."""
    placed = [(event_of(mark, class_of), mark.place) for mark in marks]
    events: list[Event] = []
    previous = None
    for event, place in sorted(placed, key=lambda pair: (pair[0].label, pair[0])):
        where = f"{clip} {place.rpartition(', ')[2]}"
        if event.onset == event.offset:
            repairs["no_length"].append(where)
            continue
        if event == previous:
            repairs["duplicate"].append(where)
            continue
        previous = event
        if event.offset > duration + LATE_END_TOLERANCE:
            repairs["late_end"].append(where)
        if events and events[-1].label == event.label and event.onset <= events[-1].offset:
            repairs["overlap"].append(where)
            events[-1] = events[-1]._replace(offset=max(events[-1].offset, event.offset))
        else:
            events.append(event)
    return sorted(events)
