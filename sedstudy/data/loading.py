"""From a dataset file to a checked dataset, with a finding for all that was changed."""

import dataclasses
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sedstudy.data.clips import load_clips
from sedstudy.data.dataset import ROLES, TRAINING_ROLES, Clip, Dataset, Event, Finding
from sedstudy.data.dataset_file import DatasetFile, read_dataset_file
from sedstudy.data.desed import deal_chunks
from sedstudy.data.joining import join_listings
from sedstudy.data.labels import label_key, spellings
from sedstudy.data.limits import MAX_ANNOTATORS
from sedstudy.data.probing import Probe
from sedstudy.data.separating import separate_parts
from sedstudy.data.sources import Listing, listing_findings, read_listing
from sedstudy.errors import InputError, count, nearest, some_of
from sedstudy.progress import Progress


@dataclass(frozen=True)
class StoredChoice:
    """What a study has settled about its data."""

    split: Mapping[str, str]
    """It stands as long as the recordings are the same."""
    clips: Mapping[str, Sequence[tuple[str, str]]] | None = None
    """Each part's names and fingerprints, if those stand in place of every rule for choosing."""
    classes: Sequence[str] = ()


def load_dataset(
    path: Path,
    progress: Progress,
    stored: StoredChoice | None = None,
    layout: str = "desed",
    held_out: Collection[str] = (),
) -> Dataset:
    """Reads and checks a dataset.

    Args:
        path: A dataset file, a folder that holds one, or a DESED root.
        progress: Is told how far the reading of the audio has got.
        stored: From the study that the data is loaded for, if it has begun.
        layout: How a DESED root is read: `desed` or `dcase2024`.
        held_out: The marks of an earlier study's test recordings, which a `split` keeps.

    Raises:
        InputError: If the data cannot be used as it is.
    """
    stored = stored or StoredChoice({})
    by_rules = stored.clips is None
    file = read_dataset_file(path, layout)
    listings = [read_listing(source, file.split, by_rules) for source in file.sources]
    _check_annotator_count(file, listings)
    marks = [
        mark for one in listings for clip in one.labels.clips.values() for mark in clip.all_marks
    ]
    labels = [
        label for one in listings for clip in one.labels.clips.values() for label in clip.labels
    ]
    if not by_rules and file.classes is None:
        labels = [label for label in labels if label_key(label) in map(label_key, stored.classes)]
    classes, class_of, vocabulary_findings = _vocabulary(file, labels)
    dataset = Dataset(
        origin=file.origin,
        classes=classes,
        parts={role: [] for role in ROLES},
        findings=[*file.findings, *vocabulary_findings, *listing_findings(listings, by_rules)],
        split_request=file.split.request if file.split else None,
    )

    lows = defaultdict(list)
    for mark in marks:
        if mark.low_hz > 0 and label_key(mark.label) in class_of:
            lows[class_of[label_key(mark.label)]].append(mark.low_hz)
    dataset.lowest_hz.update({label: statistics.median(own) for label, own in lows.items()})

    probes = _add_clips(dataset, listings, class_of, progress)
    if stored.clips is None:
        separate_parts(dataset, file.split, stored.split, held_out, probes)
    else:
        _keep_stored_clips(dataset, stored.clips)
        dataset.split.update(stored.split)
    _check_classes(dataset, labels)
    return dataset


def _check_annotator_count(file: DatasetFile, listings: Sequence[Listing]) -> None:
    annotators = {who for listing in listings for who in listing.labels.annotators}
    if len(annotators) > MAX_ANNOTATORS:
        raise InputError(
            f"{file.origin}: {len(annotators):,} annotators, "
            f"more than the limit of {MAX_ANNOTATORS:,}."
        )


def _vocabulary(
    file: DatasetFile, labels: Sequence[str]
) -> tuple[list[str], dict[str, int], list[Finding]]:
    """Gives the classes, each label's class by `label_key`, and the findings about labels."""
    origin = str(file.origin)
    selected = [one for one in labels if file.classes is None or label_key(one) in file.classes]
    found = spellings([*selected, *(file.classes or {}).values()], origin)
    names = file.classes or {key: variants[0] for key, variants in sorted(found.items())}
    classes = list(dict.fromkeys(names.values()))
    findings = []
    if varied := [" = ".join(variants) for variants in found.values() if len(variants) > 1]:
        message = "labels that differ only in case are one class"
        findings.append(Finding("spelling", origin, message, varied))
    if unselected := sorted(set(labels) - set(selected)):
        message = f"{count(len(unselected), 'label')} not among 'classes' left out"
        findings.append(Finding("unselected", origin, message, unselected))
    return classes, {key: classes.index(name) for key, name in names.items()}, findings


