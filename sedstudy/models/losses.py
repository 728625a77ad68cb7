"""The losses of the strong and the weak branch."""

from dataclasses import dataclass

from torch import Tensor

from sedstudy.models.base import Part
from sedstudy.options import Slot, option

SMALLEST_PROBABILITY = 1e-12


class Loss(Part):
    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """The mean loss over (clip, frame, class). The weak branch has one frame.

        `weights` is (clip, frame, 1): 0 on padding, and otherwise the clip's share, which mixup makes less than 1.
        """
        raise NotImplementedError


def cross_entropy(
    probabilities: Tensor,
    targets: Tensor,
    weights: Tensor,
    on: Tensor | float = 1,
    off: Tensor | float = 1,
) -> Tensor:
    """`on` and `off` scale the terms of active and inactive targets."""
    # Not torch's own: on a GPU it answers NaN with an assertion that ends the process.
    active = targets * probabilities.clamp_min(SMALLEST_PROBABILITY).log()
    inactive = (1 - targets) * (1 - probabilities).clamp_min(SMALLEST_PROBABILITY).log()
    return -((on * active + off * inactive) * weights).sum() / (weights.sum() * targets.shape[2])


class Bce(Loss):
    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return cross_entropy(probabilities, targets, weights)


class Balanced(Loss):
    """Castorena, Cobos and Ferri: each side is weighted by the other's share of the batch."""

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        shares = weights.amax((1, 2))
        activity = (targets.mean(2, keepdim=True) * (weights > 0)).sum((1, 2)) / (weights > 0).sum(
            (1, 2)
        ).clamp_min(1)
        active = ((shares * activity).sum() + 1) / (shares.sum() + 1)
        return cross_entropy(probabilities, targets, weights, 1 - active, active)


def _power(base: Tensor, exponent: float) -> Tensor:
    # The slope of a root is infinite at 0.
    return base.clamp_min(SMALLEST_PROBABILITY) ** exponent


class Focal(Loss):
    @dataclass
    class Options:
        gamma: float = option(2.0, "How much less an easy target counts.", ge=0, le=10)

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        gamma = self.options.gamma
        return cross_entropy(
            probabilities,
            targets,
            weights,
            _power(1 - probabilities, gamma),
            _power(probabilities, gamma),
        )


class AsymmetricFocal(Loss):
    """Imoto et al., arXiv 2102.01927."""

    @dataclass
    class Options:
        gamma: float = option(0.0625, "How much less an easy active target counts.", ge=0, le=10)
        zeta: float = option(1.0, "How much less an easy inactive target counts.", ge=0, le=10)

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        on, off = (
            _power(1 - probabilities, self.options.gamma),
            _power(probabilities, self.options.zeta),
        )
        return cross_entropy(probabilities, targets, weights, on, off)


_LOSSES = {"bce": Bce, "balanced": Balanced, "focal": Focal, "asymmetric_focal": AsymmetricFocal}
STRONG_LOSS = Slot(
    "loss.strong.type",
    "loss.strong",
    Loss,
    _LOSSES,
    "bce",
    "The loss on strong and crowd clips' frames.",
)
WEAK_LOSS = Slot(
    "loss.weak.type", "loss.weak", Loss, _LOSSES, "bce", "The loss on weak clips' pooled output."
)
