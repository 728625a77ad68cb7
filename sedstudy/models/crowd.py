"""Crowd layers: how each annotator would label what the network hears (Rodrigues and Pereira, 2018).

They act in training only. Inference uses the network's output as it is.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from sedstudy.models.base import Part, Sizes
from sedstudy.options import Slot, option

PROBABILITY_MARGIN = 1e-6
START_RELIABILITY = 0.99


class CrowdLayer(Part):
    merge: ClassVar[Literal["majority", "soft"] | None] = None
    """Set where a clip's annotations become one label before the loss."""

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        """(annotation, frame, class) logits to the probabilities for those annotations' `annotators`."""
        raise NotImplementedError

    def penalty(self) -> Tensor | float:
        """Added to the loss."""
        return 0.0


class NoLayer(CrowdLayer):
    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        return logits.sigmoid()


class Majority(NoLayer):
    merge = "majority"


class Soft(NoLayer):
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
        "What the layer acts on. Probabilities are the crowd paper's form, and are clamped afterwards.",
    )
    centre: bool = option(
        True,
        "Holds the annotators' mean at the identity, so that what they share stays in the network.",
    )


class _Linear(CrowdLayer):
    """Its parameters are each annotator's departure from the identity."""

    Options = _LinearOptions  # type: ignore[assignment]

    def __init__(self, options: _LinearOptions, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        shapes = self.shapes(sizes.classes)
        self.departures = nn.ParameterDict(
            {name: torch.zeros(sizes.annotators, *shapes[name]) for name in shapes}
        )

    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        raise NotImplementedError

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        on_logits = self.options.input == "logits"
        inputs = outputs = logits if on_logits else logits.sigmoid()
        for name, departure in self.departures.items():
            own = (
                departure - departure.mean(0) if self.options.centre else departure
            ).index_select(0, annotators)
            outputs = outputs + (
                inputs @ own.mT if name == "matrix" else inputs * own if name == "scale" else own
            )
        return (
            outputs.sigmoid()
            if on_logits
            else outputs.clamp(PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)
        )


class Scalar(_Linear):
    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"scale": (1, 1)}


class Scale(_Linear):
    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"scale": (1, classes)}


class Bias(_Linear):
    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"bias": (1, classes)}


class ScaleBias(_Linear):
    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"scale": (1, classes), "bias": (1, classes)}


class Matrix(_Linear):
    def shapes(self, classes: int) -> dict[str, tuple[int, ...]]:
        return {"matrix": (classes, classes)}


class Reliability(CrowdLayer):
    """A sensitivity and a specificity per annotator and class, so that the output stays a probability."""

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
        return self.options.pull * (1 - self.rates.sigmoid().mean(0)).square().sum(0).mean()


CROWD = Slot(
    "crowd.type",
    "crowd",
    CrowdLayer,
    {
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
    "none",
    "How several annotators' labels are learned from.",
)
