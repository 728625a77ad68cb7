"""Weak pooling: from frame probabilities to a clip's."""

import torch
from torch import Tensor, nn

from sedstudy.models.base import Part, Sizes
from sedstudy.options import Slot


class Pooling(Part):
    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        """Both (clip, frame, class), to (clip, class). `weights` is the attention, and 0 on padding."""
        raise NotImplementedError


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1) / weights.sum(1).clamp_min(1e-12)


class Mean(Pooling):
    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean(probabilities, weights)


class Max(Pooling):
    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return (probabilities * weights).amax(1) / weights.amax(1)


class LinearSoftmax(Pooling):
    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean(probabilities, weights * probabilities)


class ExpSoftmax(Pooling):
    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean(probabilities, weights * probabilities.exp())


class Auto(Pooling):
    """Exponential softmax whose sharpness is learned per class, starting at 1."""

    def __init__(self, options: Pooling.Options, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        self.alpha = nn.Parameter(torch.ones(sizes.classes))

    def forward(self, probabilities: Tensor, weights: Tensor) -> Tensor:
        exponents = (self.alpha * probabilities).masked_fill(weights == 0, -torch.inf)
        return weighted_mean(
            probabilities, weights * (exponents - exponents.amax(1, keepdim=True).detach()).exp()
        )


POOLING = Slot(
    "pooling.type",
    "pooling",
    Pooling,
    {
        "mean": Mean,
        "max": Max,
        "linear_softmax": LinearSoftmax,
        "exp_softmax": ExpSoftmax,
        "auto": Auto,
    },
    "mean",
    "How frame probabilities become a clip's.",
)
