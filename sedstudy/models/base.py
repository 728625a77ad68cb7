"""What every choosable part of a model has in common."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn


@dataclass(frozen=True)
class Sizes:
    """What a part cannot know before the data is read."""

    classes: int
    mels: int
    annotators: int = 0
    embedding: int = 0
    """Width of the pretrained embeddings, or 0 without them."""
    hidden: int = 0
    """Width of the network's output. Only attention is told."""


class Part(nn.Module):
    """Declare options in a nested dataclass named `Options`. They arrive checked, as `self.options`."""

    @dataclass
    class Options:
        pass

    def __init__(self, options: Any, sizes: Sizes) -> None:
        super().__init__()
        self.options = options
        self.sizes = sizes


class Network(Part):
    """Turns mel frames into one vector per output frame.

    Set `width` to the vectors' length and `time_pool` to the number of mel frames per output frame.
    """

    width: int
    time_pool: int

    def forward(self, features: Tensor, mask: Tensor | None, embeddings: Tensor | None) -> Tensor:
        """(clip, mel frame, mel) to (clip, frame, width).

        `mask` is (clip, frame) and false on padding, or None if no clip is padded. `embeddings` is (clip, frame, size).
        """
        raise NotImplementedError
