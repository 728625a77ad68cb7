"""A dataset in numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sedstudy.data.dataset import NOBODY, Clip, Dataset
from sedstudy.metrics.events import HOUR


@dataclass(frozen=True)
class Coverage:
    """How many of the clips that a part lists could be used."""

    used: int
    listed: int

    @property
    def caveat(self) -> str:
        """Words to put after the part's name beside any score, or nothing if no clip is missing."""
        return f" ({self.used:,} of {self.listed:,} clips)" if self.used < self.listed else ""


@dataclass(frozen=True)
class ClassSummary:
    """One class in one part. All but `clips` are None where the part has no frame labels."""

    clips: int
    events: int | None = None
    hours: float | None = None
    active_share: float | None = None


@dataclass(frozen=True)
class PartSummary:
    """One part, such as the strong or the test clips. Events count every annotation."""

    clips: int
    hours: float
    events: int | None
    active_share: float | None
    annotators: int
    sample_rates: list[int]
    classes: dict[str, ClassSummary]
    left_out: int = 0
    """Clips that are listed and not used."""

    @property
    def coverage(self) -> Coverage:
        """How many of its listed clips are used."""
        return Coverage(self.clips, self.clips + self.left_out)


@dataclass(frozen=True)
class FindingSummary:
    """A finding, with the sentence that is shown for it."""

    kind: str
    file: str
    message: str
    names: list[str]
    text: str


@dataclass(frozen=True)
class DataSummary:
    """What `check` shows of a dataset, and what a study keeps for its report."""

    classes: list[str]
    parts: dict[str, PartSummary]
    """Only those that have clips."""
    findings: list[FindingSummary]
    folds: int = 1


def summarise(dataset: Dataset) -> DataSummary:
    """Counts a dataset's clips, hours and events."""
    parts = {
        role: _summarise_part(clips, dataset.classes, dataset.left_out[role])
        for role, clips in dataset.parts.items()
        if clips
    }
    findings = [
        FindingSummary(one.kind, one.file, one.message, list(one.names), str(one))
        for one in dataset.findings
    ]
    return DataSummary(dataset.classes, parts, findings, dataset.fold_count)


def _summarise_part(clips: Sequence[Clip], classes: Sequence[str], left_out: int) -> PartSummary:
    tagged = Counter(label for clip in clips for label in clip.tags)
    events: Counter[int] = Counter()
    active: Counter[int] = Counter()
    for clip in clips:
        for annotation in clip.annotations.values():
            for event in annotation:
                events[event.label] += 1
                active[event.label] += min(event.offset, clip.duration) - event.onset
    heard = sum(clip.duration * len(clip.annotations) for clip in clips)

    def summarise_class(label: int) -> ClassSummary:
        if not heard:
            return ClassSummary(tagged[label])
        time = active[label]
        return ClassSummary(tagged[label], events[label], time / HOUR, time / heard)

    annotators = {who for clip in clips for who in clip.annotations} - {NOBODY}
    return PartSummary(
        clips=len(clips),
        hours=sum(clip.duration for clip in clips) / HOUR,
        events=events.total() if heard else None,
        active_share=active.total() / heard / len(classes) if heard else None,
        annotators=len(annotators),
        sample_rates=sorted({clip.sample_rate for clip in clips}),
        classes={name: summarise_class(label) for label, name in enumerate(classes)},
        left_out=left_out,
    )
