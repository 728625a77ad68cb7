"""What the training loop needs of a trainer."""

from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor

from sedstudy.data.dataset import Clip
from sedstudy.scoring.scorer import RawScores
from sedstudy.store.outputs import TrainerFacts


class Diverged(Exception):
    """The loss or the scores stopped being finite."""


class Trainer(Protocol):
    """Trains one model an epoch at a time. Checkpoints, scoring and pruning are not its matter."""

    frame_seconds: float
    """The length of the frames that it scores."""

    def train_epoch(self, epoch: int) -> dict[str, float]:
        """Trains an epoch, counted from 1, and returns its mean losses by name."""

    def score(self, clips: Sequence[Clip]) -> RawScores:
        """Gives each class's score in each frame of the clips."""

    def state_dict(self) -> dict[str, Any]:
        """Returns all that resuming needs, as tensors and plain values."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes back to what `state_dict` returned."""

    def weights(self) -> dict[str, Tensor]:
        """Returns the weights that `score` uses, which are kept and can be exported."""

    def facts(self, validation: RawScores) -> TrainerFacts:
        """Describes the trained model, given its final output on validation."""
