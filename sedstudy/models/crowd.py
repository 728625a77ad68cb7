"""Crowd layers: how each annotator would label what the network hears.

They act in training only. Inference uses the network's output as it is. See Rodrigues and
Pereira, 2018.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from sedstudy.models.base import Part, Sizes
from sedstudy.options import Idle, Situation, Slot, option

PROBABILITY_MARGIN = 1e-6
START_RELIABILITY = 0.99


class CrowdLayer(Part):
    """Predicts each annotator's labels from the network's output.

    A subclass writes `forward`, and `penalty` if it has one. Its parameters have no weight decay.
    If it has an option named `lr_scale`, that multiplies their learning rate.
    """

    merge: ClassVar[Literal["majority", "soft"] | None] = None
    """If set, a clip's annotations become one label before the loss: their vote or their mean."""

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        """Gives the probabilities that the strong loss compares with each annotation.

        Args:
            logits: (annotation, frame, class), the model's logits for each annotation's clip.
            annotators: (annotation,), the index of each annotation's annotator, which is less
                than `sizes.annotators`.

        Returns:
            (annotation, frame, class), how likely the annotator is to mark the class there.
        """
        raise NotImplementedError

    def penalty(self) -> Tensor | float:
        """Returns a scalar that is added to the loss at every step."""
        return 0.0


class NoLayer(CrowdLayer):
    """Trains against every annotation as it is."""

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        return logits.sigmoid()


class Majority(NoLayer):
    """Trains against the annotators' vote in each frame."""

    merge = "majority"


class Soft(NoLayer):
    """Trains against the annotators' mean in each frame."""

    merge = "soft"


@dataclass
class _LearnedOptions:
    lr_scale: float = option(
        10.0, "The layer's learning rate, as a multiple of the network's.", gt=0
    )


@dataclass
class _LinearOptions(_LearnedOptions):
    input: Literal["logits", "probabilities"] = option(
        "logits",
        "What the layer acts on. Probabilities are the crowd paper's form, "
        "and are clamped afterwards.",
    )
    centre: bool = option(
        True,
        "Holds the annotators' mean at the identity, so that what they share stays in the network.",
    )


class _Linear(CrowdLayer):
    """A linear map per annotator. Its parameters are the map's departure from the identity."""

    Options = _LinearOptions  # type: ignore[assignment]

    def __init__(self, options: _LinearOptions, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        shapes = self.shapes(sizes.classes)
        self.departures = nn.ParameterDict(
            {name: torch.zeros(sizes.annotators, *shapes[name]) for name in shapes}
        )

    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        """One annotator's parameter shapes, by kind: `matrix`, `scale` or `bias`."""
        raise NotImplementedError

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        on_logits = self.options.input == "logits"
        inputs = logits if on_logits else logits.sigmoid()
        outputs = inputs
        for name, departure in self.departures.items():
            if self.options.centre:
                departure = departure - departure.mean(0)
            own = departure.index_select(0, annotators)
            if name == "matrix":
                outputs = outputs + inputs @ own.mT
            elif name == "scale":
                outputs = outputs + inputs * own
            else:
                outputs = outputs + own
        if on_logits:
            return outputs.sigmoid()
        return outputs.clamp(PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)


class Scalar(_Linear):
    """Learns one factor per annotator."""

    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"scale": (1, 1)}


class Scale(_Linear):
    """Learns a factor per annotator and class."""

    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"scale": (1, classes)}


class Bias(_Linear):
    """Learns a bias per annotator and class."""

    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"bias": (1, classes)}


class ScaleBias(_Linear):
    """Learns a factor and a bias per annotator and class."""

    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"scale": (1, classes), "bias": (1, classes)}


class Matrix(_Linear):
    """Learns a matrix per annotator, which can turn one class into another."""

    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"matrix": (classes, classes)}


class Reliability(CrowdLayer):
    """Learns a sensitivity and a specificity per annotator and class.

    The output is then a probability without any clamping.
    """

    @dataclass
    class Options(_LearnedOptions):
        pull: float = option(
            0.01, "The weight of a penalty on the annotators' mean distance from perfect.", ge=0
        )

    def __init__(self, options: Options, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        start = math.log(START_RELIABILITY / (1 - START_RELIABILITY))
        self.rates = nn.Parameter(torch.full((sizes.annotators, 2, sizes.classes), start))

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        sensitivity, specificity = self.rates.sigmoid().index_select(0, annotators).split(1, dim=1)
        probabilities = logits.sigmoid()
        return sensitivity * probabilities + (1 - specificity) * (1 - probabilities)

    def penalty(self) -> Tensor:
        mean_error_rates = 1 - self.rates.sigmoid().mean(0)
        return self.options.pull * mean_error_rates.square().sum(0).mean()


def _why_idle(situation: Situation) -> Idle | None:
    if not situation.annotators:
        return Idle("the data has no annotators")
    settings = situation.settings
    kind = settings["crowd.type"]
    if not situation.strong_loss_acts:
        # A vote changes the tags that the weak loss takes from crowd clips. A layer does not.
        if not (situation.weak_loss_acts and settings["loss.weak.from_strong"]):
            return Idle("the strong loss has no weight")
        if kind != "none" and not CROWD.load(kind).merge:
            return Idle("the strong loss has no weight", same_as="none")
    if situation.annotators == 1 and (kind in ("majority", "soft") or settings.get("crowd.centre")):
        return Idle("there is only one annotator", same_as="none")
    return None


CROWD: Slot = Slot(
    key="crowd.type",
    prefix="crowd",
    base=CrowdLayer,
    built_in={
        "none": NoLayer,
        "majority": Majority,
        "soft": Soft,
        "scalar": Scalar,
        "scale": Scale,
        "bias": Bias,
        "scale_bias": ScaleBias,
        "matrix": Matrix,
        "reliability": Reliability,
    },
    default="none",
    description="How several annotators' labels are learned from.",
    idle=_why_idle,
)
