"""Splits labelled recordings into training, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from sedstudy.data.dataset import Clip
from sedstudy.data.dataset_file import Split
from sedstudy.errors import InputError, count


def choose_split(clips: Sequence[Clip], split: Split, origin: str) -> dict[str, str]:
    """Each recording's part, by digest. Rare classes are placed first, so that each part gets one where it can."""
    units: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        if split.group and not clip.group:
            raise InputError(
                f"{origin}: the split groups by '{split.group}', but {clip.name} has no value in such a column."
            )
        units[clip.group if split.group else clip.digest].append(clip)
    shares = {"train": 1 - split.validation - split.test, "validation": split.validation, "test": split.test}
    shares = {part: share for part, share in shares.items() if share}
    if len(units) < len(shares):
        raise InputError(
            f"{origin}: {count(len(units), 'group' if split.group else 'recording')} cannot fill {len(shares)} parts."
        )

    tags = {unit: frozenset().union(*(clip.tags for clip in members)) for unit, members in units.items()}
    frequency = Counter(label for labels in tags.values() for label in labels)
    rarest = {
        unit: min(labels, key=lambda label: (frequency[label], label), default=-1) for unit, labels in tags.items()
    }
    order = sorted(units)
    random.Random(split.seed).shuffle(order)
    order.sort(key=lambda unit: (frequency[rarest[unit]] or len(units) + 1, rarest[unit]))

    time = dict.fromkeys(shares, 0)
    held: dict[str, set[int]] = {part: set() for part in shares}
    assigned: dict[str, str] = {}
    for position, unit in enumerate(order):
        duration = sum(clip.duration for clip in units[unit])
        empty = [part for part in shares if not time[part]]
        lacking = [part for part in shares if tags[unit] - held[part]]
        if len(empty) >= len(order) - position:
            part = empty[0]
        elif lacking:
            part = min(lacking, key=lambda part: min(frequency[label] for label in tags[unit] - held[part]))
        else:
            part = min(shares, key=lambda part: (time[part] + duration / 2) / shares[part])
        time[part] += duration
        held[part] |= tags[unit]
        assigned |= {clip.digest: part for clip in units[unit]}
    return assigned
