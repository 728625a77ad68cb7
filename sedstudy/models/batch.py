"""One training batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

EXACT = -1
"""The annotator of labels that go through no crowd layer."""


@dataclass(frozen=True)
class Batch:
    """Its clips are the strong and crowd ones, then the weak, then the unlabeled.

    Frame labels come as annotations, of which a clip has one or more.
    """

    decibels: Tensor
    """(clip, mel frame, mel)"""
    embeddings: Tensor | None
    """(clip, frame, size)"""
    mask: Tensor
    """(clip, frame), false on padding."""
    padded: bool
    """Whether `mask` may be false anywhere. Kept on the host so that no step waits for a GPU to say."""
    strong_clips: int
    labels: Tensor
    """(annotation, frame, class)"""
    label_clips: Tensor
    """Each annotation's clip."""
    label_annotators: Tensor
    label_shares: Tensor
    """How much each annotation counts."""
    tags: Tensor
    """(weak clip, class)"""


def to_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """Through pinned memory for a GPU, so that the host goes on without waiting. Doubles become floats."""
    tensor = torch.from_numpy(values.astype(np.float32) if values.dtype == np.float64 else values)
    return (
        tensor.pin_memory().to(device, non_blocking=True)
        if device.type == "cuda"
        else tensor.to(device)
    )
