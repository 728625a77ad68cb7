"""What every choosable part of a model has in common."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


def takes_cpu_shortcuts(values: Tensor) -> bool:
    """Whether to use the hand-written CPU operations, which cannot be traced or compiled."""
    is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return values.device.type == "cpu" and not is_recorded


@dataclass(frozen=True)
class Sizes:
    """The sizes that a part is built for, which are known only once the data is read."""

    classes: int
    mels: int
    annotators: int = 0
    """How many crowd annotators there are, or 0 without crowd labels."""
    embedding: int = 0
    """Width of the pretrained embeddings, or 0 without them."""
    hidden: int = 0
    """Width of the network's output. Only attention is told."""


class Part(nn.Module):
    """The base of every piece of a model that a space file can choose.

    To give a part options, declare them in a nested dataclass named `Options`. Keep all of its
    state in parameters or buffers, and draw random numbers from torch's generator, so that a
    trial can be resumed.

    Args:
        options: An instance of the part's `Options`, already checked. Kept as `self.options`.
        sizes: The sizes of the data. Kept as `self.sizes`.
    """

    @dataclass
    class Options:
        pass

    def __init__(self, options: Any, sizes: Sizes) -> None:
        super().__init__()
        self.options = options
        self.sizes = sizes


class Network(Part):
    """Turns mel frames into one vector per output frame.

    A subclass sets both attributes in `__init__`, and writes `forward`.

    Attributes:
        width: The length of each output vector.
        time_pool: The number of mel frames per output frame.
    """

    width: int
    time_pool: int

    def forward(self, features: Tensor, mask: Tensor | None, embeddings: Tensor | None) -> Tensor:
        """Computes the vectors that the classifier and the attention read.

        What lies in a clip's padding must not change the output at its other frames.

        Args:
            features: (clip, mel frame, mel), scaled as `input.scaling` says. There are
                `time_pool` mel frames for each output frame.
            mask: (clip, frame), false on padding. None if no clip is padded.
            embeddings: (clip, frame, sizes.embedding), or None without pretrained embeddings.

        Returns:
            (clip, frame, width).
        """
        raise NotImplementedError
