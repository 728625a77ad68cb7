"""A dataset in numbers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sedstudy.data.dataset import Clip, Dataset
from sedstudy.data.labels import NOBODY
from sedstudy.metrics.events import HOUR


def summarise(dataset: Dataset) -> dict[str, Any]:
    return {
        "classes": dataset.classes,
        "parts": {
            role: _summarise_part(clips, dataset.classes)
            for role, clips in dataset.parts.items()
            if clips
        },
        "findings": [
            vars(finding) | {"names": list(finding.names), "text": str(finding)}
            for finding in dataset.findings
        ],
    }


def _summarise_part(clips: Sequence[Clip], classes: Sequence[str]) -> dict[str, Any]:
    """Events and activity count every annotation."""
    tagged = Counter(label for clip in clips for label in clip.tags)
    events: Counter[int] = Counter()
    active: Counter[int] = Counter()
    for clip in clips:
        for annotation in clip.annotations.values():
            for event in annotation:
                events[event.label] += 1
                active[event.label] += min(event.offset, clip.duration) - event.onset
    heard = sum(clip.duration * len(clip.annotations) for clip in clips)
    return {
        "clips": len(clips),
        "hours": sum(clip.duration for clip in clips) / HOUR,
        "events": events.total() if heard else None,
        "active_share": active.total() / heard / len(classes) if heard else None,
        "annotators": len({who for clip in clips for who in clip.annotations} - {NOBODY}),
        "sample_rates": sorted({clip.sample_rate for clip in clips}),
        "classes": {
            name: {
                "clips": tagged[label],
                "events": events[label] if heard else None,
                "hours": active[label] / HOUR if heard else None,
                "active_share": active[label] / heard if heard else None,
            }
            for label, name in enumerate(classes)
        },
    }
