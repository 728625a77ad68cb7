"""What the training loop needs of whatever it runs."""

from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor

from sedstudy.data.dataset import Clip
from sedstudy.scoring.scorer import RawScores
from sedstudy.store.outputs import TrainerFacts

OwnMetrics = dict[str, float]
"""Scores that a script has computed by itself, in place of its output."""


class Runnable(Protocol):
    """A trainer of any kind. Checkpoints, scoring and pruning are not its matter."""

    frame_seconds: float
    """The usual length of the frames that it has scored."""

    def train_epoch(self, epoch: int) -> dict[str, float]:
        """Trains an epoch, counted from 1, and returns its mean losses by name."""

    def score(self, clips: Sequence[Clip]) -> RawScores | OwnMetrics:
        """Gives each class's score in each frame of the clips."""

    def state_dict(self) -> dict[str, Any]:
        """Returns all that resuming needs, as tensors and plain values."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes back to what `state_dict` returned."""

    def weights(self) -> dict[str, Tensor]:
        """Returns what `score` rests on, which is kept and can be exported."""

    def facts(self, validation: RawScores | None) -> TrainerFacts:
        """Describes the trained model, given its final output on validation."""

    def close(self) -> None:
        """Ends whatever it has started."""
