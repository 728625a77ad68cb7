"""What a study stores about its data, beside the summary."""

from dataclasses import dataclass, field

import numpy as np
import pydantic

from sedstudy.metrics.events import Truth, events_from_rows, rows_of

ClipList = dict[str, list[tuple[str, str]]]
"""Each part's clips, as their names and fingerprints."""


@dataclass(frozen=True)
class Grouping:
    """What the rules on groups and shared audio made of the clips, beyond the first fold."""

    other_folds: list[ClipList]
    units: dict[str, str]
    """By a scored clip's fingerprint, the name that it is resampled under with its relatives."""


@dataclass(frozen=True)
class StoredTruth:
    """The validation split's labels, so that a report needs neither the audio nor its tables."""

    clips: list[str]
    nanoseconds: list[int]
    classes: list[str]
    events: list[tuple[int, int, int, int]]
    """Each event's clip, onset, offset and class."""
    unknown: list[tuple[int, int, int, int]] = field(default_factory=list)

    @classmethod
    def of(cls, truth: Truth) -> "StoredTruth":
        """Takes the events as they were written, before any are merged."""
        durations = truth.durations.tolist()
        events = rows_of(truth.as_written)
        unknown = rows_of(truth.unknown or [])
        return cls(list(truth.clips), durations, list(truth.classes), events, unknown)

    def truth(self) -> Truth:
        """Converts it to the form that the metrics take."""
        durations = np.array(self.nanoseconds, dtype=np.int64)
        events = events_from_rows(self.events, len(self.classes))
        unknown = events_from_rows(self.unknown, len(self.classes)) if self.unknown else None
        return Truth(self.clips, durations, self.classes, events, unknown)


class Habit(pydantic.BaseModel):
    """A class that one annotator misses, or marks as another, more often than the others do."""

    label: str = pydantic.Field(alias="class")
    instead: str | None
    rate: float
    usual: float
    events: int


@dataclass(frozen=True)
class Annotator:
    """One annotator's work, beside that of the others who heard the same clips."""

    name: str
    clips: int
    hours: float
    events: int
    agreement: float | None
    habits: list[Habit]


@dataclass(frozen=True)
class Annotators:
    """How the crowd clips' annotators differ."""

    annotators: list[Annotator]
    agreement: dict[str, float | None]
    """By class."""
