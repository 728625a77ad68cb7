"""Keeps training, validation and test apart: splits what is to be split, and removes leaks."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sedstudy.data.dataset import ROLES, TRAINING_ROLES, Clip, Dataset, Finding, fold_name
from sedstudy.data.dataset_file import Split
from sedstudy.data.leaks import sharing_pairs
from sedstudy.data.probing import Probe
from sedstudy.data.splitting import apply_split
from sedstudy.errors import InputError, count, some_of

_SIDES = dict.fromkeys(TRAINING_ROLES, 0) | {"validation": 1, "test": 2}


def separate_parts(
    dataset: Dataset,
    split: Split | None,
    stored: Mapping[str, str],
    held_out: Collection[str],
    probes: Mapping[str, Probe],
) -> None:
    """Changes a dataset's parts so that no audio is on two sides.

    Args:
        dataset: With each source's clips under its role.
        split: What the dataset file asks for, if anything.
        stored: The split that a study began with.
        held_out: The marks of an earlier study's test recordings.
        probes: By digest.

    Raises:
        InputError: If too little would be left of a part.
    """
    if not split:
        _remove_leaks(dataset, probes)
        return
    _join_related(dataset, probes)
    whole = {role: list(clips) for role, clips in dataset.parts.items()}
    apply_split(dataset, split, stored, held_out)
    _remove_leaks(dataset, probes)
    for fold in range(1, split.folds or 0):
        dataset.other_folds.append(_rotated(dataset, whole, split, fold, probes))


def _rotated(
    dataset: Dataset,
    whole: Mapping[str, list[Clip]],
    split: Split,
    fold: int,
    probes: Mapping[str, Probe],
) -> dict[str, list[Clip]]:
    """Divides the `whole` data anew, with `fold` and the first fold in each other's place."""
    swapped = {fold_name(fold): "validation", "validation": fold_name(fold)}
    parts = {recording: swapped.get(part, part) for recording, part in dataset.split.items()}
    other = Dataset(dataset.origin, dataset.classes, {role: list(whole[role]) for role in ROLES})
    apply_split(other, split, parts)
    _remove_leaks(other, probes)
    if not any(clip.tags for clip in other.parts["validation"]):
        raise InputError(f"{dataset.origin}: one of the folds has no event. Use fewer folds.")
    return other.parts | {"test": []}


def _join_related(dataset: Dataset, probes: Mapping[str, Probe]) -> None:
    """Gives one `family` to the labelled clips that share audio or a group, even through others."""
    labelled = [*dataset.parts["strong"], *dataset.parts["crowd"]]
    groups: dict[str, int] = {}
    sides = [groups.setdefault(clip.group or clip.recording, len(groups)) for clip in labelled]
    pairs = sharing_pairs(labelled, sides, probes)
    links = np.array([(sides[first], sides[second]) for first, second in pairs]).reshape(-1, 2)
    graph = sparse.coo_array((np.ones(len(links)), links.T.astype(int)), shape=(len(groups),) * 2)
    _, components = connected_components(graph, directed=False)
    names: dict[int, str] = {}
    for name in sorted(groups):
        names.setdefault(components[groups[name]], name)
    for role in ("strong", "crowd"):
        dataset.parts[role] = [
            dataclasses.replace(
                clip, family=names[components[groups[clip.group or clip.recording]]]
            )
            for clip in dataset.parts[role]
        ]
    if shared := _name_pairs([(labelled[first], labelled[second]) for first, second in pairs]):
        message = f"{count(len(shared), 'pair')} of clips with shared audio kept in one part"
        dataset.findings.append(Finding("related", str(dataset.origin), message, shared))


def _name_pairs(pairs: Sequence[tuple[Clip, Clip]]) -> list[str]:
    return [f"{first.path} = {second.path}" for first, second in pairs]


def _remove_leaks(dataset: Dataset, probes: Mapping[str, Probe]) -> None:
    parts = dataset.parts
    origin = str(dataset.origin)
    places = [(role, index) for role in ROLES for index in range(len(parts[role]))]
    clips = [parts[role][index] for role, index in places]
    twins: dict[str, dict[int, Clip]] = {role: {} for role in ROLES}
    # The earlier clip of a pair is on the side that gives way.
    for first, second in sharing_pairs(clips, [_SIDES[role] for role, _ in places], probes):
        role, index = places[first]
        twins[role].setdefault(index, clips[second])

    for role in filter(twins.get, ROLES):
        names = _name_pairs([(parts[role][index], twin) for index, twin in twins[role].items()])
        smaller = min(len(parts["validation"]), len(parts["test"]))
        if role == "validation" and 2 * len(names) > smaller:
            raise InputError(
                f"{origin}: validation and test share {count(len(names), 'clip')}, "
                f"more than half of one: {some_of(names, 2)}."
            )
        where = "test" if role == "validation" else "validation or test"
        message = f"{count(len(names), f'{role} clip')} removed, as the same audio is in {where}"
        dataset.findings.append(Finding("leak", origin, message, names))
        dataset.left_out[role] += len(names)
        parts[role] = [clip for index, clip in enumerate(parts[role]) if index not in twins[role]]
    if not (parts["strong"] or parts["crowd"] or parts["weak"]):
        raise InputError(
            f"{origin}: every labelled training clip is also in validation or test. "
            "Use 'split' to divide them."
        )
