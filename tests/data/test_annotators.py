"""The habits of simulated annotators, against a slow and plain reference."""

import random
import statistics
from pathlib import Path

import pytest

from sedstudy.data import annotators
from sedstudy.data.dataset import Clip, Event
from sedstudy.metrics.events import SECOND

CLASSES = ["cat", "dog", "owl"]


def simulated_clips(seed, crowd_size, clip_count):
    """Three annotators hear each clip. Each has their own rates of missing and of swapping."""
    generator = random.Random(seed)
    names = [f"annotator {index}" for index in range(crowd_size)]
    miss_rates = {name: generator.choice([0, 0, 0.1, 0.7]) for name in names}
    swap_rates = {name: generator.choice([0, 0, 0.1, 0.8]) for name in names}
    clips = []
    for index in range(clip_count):
        true_labels = generator.choices(range(len(CLASSES)), [6, 3, 1], k=4)
        annotations = {name: [] for name in generator.sample(names, 3)}
        tags = set()
        for name, events in annotations.items():
            for slot, label in enumerate(true_labels):
                if generator.random() < miss_rates[name]:
                    continue
                if generator.random() < swap_rates[name]:
                    label = (label + generator.choice([1, 1, 2])) % len(CLASSES)
                events.append(Event(2 * slot * SECOND, (2 * slot + 1) * SECOND, label))
                tags.add(label)
        name = f"{index}.wav"
        clips.append(Clip(name, Path(name), name, 8 * SECOND, 8000, annotations, frozenset(tags)))
    return clips


def plain_habit(tally, who, label):
    """Takes a fresh median over the others for each mistake."""
    shown = tally.shown[:, label]
    others = [other for other in range(len(shown)) if other != who and shown[other] >= 1]
    swaps = {pair: count for pair, count in tally.swapped[who].items() if pair[0] == label}
    mistakes = {}
    if swaps:
        pair = max(swaps, key=swaps.get)
        mistakes[CLASSES[pair[1]]] = [swapped.get(pair, 0) for swapped in tally.swapped]
    mistakes[None] = tally.missed[:, label]
    for instead, counts in mistakes.items():
        rate = counts[who] / shown[who]
        usual = statistics.median([counts[other] / shown[other] for other in others] or [1])
        if annotators._lower_bound(rate, shown[who]) > usual + annotators.HABIT_MARGIN:
            return {
                "class": CLASSES[label],
                "instead": instead,
                "rate": rate,
                "usual": usual,
                "events": round(shown[who]),
            }
    return None


@pytest.mark.parametrize(("crowd_size", "clip_count"), [(6, 80), (7, 80), (40, 150), (41, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_habits_equal_the_plain_reference(seed, crowd_size, clip_count):
    clips = simulated_clips(seed, crowd_size, clip_count)
    found = annotators.compare_annotators(clips, CLASSES)["annotators"]
    tally = annotators._Tally([one["name"] for one in found], len(CLASSES))
    for clip in clips:
        tally.add(clip)
    for who, one in enumerate(found):
        expected = [
            plain_habit(tally, who, label)
            for label in range(len(CLASSES))
            if tally.shown[who, label] >= annotators.MIN_EVENTS
        ]
        assert one["habits"] == [habit for habit in expected if habit]
    assert any(one["habits"] for one in found)


def test_an_annotator_with_nobody_to_compare_with_has_no_habit():
    annotations = {"marks": [Event(0, SECOND, 0)], "misses": []}
    clip = Clip("x.wav", Path("x.wav"), "x", 8 * SECOND, 8000, annotations, frozenset([0]))
    found = annotators.compare_annotators([clip] * 20, CLASSES)["annotators"]
    assert [one["habits"] for one in found] == [[], []]
