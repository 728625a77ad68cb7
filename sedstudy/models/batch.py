"""One training batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

EXACT = -1
"""The annotator of labels that go through no crowd layer."""
UNKNOWN = float("nan")
"""The label or tag of a class that is neither present nor absent. It counts in no loss."""


@dataclass(frozen=True)
class Batch:
    """The clips and labels of one training step.

    The strong and crowd clips come first, then the weak, then the unlabeled. Frame labels come as
    annotations, of which each strong or crowd clip has one or more.
    """

    decibels: Tensor
    """(clip, mel frame, mel)"""
    embeddings: Tensor | None
    """(clip, frame, size)"""
    mask: Tensor
    """(clip, frame), false on padding."""
    padded: bool
    """Whether `mask` may be false anywhere. Reading that from `mask` would wait for a GPU."""
    strong_clips: int
    """The number of strong and crowd clips."""
    labels: Tensor
    """(annotation, frame, class)"""
    label_clips: Tensor
    """(annotation,), the index of each annotation's clip."""
    label_annotators: Tensor
    """(annotation,), the index of each annotation's annotator, or `EXACT`."""
    label_shares: Tensor
    """(annotation,), how much each annotation counts."""
    tags: Tensor
    """(weak clip, class)"""
    weak_windows: list[int] | None = None
    """Set where weak clips are longer than a window. Each "weak clip" above is then one window,
    and this tells how many in a row belong to each recording."""


def to_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """Turns an array into a tensor on `device`. float64 becomes float32."""
    if values.dtype == np.float64:
        values = values.astype(np.float32)
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        # With pinned memory the host goes on without waiting for the copy.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
