"""One folder of recordings with its labels, as a dataset names it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sedstudy.data.labels import Reading


@dataclass(frozen=True)
class Source:
    """A folder of recordings, and their labels."""

    role: str
    audio: Path
    labels: Path | None
    reading: Reading = field(default_factory=Reading)
    heard: str | None = None
    """`all` if everyone in the labels heard every recording, and `listed` if only those named."""
    embeddings: Path | None = None
    classes: Sequence[str] | None = None
    """The classes that it labels, if not all. The others are unknown in its clips."""
    labels_only_its_own: bool = False
    """Whether `classes` are just those that occur in its labels."""
    is_chunked: bool = False
    """Whether its clips are chunks of recordings, each named RECORDING-START-END."""

    @property
    def has_events(self) -> bool:
        """Whether its labels have times."""
        return self.role not in ("weak", "unlabeled")
