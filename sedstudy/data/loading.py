"""From a dataset file to a checked dataset, with a finding for all that was left out or repaired."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sedstudy.data.dataset import ROLES, TRAINING_ROLES, Dataset, Finding
from sedstudy.data.dataset_file import DatasetFile, read_dataset_file
from sedstudy.data.joining import join_listings
from sedstudy.data.labels import label_key, spellings
from sedstudy.data.leaks import find_twins
from sedstudy.data.limits import MAX_ANNOTATORS
from sedstudy.data.probing import Probe
from sedstudy.data.sources import Listing, load_clips, read_listing
from sedstudy.data.splitting import apply_split
from sedstudy.errors import InputError, count, nearest, some_of
from sedstudy.progress import Progress


def load_dataset(
    path: Path, progress: Progress, stored_split: Mapping[str, str] | None = None
) -> Dataset:
    """A study passes the split that it stored, which then stands as long as the recordings are the same."""
    file = read_dataset_file(path)
    listings = [
        read_listing(source, file.split.group if file.split else None) for source in file.sources
    ]
    annotators = {
        who for listing in listings for clip in listing.clips.values() for who in clip.marks
    }
    if len(annotators) > MAX_ANNOTATORS:
        raise InputError(
            f"{file.origin}: {len(annotators):,} annotators, more than the limit of {MAX_ANNOTATORS:,}."
        )
    classes, class_of, findings = _vocabulary(file, listings)
    dataset = Dataset(
        file.origin,
        classes,
        {role: [] for role in ROLES},
        [*file.findings, *findings],
        split_request=file.split.model_dump() if file.split else None,
    )
    probes: dict[str, Probe] = {}
    for listing in listings:
        clips, findings = load_clips(listing, class_of, progress)
        dataset.parts[listing.source.role] += [clip for clip, _ in clips]
        dataset.findings.extend(findings)
        probes |= {probe.digest: probe for _, probe in clips}
    for role in ROLES:
        dataset.parts[role] = join_listings(dataset.parts[role], role, str(file.origin))
    if file.split:
        apply_split(dataset, file.split, stored_split or {})
    _remove_leaks(dataset, probes)
    _check_classes(
        dataset,
        [label for listing in listings for clip in listing.clips.values() for label in clip.labels],
    )
    return dataset


def _vocabulary(
    file: DatasetFile, listings: Sequence[Listing]
) -> tuple[list[str], dict[str, int], list[Finding]]:
    origin = str(file.origin)
    labels = [
        label for listing in listings for clip in listing.clips.values() for label in clip.labels
    ]
    selected = [
        label for label in labels if file.classes is None or label_key(label) in file.classes
    ]
    found = spellings([*selected, *(file.classes or {}).values()], origin)
    names = file.classes or {key: variants[0] for key, variants in sorted(found.items())}
    classes = list(dict.fromkeys(names.values()))
    findings = []
    if varied := [" = ".join(variants) for variants in found.values() if len(variants) > 1]:
        findings.append(
            Finding("spelling", origin, "labels that differ only in case are one class", varied)
        )
    if unselected := sorted(set(labels) - set(selected)):
        findings.append(
            Finding(
                "unselected",
                origin,
                f"{count(len(unselected), 'label')} not among 'classes' left out",
                unselected,
            )
        )
    return classes, {key: classes.index(name) for key, name in names.items()}, findings


def _remove_leaks(dataset: Dataset, probes: Mapping[str, Probe]) -> None:
    parts, origin = dataset.parts, str(dataset.origin)
    held_out = [*parts["validation"], *parts["test"]]
    for role in (*TRAINING_ROLES, "validation"):
        twins = find_twins(parts[role], parts["test"] if role == "validation" else held_out, probes)
        if not twins:
            continue
        names = [f"{parts[role][index].path} = {twin.path}" for index, twin in twins.items()]
        if role == "validation" and 2 * len(twins) > min(
            len(parts["validation"]), len(parts["test"])
        ):
            raise InputError(
                f"{origin}: validation and test share {count(len(twins), 'clip')}, more than half of one: "
                f"{some_of(names, 2)}."
            )
        where = "test" if role == "validation" else "validation or test"
        message = f"{count(len(twins), f'{role} clip')} removed, as the same audio is in {where}"
        dataset.findings.append(Finding("leak", origin, message, names))
        parts[role] = [clip for index, clip in enumerate(parts[role]) if index not in twins]
    if not (parts["strong"] or parts["crowd"] or parts["weak"]):
        raise InputError(
            f"{origin}: every labelled training clip is also in validation or test. Use 'split' to divide them."
        )


def _check_classes(dataset: Dataset, labels: Sequence[str]) -> None:
    origin, written = str(dataset.origin), set(labels)
    for side, roles in (
        ("training", TRAINING_ROLES),
        ("validation", ("validation",)),
        ("test", ("test",)),
    ):
        seen = {label for role in roles for clip in dataset.parts[role] for label in clip.tags}
        if side == "test" and not dataset.parts["test"]:
            continue
        if not seen and side != "test":
            raise InputError(
                f"{origin}: no {side} clip has an event of any class. "
                f"The labels are: {some_of(sorted(written)) or 'none'}."
            )
        for name in (name for label, name in enumerate(dataset.classes) if label not in seen):
            near = nearest(
                name, sorted(label for label in written if label_key(label) != label_key(name))
            )
            message = f"the class '{name}' has no {side} example" + (
                f" (the nearest label is '{near}')" if near else ""
            )
            dataset.findings.append(Finding("empty_class", origin, message))


def check_votes(dataset: Dataset) -> None:
    """For scoring against the majority, which leaves out a class that only a minority ever marks."""
    for role in filter(dataset.has_annotators, ("validation", "test")):
        present = dataset.truth(role, "majority")[0].present
        if not present and role == "validation":
            raise InputError(
                f"{dataset.origin}: no validation event is marked by more than half of its clip's annotators. "
                "Set eval.annotators to each."
            )
        marked = {label for clip in dataset.parts[role] for label in clip.tags}
        for label in sorted(marked.difference(present)):
            message = (
                f"the class '{dataset.classes[label]}' has no {role} example that a majority marks"
            )
            dataset.findings.append(Finding("empty_class", str(dataset.origin), message))
