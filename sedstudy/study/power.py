"""Says, before any training, what size of difference the validation set can show."""

import math
from dataclasses import dataclass

from sedstudy.data.dataset import Dataset
from sedstudy.errors import count, some_of
from sedstudy.stats.intervals import TAIL, critical_t

SPREAD_PER_RECORDING = 0.2
"""A difference in PSDS1 between two detectors varies by about this, over the root of the number of
recordings. On the corpora that were measured it lay between 0.18 and 0.25."""
MISS_CHANCE = 0.2
FEW_EVENTS = 10
FEW_RECORDINGS = 30


@dataclass(frozen=True)
class Power:
    """What the validation recordings of all folds allow."""

    recordings: int
    """Related clips count as one."""
    smallest_difference: float
    """That would be shown four times in five, given any number of seeds."""
    rare_classes: dict[str, int]
    """The number of events of each class that has too few."""
    notes: list[str]


def power_of(dataset: Dataset) -> Power:
    """Estimates it from the numbers of recordings and events alone."""
    clips = [
        clip for parts in (dataset.parts, *dataset.other_folds) for clip in parts["validation"]
    ]
    recordings = len({clip.unit for clip in clips})
    degrees = max(recordings - 1, 1)
    errors = critical_t(degrees, TAIL) + critical_t(degrees, MISS_CHANCE)
    smallest = min(errors * SPREAD_PER_RECORDING / math.sqrt(recordings), 1)

    events = [0.0] * len(dataset.classes)
    for clip in clips:
        for annotation in clip.annotations.values():
            for event in annotation:
                events[event.label] += 1 / len(clip.annotations)
    counts = dict(zip(dataset.classes, map(round, events), strict=True))
    rare = {name: number for name, number in counts.items() if number < FEW_EVENTS}

    notes = [
        f"With {count(recordings, 'independent validation recording')}, a difference under about "
        f"{smallest:.2f} is unlikely to be shown, however many seeds are run."
    ]
    if recordings < FEW_RECORDINGS and dataset.split_request and not dataset.other_folds:
        notes.append(
            "'split: {folds: 5}' would validate on every recording outside the test split."
        )
    if rare:
        listed = some_of([f"{name} ({number})" for name, number in rare.items()], 20)
        notes.append(f"Too few validation events for a steady score: {listed}.")
    return Power(recordings, smallest, rare, notes)
