"""Attention: how much each frame counts in pooling."""

import torch
from torch import Tensor, nn

from sedstudy.models.base import Part, Sizes
from sedstudy.options import Slot

SMALLEST_WEIGHT = 1e-7


class Attention(Part):
    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """(clip, frame, sizes.hidden) to positive (clip, frame, class). `mask` is (clip, frame), false on padding."""
        raise NotImplementedError


class NoAttention(Attention):
    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return hidden.new_ones(*mask.shape, self.sizes.classes)


class _LinearAttention(Attention):
    def __init__(self, options: Attention.Options, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        self.linear = nn.Linear(sizes.hidden, sizes.classes)


class ClassAttention(_LinearAttention):
    """The DCASE baseline's: a softmax over classes."""

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return self.linear(hidden).softmax(2).clamp(SMALLEST_WEIGHT, 1)


class TimeAttention(_LinearAttention):
    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return (
            self.linear(hidden)
            .masked_fill(~mask[..., None], -torch.inf)
            .softmax(1)
            .clamp(SMALLEST_WEIGHT, 1)
        )


ATTENTION = Slot(
    "model.attention",
    "attention",
    Attention,
    {"none": NoAttention, "class": ClassAttention, "time": TimeAttention},
    "class",
    "The weights that pooling gives to frames: equal, a softmax over classes, or a softmax over time.",
)
