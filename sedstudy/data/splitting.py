"""Splits labelled recordings into training, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from sedstudy.data.dataset import TRAINING_ROLES, Clip, Dataset, Finding
from sedstudy.data.dataset_file import Split
from sedstudy.errors import InputError, count

SHARE_TOLERANCE = 0.5
"""To give each part each class, a share may grow or shrink by this much of itself."""


def apply_split(dataset: Dataset, split: Split, stored: Mapping[str, str]) -> None:
    """Moves the held-out recordings out of training. `stored` stands if it is of the same recordings."""
    parts, origin = dataset.parts, str(dataset.origin)
    labelled = [*parts["strong"], *parts["crowd"]]
    if stored.keys() == {clip.digest for clip in labelled}:
        dataset.split.update(stored)
    else:
        # A group of a listed source is held out already, so it can go to no other part.
        listed = _held_groups(dataset)
        chosen = choose_split(
            [clip for clip in labelled if clip.group not in listed], split, origin
        )
        dataset.split.update({clip.digest: chosen.get(clip.digest, "train") for clip in labelled})
    held: dict[str, Clip] = {}
    for clip in labelled:
        # A recording with both exact and crowd labels is scored on the exact ones.
        if dataset.split[clip.digest] != "train" and held.setdefault(clip.digest, clip) is clip:
            parts[dataset.split[clip.digest]].append(clip)
    for role in ("strong", "crowd"):
        parts[role] = [clip for clip in parts[role] if clip.digest not in held]
    if split.group:
        _keep_groups_apart(dataset, split.group)
    _check_shares(dataset, split, list(held.values()))


def _held_groups(dataset: Dataset, roles: Sequence[str] = ("validation", "test")) -> set[str]:
    return {clip.group for role in roles for clip in dataset.parts[role] if clip.group}


def _keep_groups_apart(dataset: Dataset, column: str) -> None:
    parts, origin, held = dataset.parts, str(dataset.origin), _held_groups(dataset)
    barred = dict.fromkeys(TRAINING_ROLES, held) | {
        "validation": _held_groups(dataset, ["test"]),
        "test": set(),
    }
    for role, groups in barred.items():
        if related := [clip.name for clip in parts[role] if clip.group in groups]:
            side, other = ("training", "held-out") if role in TRAINING_ROLES else (role, "test")
            message = (
                f"{count(len(related), f'{role} clip')} of a {other} {column} removed from {side}"
            )
            if role == "validation" and len(related) == len(parts[role]):
                raise InputError(
                    f"{origin}: every {column} of the validation clips is also in test."
                )
            dataset.findings.append(Finding("leak", origin, message, related))
        if ungrouped := [clip.name for clip in parts[role] if not clip.group]:
            message = f"{count(len(ungrouped), f'{role} clip')} without a {column}, which another part may share"
            dataset.findings.append(Finding("ungrouped", origin, message, ungrouped))
        parts[role] = [clip for clip in parts[role] if clip.group not in groups]


def _check_shares(dataset: Dataset, split: Split, held: Sequence[Clip]) -> None:
    kept = {
        clip.digest: clip.duration for role in ("strong", "crowd") for clip in dataset.parts[role]
    }
    total = sum(kept.values()) + sum(clip.duration for clip in held)
    for part, asked in (("validation", split.validation), ("test", split.test)):
        share = sum(clip.duration for clip in held if dataset.split[clip.digest] == part) / total
        if abs(share - asked) > SHARE_TOLERANCE * asked + 1e-9:
            message = f"{part} has {share:.0%} of the split recordings' duration, not {asked:.0%}"
            dataset.findings.append(Finding("share", str(dataset.origin), message))


def choose_split(clips: Sequence[Clip], split: Split, origin: str) -> dict[str, str]:
    """Each recording's part, by digest. Rare classes are placed first, so that each part gets one where it can."""
    units: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        if split.group and not clip.group:
            raise InputError(
                f"{origin}: the split groups by '{split.group}', but {clip.name} has no value in such a column."
            )
        units[clip.group if split.group else clip.digest].append(clip)
    shares = {
        "train": 1 - split.validation - split.test,
        "validation": split.validation,
        "test": split.test,
    }
    shares = {part: share for part, share in shares.items() if share}
    if len(units) < len(shares):
        raise InputError(
            f"{origin}: {count(len(units), 'group' if split.group else 'recording')} cannot fill {len(shares)} parts."
        )

    tags = {
        unit: frozenset().union(*(clip.tags for clip in members)) for unit, members in units.items()
    }
    frequency = Counter(label for labels in tags.values() for label in labels)
    rarest = {
        unit: min(labels, key=lambda label: (frequency[label], label), default=-1)
        for unit, labels in tags.items()
    }
    order = sorted(units)
    random.Random(split.seed).shuffle(order)
    order.sort(key=lambda unit: (frequency[rarest[unit]] or len(units) + 1, rarest[unit]))

    total = sum(clip.duration for clip in clips)
    wanted = {part: total * share for part, share in shares.items()}
    time = dict.fromkeys(shares, 0)
    held: dict[str, set[int]] = {part: set() for part in shares}
    assigned: dict[str, str] = {}
    for position, unit in enumerate(order):
        duration = sum(clip.duration for clip in units[unit])
        empty = [part for part in shares if not time[part]]
        lacking = [
            part
            for part in shares
            if tags[unit] - held[part] and _has_room(part, duration, time, wanted)
        ]
        if len(empty) >= len(order) - position:
            part = empty[0]
        elif lacking:
            part = min(
                lacking, key=lambda part: min(frequency[label] for label in tags[unit] - held[part])
            )
        else:
            part = min(shares, key=lambda part: (time[part] + duration / 2) / shares[part])
        time[part] += duration
        held[part] |= tags[unit]
        assigned |= {clip.digest: part for clip in units[unit]}
    return assigned


def _has_room(
    part: str, duration: int, time: Mapping[str, int], wanted: Mapping[str, float]
) -> bool:
    """An empty part must take some group, however large, and had better take one with rare classes."""
    owed = sum(
        max(wanted[other] * (1 - SHARE_TOLERANCE) - time[other], 0)
        for other in wanted
        if other != part
    )
    left = sum(wanted.values()) - sum(time.values()) - duration
    return not time[part] or (
        time[part] + duration <= wanted[part] * (1 + SHARE_TOLERANCE) and left >= owed
    )
