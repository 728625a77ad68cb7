"""Attention: how much each frame counts in pooling."""

import torch
from torch import Tensor, nn

from sedstudy.models.base import Part, Sizes
from sedstudy.models.pooling import why_nothing_is_pooled
from sedstudy.options import Idle, Situation, Slot

SMALLEST_WEIGHT = 1e-7


class Attention(Part):
    """Decides how much each frame counts when frames are pooled. A subclass writes `forward`."""

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Weighs each frame for each class.

        What lies in a clip's padding must not change the weights of its other frames.

        Args:
            hidden: (clip, frame, sizes.hidden), the network's output.
            mask: (clip, frame), false on padding.

        Returns:
            (clip, frame, class) positive weights, which need not sum to 1. The caller sets those
            on padding to 0.
        """
        raise NotImplementedError


class NoAttention(Attention):
    """Gives every frame the same weight."""

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return hidden.new_ones(*mask.shape, self.sizes.classes)


class _LinearAttention(Attention):
    def __init__(self, options: Attention.Options, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        self.linear = nn.Linear(sizes.hidden, sizes.classes)


class ClassAttention(_LinearAttention):
    """Weighs frames by a softmax over classes, as the DCASE baseline does."""

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return self.linear(hidden).softmax(2).clamp(SMALLEST_WEIGHT, 1)


class TimeAttention(_LinearAttention):
    """Weighs frames by a softmax over time."""

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        logits = self.linear(hidden).masked_fill(~mask[..., None], -torch.inf)
        return logits.softmax(1).clamp(SMALLEST_WEIGHT, 1)


def _why_idle(situation: Situation) -> Idle | None:
    if unpooled := why_nothing_is_pooled(situation):
        return unpooled
    if situation.classes == 1 and situation.settings["model.attention"] == "class":
        return Idle("a softmax over one class does nothing", same_as="none")
    return None


ATTENTION = Slot(
    key="model.attention",
    prefix="attention",
    base=Attention,
    built_in={"none": NoAttention, "class": ClassAttention, "time": TimeAttention},
    default="class",
    description=(
        "The weights that pooling gives to frames: equal, a softmax over classes, "
        "or a softmax over time."
    ),
    idle=_why_idle,
)
