"""The losses of the strong and the weak branch."""

from dataclasses import dataclass

from torch import Tensor

from sedstudy.models.base import Part
from sedstudy.options import Idle, Situation, Slot, option

SMALLEST_PROBABILITY = 1e-12


class Loss(Part):
    """Compares probabilities with labels. A subclass writes `forward`.

    The same class can serve both branches. In the strong branch each "clip" is one annotation of a
    clip. In the weak branch each clip has one frame, which holds its pooled output.
    """

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Computes the weighted mean loss over clips, frames and classes.

        Args:
            probabilities: (clip, frame, class). They can be exactly 0 or 1, and the loss and its
                gradient must be finite there too.
            targets: (clip, frame, class), from 0 to 1. Mixup and soft labels give values between.
            weights: (clip, frame, 1). 0 on padding, and otherwise the clip's share, which mixup
                makes less than 1.

        Returns:
            A scalar.
        """
        raise NotImplementedError


def cross_entropy(
    probabilities: Tensor,
    targets: Tensor,
    weights: Tensor,
    on: Tensor | float = 1,
    off: Tensor | float = 1,
) -> Tensor:
    """The mean binary cross-entropy, of arguments as `Loss.forward` describes them.

    `on` multiplies the term of active targets, and `off` the term of inactive ones.
    """
    # Not torch's own: on a GPU it answers NaN with an assertion that ends the process.
    active = targets * probabilities.clamp_min(SMALLEST_PROBABILITY).log()
    inactive = (1 - targets) * (1 - probabilities).clamp_min(SMALLEST_PROBABILITY).log()
    weighted = (on * active + off * inactive) * weights
    classes = targets.shape[2]
    return -weighted.sum() / (weights.sum() * classes)


class Bce(Loss):
    """Plain binary cross-entropy."""

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return cross_entropy(probabilities, targets, weights)


class Balanced(Loss):
    """Weighs active targets by the batch's share of inactive ones, and the other way round.

    This is the loss of Castorena, Cobos and Ferri.
    """

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        clip_shares = weights.amax((1, 2))
        valid = weights > 0
        frame_activity = targets.mean(2, keepdim=True) * valid
        clip_activity = frame_activity.sum((1, 2)) / valid.sum((1, 2)).clamp_min(1)
        active_share = ((clip_shares * clip_activity).sum() + 1) / (clip_shares.sum() + 1)
        return cross_entropy(probabilities, targets, weights, on=1 - active_share, off=active_share)


def _power(base: Tensor, exponent: float) -> Tensor:
    # The slope of a root is infinite at 0.
    return base.clamp_min(SMALLEST_PROBABILITY) ** exponent


class Focal(Loss):
    """Cross-entropy in which targets that are already predicted well count less."""

    @dataclass
    class Options:
        gamma: float = option(2.0, "How much less an easy target counts.", ge=0, le=10)

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        on = _power(1 - probabilities, self.options.gamma)
        off = _power(probabilities, self.options.gamma)
        return cross_entropy(probabilities, targets, weights, on, off)


class AsymmetricFocal(Loss):
    """Focal loss with one exponent for active targets and another for inactive ones.

    See Imoto et al., arXiv 2102.01927.
    """

    @dataclass
    class Options:
        gamma: float = option(0.0625, "How much less an easy active target counts.", ge=0, le=10)
        zeta: float = option(1.0, "How much less an easy inactive target counts.", ge=0, le=10)

    def forward(self, probabilities: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        on = _power(1 - probabilities, self.options.gamma)
        off = _power(probabilities, self.options.zeta)
        return cross_entropy(probabilities, targets, weights, on, off)


def _why_strong_is_idle(situation: Situation) -> Idle | None:
    if not situation.has_frame_labels:
        return Idle("the data has no strong or crowd clips")
    return None if situation.strong_loss_acts else Idle("the strong loss has no weight")


def _why_weak_is_idle(situation: Situation) -> Idle | None:
    if not situation.has_tags:
        return Idle("the data has no weak clips, and loss.weak.from_strong is off")
    return None if situation.weak_loss_acts else Idle("the weak loss has no weight")


_LOSSES = {"bce": Bce, "balanced": Balanced, "focal": Focal, "asymmetric_focal": AsymmetricFocal}
STRONG_LOSS = Slot(
    key="loss.strong.type",
    prefix="loss.strong",
    base=Loss,
    built_in=_LOSSES,
    default="bce",
    description="The loss on strong and crowd clips' frames.",
    idle=_why_strong_is_idle,
)
WEAK_LOSS = Slot(
    key="loss.weak.type",
    prefix="loss.weak",
    base=Loss,
    built_in=_LOSSES,
    default="bce",
    description="The loss on weak clips' pooled output.",
    idle=_why_weak_is_idle,
)
