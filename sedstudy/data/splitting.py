"""Splits labelled recordings into training, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from sedstudy.data.dataset import TRAINING_ROLES, Clip, Dataset, Finding
from sedstudy.data.dataset_file import Split
from sedstudy.errors import InputError, count
from sedstudy.files import digest_of

MARK_LENGTH = 12
SHARE_TOLERANCE = 0.5
"""To give each part each class, a share may grow or shrink by this much of itself."""


def mark_of(recording: str) -> str:
    """A name for a recording that is short enough to list thousands in a space file."""
    return digest_of(recording)[:MARK_LENGTH]


def apply_split(
    dataset: Dataset, split: Split, stored: Mapping[str, str], held_out: Collection[str] = ()
) -> None:
    """Moves the held-out recordings out of training.

    `stored` is the split that a study began with. It stands if it is of the same recordings.
    `held_out` has the marks of an earlier study's test recordings, which stay the test split.

    Raises:
        InputError: If the recordings cannot fill the parts.
    """
    parts = dataset.parts
    labelled = [*parts["strong"], *parts["crowd"]]
    if stored.keys() == {clip.recording for clip in labelled}:
        dataset.split.update(stored)
    else:
        # A group of a listed source is held out already, so it can go to no other part.
        listed = _groups_in(dataset, "validation", "test")
        free = [clip for clip in labelled if clip.group not in listed]
        chosen = choose_split(free, split, str(dataset.origin))
        if split.test:
            chosen = _with_earlier_test_split(chosen, held_out)
        for clip in labelled:
            dataset.split[clip.recording] = chosen.get(clip.recording, "train")
    held: dict[str, Clip] = {}
    for clip in labelled:
        part = dataset.split[clip.recording]
        # A recording with both exact and crowd labels is scored on the exact ones.
        if part in ("validation", "test") and clip.recording not in held:
            held[clip.recording] = clip
            parts[part].append(clip)
    for role in ("strong", "crowd"):
        parts[role] = [clip for clip in parts[role] if clip.recording not in held]
    if split.group:
        _keep_groups_apart(dataset, split.group_column or "group")
    _check_shares(dataset, split, list(held.values()))


def _with_earlier_test_split(chosen: dict[str, str], held_out: Collection[str]) -> dict[str, str]:
    """One more recording changes the whole deal, and would bring test recordings into training."""
    tested = [recording for recording in chosen if mark_of(recording) in held_out]
    if not tested:
        return chosen
    others = {recording: part for recording, part in chosen.items() if part != "test"}
    return others | dict.fromkeys(tested, "test")


def _groups_in(dataset: Dataset, *roles: str) -> set[str]:
    return {clip.group for role in roles for clip in dataset.parts[role] if clip.group}


def _keep_groups_apart(dataset: Dataset, column: str) -> None:
    parts = dataset.parts
    origin = str(dataset.origin)
    barred = dict.fromkeys(TRAINING_ROLES, _groups_in(dataset, "validation", "test"))
    barred |= {"validation": _groups_in(dataset, "test"), "test": set()}
    for role, groups in barred.items():
        if related := [clip.name for clip in parts[role] if clip.group in groups]:
            if role == "validation" and len(related) == len(parts[role]):
                raise InputError(
                    f"{origin}: every {column} of the validation clips is also in test."
                )
            removal = f"of a held-out {column} removed from training"
            if role == "validation":
                removal = f"of a test {column} removed from validation"
            message = f"{count(len(related), f'{role} clip')} {removal}"
            dataset.findings.append(Finding("leak", origin, message, related))
            dataset.left_out[role] += len(related)
        if ungrouped := [clip.name for clip in parts[role] if not clip.group]:
            clips = count(len(ungrouped), f"{role} clip")
            message = f"{clips} without a {column}, which another part may share"
            dataset.findings.append(Finding("ungrouped", origin, message, ungrouped))
        parts[role] = [clip for clip in parts[role] if clip.group not in groups]


def _check_shares(dataset: Dataset, split: Split, held: Sequence[Clip]) -> None:
    training = [*dataset.parts["strong"], *dataset.parts["crowd"]]
    total = sum({clip.recording: clip.duration for clip in (*training, *held)}.values())
    for part in ("validation", "test"):
        asked = split.shares[part]
        own = [clip for clip in held if dataset.split[clip.recording] == part]
        share = sum(clip.duration for clip in own) / total
        if abs(share - asked) > SHARE_TOLERANCE * asked + 1e-9:
            message = f"{part} has {share:.0%} of the split recordings' duration, not {asked:.0%}"
            dataset.findings.append(Finding("share", str(dataset.origin), message))


def choose_split(clips: Sequence[Clip], split: Split, origin: str) -> dict[str, str]:
    """Gives each recording its part: `validation`, `test`, and `train` or a fold.

    Raises:
        InputError: If a clip lacks its group, or there are fewer groups than parts.
    """
    units: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        if split.group and not clip.group:
            raise InputError(f"{origin}: {split.why_ungrouped(clip.name)}")
        units[clip.unit].append(clip)
    shares = {part: share for part, share in split.shares.items() if share}
    if len(units) < len(shares):
        unit = "group" if split.group else "unrelated recording"
        raise InputError(f"{origin}: {count(len(units), unit)} cannot fill {len(shares)} parts.")
    parts = _Dealer(units, shares).deal(split.seed)
    return {clip.recording: parts[unit] for unit, members in units.items() for clip in members}


class _Dealer:
    """Deals out whole units, those with rare classes first, so that each part gets each class."""

    def __init__(self, units: Mapping[str, Sequence[Clip]], shares: Mapping[str, float]) -> None:
        self.shares = shares
        self.durations = {unit: sum(clip.duration for clip in own) for unit, own in units.items()}
        self.tags = {
            unit: {tag for clip in own for tag in clip.tags} for unit, own in units.items()
        }
        self.frequency = Counter(label for labels in self.tags.values() for label in labels)
        total = sum(self.durations.values())
        self.wanted = {part: total * share for part, share in shares.items()}
        self.time = dict.fromkeys(shares, 0)
        self.held: dict[str, set[int]] = {part: set() for part in shares}

    def deal(self, seed: int) -> dict[str, str]:
        order = sorted(self.durations)
        random.Random(seed).shuffle(order)
        order.sort(key=self._rarity)
        parts = {}
        for position, unit in enumerate(order):
            part = parts[unit] = self._part_for(unit, units_left=len(order) - position)
            self.time[part] += self.durations[unit]
            self.held[part] |= self.tags[unit]
        return parts

    def _rarity(self, unit: str) -> tuple[int, int]:
        """How many units have the unit's rarest class, and that class. One with none comes last."""
        rarities = [(self.frequency[label], label) for label in self.tags[unit]]
        return min(rarities, default=(len(self.tags) + 1, -1))

    def _part_for(self, unit: str, units_left: int) -> str:
        duration = self.durations[unit]
        empty = [part for part in self.shares if not self.time[part]]
        if len(empty) >= units_left:
            return empty[0]
        rarest_lacking = {
            part: min(self.frequency[label] for label in self.tags[unit] - self.held[part])
            for part in self.shares
            if self.tags[unit] - self.held[part] and self._has_room(part, duration)
        }
        if rarest_lacking:
            return min(rarest_lacking, key=rarest_lacking.__getitem__)
        return min(
            self.shares, key=lambda part: (self.time[part] + duration / 2) / self.shares[part]
        )

    def _has_room(self, part: str, duration: int) -> bool:
        """An empty part must take some unit, however large, and had better take a rare one."""
        if not self.time[part]:
            return True
        owed_to_others = sum(
            max(self.wanted[other] * (1 - SHARE_TOLERANCE) - self.time[other], 0)
            for other in self.wanted
            if other != part
        )
        left = sum(self.wanted.values()) - sum(self.time.values()) - duration
        fits = self.time[part] + duration <= self.wanted[part] * (1 + SHARE_TOLERANCE)
        return fits and left >= owed_to_others