def _add_clips(
    dataset: Dataset, listings: Sequence[Listing], class_of: Mapping[str, int], progress: Progress
) -> dict[str, Probe]:
    probes: dict[str, Probe] = {}
    for listing in listings:
        loaded = load_clips(listing, class_of, progress)
        source = listing.source
        clips = _mark_unlabelled_classes(loaded.clips, listing, class_of)
        dealt = deal_chunks(clips, source.role) if source.is_chunked else {source.role: clips}
        for role, own in dealt.items():
            dataset.parts[role] += own
        dataset.left_out[listing.source.role] += loaded.left_out
        dataset.findings.extend(loaded.findings)
        probes |= {probe.digest: probe for probe in loaded.probes}
    for role in ROLES:
        dataset.parts[role] = join_listings(dataset.parts[role], role, str(dataset.origin))
    return probes


def _mark_unlabelled_classes(
    clips: list[Clip], listing: Listing, class_of: Mapping[str, int]
) -> list[Clip]:
    """Where a source labels only some classes, the others are unknown throughout its clips."""
    source = listing.source
    written = {label for clip in listing.labels.clips.values() for label in clip.labels}
    used = {class_of[key] for key in map(label_key, written) if key in class_of}
    if source.labels_only_its_own:
        labelled = used
    elif source.classes is None:
        return clips
    else:
        labelled = {class_of[key] for key in map(label_key, source.classes) if key in class_of}
    if unlisted := sorted(
        one for one in written if class_of.get(label_key(one)) in used - labelled
    ):
        raise InputError(
            f"{source.labels}: has labels that its source's 'classes' lacks: {some_of(unlisted)}."
        )
    others = sorted(set(class_of.values()) - labelled)
    marked = []
    for clip in clips:
        throughout = [Event(0, clip.duration, label) for label in others]
        marked.append(dataclasses.replace(clip, unknown=(*clip.unknown, *throughout)))
    return marked


def _keep_stored_clips(dataset: Dataset, stored: Mapping[str, Sequence[tuple[str, str]]]) -> None:
    """Gives each part the clips that it had. One that has changed comes in by name, to be named."""
    parts = dict(dataset.parts)
    for role in ROLES:
        # A split takes held-out clips from the labelled training ones.
        candidates = [*parts["crowd"], *parts["strong"], *parts[role]]
        lookup: dict[object, Clip] = {clip.name: clip for clip in parts[role]}
        for clip in candidates:
            fingerprint = clip.fingerprint
            lookup[fingerprint] = lookup[clip.name, fingerprint] = clip
        found = [
            lookup.get((name, fingerprint)) or lookup.get(fingerprint) or lookup.get(name)
            for name, fingerprint in stored.get(role, ())
        ]
        dataset.parts[role] = [clip for clip in found if clip]
    dataset.left_out["validation"] += max(
        len(parts["validation"]) - len(dataset.parts["validation"]), 0
    )


def _check_classes(dataset: Dataset, labels: Sequence[str]) -> None:
    origin = str(dataset.origin)
    written = sorted(set(labels))
    sides = {"training": TRAINING_ROLES, "validation": ["validation"]}
    if dataset.parts["test"]:
        sides["test"] = ["test"]
    for side, roles in sides.items():
        seen = {label for role in roles for clip in dataset.parts[role] for label in clip.tags}
        if not seen and side != "test":
            raise InputError(
                f"{origin}: no {side} clip has an event of any class. "
                f"The labels are: {some_of(written) or 'none'}."
            )
        for label, name in enumerate(dataset.classes):
            if label in seen:
                continue
            message = f"the class '{name}' has no {side} example"
            others = [other for other in written if label_key(other) != label_key(name)]
            if near := nearest(name, others):
                message += f" (the nearest label is '{near}')"
            dataset.findings.append(Finding("empty_class", origin, message))


def check_votes(dataset: Dataset) -> None:
    """Names the classes that only a minority ever marks, for scoring against the majority.

    Raises:
        InputError: If that leaves validation without any event.
    """
    for role in filter(dataset.has_annotators, ("validation", "test")):
        present = dataset.truth(role, "majority")[0].present
        if not present and role == "validation":
            raise InputError(
                f"{dataset.origin}: no validation event is marked by more than half of its "
                "clip's annotators. Set eval.annotators to each."
            )
        marked = {label for clip in dataset.parts[role] for label in clip.tags}
        for label in sorted(marked.difference(present)):
            name = dataset.classes[label]
            message = f"the class '{name}' has no {role} example that a majority marks"
            dataset.findings.append(Finding("empty_class", str(dataset.origin), message))
