"""How annotators differ from the others who heard the same clips."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sedstudy.data.dataset import Clip
from sedstudy.metrics.events import HOUR, SECOND, Floats

SEGMENT = SECOND // 5
COVERED_SHARE = 0.3
"""An annotator marked an event if they marked this much of it."""
MIN_EVENTS = 5
HABIT_MARGIN = 0.1
Z_SCORE = 1.96


def compare_annotators(clips: Sequence[Clip], classes: Sequence[str]) -> dict[str, Any] | None:
    """Measures how well annotators agree, and finds each one's habitual mistakes.

    Agreement is the F1 between an annotator's segments and those of the others who heard the clip.
    It is None where there is nothing to compare.

    Returns:
        None if there are no clips. Otherwise `annotators` has a summary of each annotator, and
        `agreement` has each class's agreement over all annotators.
    """
    if not clips:
        return None
    names = sorted({name for clip in clips for name in clip.annotations})
    tally = _Tally(names, len(classes))
    for clip in clips:
        tally.add(clip)
    annotators = [
        {
            "name": name,
            "clips": int(tally.clips[who]),
            "hours": tally.time[who] / HOUR,
            "events": int(tally.events[who]),
            "agreement": _ratio(2 * tally.both[who].sum(), tally.either[who].sum()),
            "habits": tally.habits(who, classes),
        }
        for who, name in enumerate(names)
    ]
    agreement = {
        name: _ratio(2 * tally.both[:, label].sum(), tally.either[:, label].sum())
        for label, name in enumerate(classes)
    }
    return {"annotators": annotators, "agreement": agreement}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class _Tally:
    """Running counts for each annotator, against the others who heard the same clips.

    Each of the others has an equal share of a clip, so a clip counts once however many heard it.
    `who` is an annotator's index in these arrays.

    Attributes:
        both: By annotator and class, the segments that they and another both marked.
        either: By annotator and class, the segments that they marked plus those that another did.
        shown: By annotator and class, the events that another marked.
        missed: Those of `shown` that they did not mark.
        swapped: For each annotator, the missed events that they gave another class. The key is
            (the other's class, their class).
    """

    def __init__(self, names: Sequence[str], classes: int) -> None:
        self.index = {name: who for who, name in enumerate(names)}
        self.clips = np.zeros(len(names))
        self.time = np.zeros(len(names))
        self.events = np.zeros(len(names))
        self.both = np.zeros((len(names), classes))
        self.either = np.zeros((len(names), classes))
        self.shown = np.zeros((len(names), classes))
        self.missed = np.zeros((len(names), classes))
        self.swapped: list[dict[tuple[int, int], float]] = [defaultdict(float) for _ in names]
        self._rates: dict[tuple[int, int | None], Floats] = {}

    def add(self, clip: Clip) -> None:
        """Counts one clip for everyone who heard it."""
        present = np.array([self.index[name] for name in clip.annotations])
        self.clips[present] += 1
        self.time[present] += clip.duration
        self.events[present] += [len(events) for events in clip.annotations.values()]
        labels = sorted(clip.tags)
        if len(present) < 2 or not labels:
            return

        # Which segments are marked, by position in `present`, position in `labels` and time.
        segments = -(-clip.duration // SEGMENT)
        rolls = np.zeros((len(present), len(labels), segments), dtype=bool)
        spans = []
        for position, events in enumerate(clip.annotations.values()):
            for event in events:
                label = labels.index(event.label)
                first = min(event.onset // SEGMENT, segments - 1)
                past_last = -(-event.offset // SEGMENT)
                span = slice(first, past_last)
                rolls[position, label, span] = True
                spans.append((position, label, span))

        share = 1 / (len(present) - 1)
        votes = rolls.sum(0)
        for who, roll in zip(present, rolls, strict=True):
            other_votes = votes - roll
            self.both[who, labels] += (roll * other_votes).sum(1) * share
            self.either[who, labels] += roll.sum(1) + other_votes.sum(1) * share
        for position, label, span in spans:
            cover = rolls[:, :, span].mean(2)
            self._add_event(present, labels, cover, position, label, share)

    def _add_event(
        self,
        present: NDArray[Any],
        labels: list[int],
        cover: NDArray[Any],
        marker: int,
        label: int,
        share: float,
    ) -> None:
        """Counts what the others made of one annotator's event.

        Args:
            present: The annotators who heard the clip.
            labels: The classes in the clip.
            cover: How much of the event each of `present` marked with each of `labels`.
            marker: The position in `present` of the annotator whose event it is.
            label: The position in `labels` of the event's class.
            share: How much the event counts for each of the others.
        """
        others = np.arange(len(present)) != marker
        missing = others & (cover[:, label] < COVERED_SHARE)
        self.shown[present[others], labels[label]] += share
        self.missed[present[missing], labels[label]] += share
        extra_cover = cover - cover[marker]
        swapping = missing & (extra_cover.max(1) > 0.5)
        for position in np.flatnonzero(swapping):
            instead = labels[extra_cover[position].argmax()]
            self.swapped[present[position]][labels[label], instead] += share

    def habits(self, who: int, classes: Sequence[str]) -> list[dict[str, Any]]:
        """The mistakes that this annotator makes clearly more often than the median other one.

        Call it only after the last `add`, because it keeps the rates that it sorts.
        """
        habits = []
        for label in np.flatnonzero(self.shown[who] >= MIN_EVENTS).tolist():
            shown = float(self.shown[who, label])
            for instead in self._suspected_mistakes(who, label):
                rate = self._rate(who, label, instead)
                usual = _median_of_others(self._sorted_rates(label, instead), rate)
                if _lower_bound(rate, shown) > usual + HABIT_MARGIN:
                    habit = {
                        "class": classes[label],
                        "instead": None if instead is None else classes[instead],
                        "rate": rate,
                        "usual": usual,
                        "events": round(shown),
                    }
                    habits.append(habit)
                    break
        return habits

    def _suspected_mistakes(self, who: int, label: int) -> list[int | None]:
        """The class that they most often mark in place of `label`, then None for missing it."""
        swaps = {
            instead: count for (true, instead), count in self.swapped[who].items() if true == label
        }
        if not swaps:
            return [None]
        return [max(swaps, key=swaps.__getitem__), None]

    def _rate(self, who: int, label: int, instead: int | None) -> float:
        """How often they mark `label` as `instead`, or miss it if `instead` is None."""
        if instead is None:
            count = self.missed[who, label]
        else:
            count = self.swapped[who].get((label, instead), 0)
        return float(count / self.shown[who, label])

    def _sorted_rates(self, label: int, instead: int | None) -> Floats:
        """The rate of one mistake, for everyone who was shown an event of the class."""
        if (label, instead) not in self._rates:
            everyone = np.flatnonzero(self.shown[:, label] >= 1)
            rates = [self._rate(who, label, instead) for who in everyone]
            self._rates[label, instead] = np.sort(rates)
        return self._rates[label, instead]


def _median_of_others(sorted_rates: Floats, own_rate: float) -> float:
    """The median of the rates once `own_rate` is taken out, or 1 if none is left."""
    others = len(sorted_rates) - 1
    if not others:
        return 1.0
    middle = np.array([(others - 1) // 2, others // 2])
    own_position = np.searchsorted(sorted_rates, own_rate)
    middle[middle >= own_position] += 1
    return float(sorted_rates[middle].mean())


def _lower_bound(rate: float, trials: float) -> float:
    """The lower end of Wilson's confidence interval for a rate."""
    variance = max(rate * (1 - rate), 0) / trials
    spread = Z_SCORE * np.sqrt(variance + Z_SCORE**2 / (4 * trials**2))
    centre = rate + Z_SCORE**2 / (2 * trials)
    return float((centre - spread) / (1 + Z_SCORE**2 / trials))
