"""Weak pooling: from frame probabilities to a clip's."""

import torch
from torch import Tensor, nn

from sedstudy.models.base import Part, Sizes
from sedstudy.options import Idle, Situation, Slot, is_plugin


class Pooling(Part):
    """Turns the probabilities of a clip's frames into the clip's. A subclass writes `forward`."""

    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        """Pools over time, for each class.

        Padding must not change the result, and a clip may have only one frame.

        Args:
            probabilities: (clip, frame, class), 0 on padding.
            weights: (clip, frame, class), the attention. 0 on padding and positive elsewhere.

        Returns:
            (clip, class) probabilities, from 0 to 1.
        """
        raise NotImplementedError


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """The mean over frames. Both arguments are (clip, frame, class), the result (clip, class)."""
    return (values * weights).sum(1) / weights.sum(1).clamp_min(1e-12)


class Mean(Pooling):
    """The mean of the frames, weighted by the attention alone."""

    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean(probabilities, weights)


class Max(Pooling):
    """The highest frame, once each is scaled by its attention over the highest attention."""

    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return (probabilities * weights).amax(1) / weights.amax(1)


class LinearSoftmax(Pooling):
    """A mean in which each frame is also weighted by its own probability."""

    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean(probabilities, weights * probabilities)


class ExpSoftmax(Pooling):
    """A mean in which each frame is also weighted by the exponential of its probability."""

    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean(probabilities, weights * probabilities.exp())


class Auto(Pooling):
    """Exponential softmax whose sharpness is learned per class, starting at 1."""

    def __init__(self, options: Pooling.Options, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        self.alpha = nn.Parameter(torch.ones(sizes.classes))

    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        exponents = (self.alpha * probabilities).masked_fill(weights == 0, -torch.inf)
        # Taking off the highest leaves the mean as it is, and keeps `exp` from overflowing.
        highest = exponents.amax(1, keepdim=True).detach()
        return weighted_mean(probabilities, weights * (exponents - highest).exp())


def why_nothing_is_pooled(situation: Situation) -> Idle | None:
    """Tells why neither training nor post-processing reads the pooled output, if that is so."""
    settings = situation.settings
    post_reads_tags = settings.get("post.tags") or is_plugin(settings["post.type"])
    if situation.weak_loss_acts or situation.teacher_acts or post_reads_tags:
        return None
    return Idle("there is neither a weak nor a consistency loss")


POOLING = Slot(
    key="pooling.type",
    prefix="pooling",
    base=Pooling,
    built_in={
        "mean": Mean,
        "max": Max,
        "linear_softmax": LinearSoftmax,
        "exp_softmax": ExpSoftmax,
        "auto": Auto,
    },
    default="mean",
    description="How frame probabilities become a clip's.",
    idle=why_nothing_is_pooled,
)
