"""Compiles a step's forward and backward pass, so that one compilation serves a whole run."""

import dataclasses
from collections.abc import Callable

import torch
from torch import Tensor, nn

from sedstudy.models.batch import EXACT, Batch
from sedstudy.models.crnn import Crnn

MIXUP_COPIES = 2
BACKEND = "inductor"

Losses = Callable[[Batch, float | Tensor], Tensor]


class CompiledLosses:
    """Calls a compiled copy of a function, with arguments whose shapes and types never change.

    Args:
        losses: From an augmented batch and the ramp to the losses.
        model: Holds the networks that it runs.

    Attributes:
        annotations_per_clip: The most that a clip has before augmentation.
    """

    def __init__(self, losses: Losses, model: nn.Module) -> None:
        self.annotations_per_clip = 1
        self._plain = losses
        self._rows = 0
        # A worker trains one run after another, and torch stops compiling after eight versions.
        torch.compiler.reset()
        for network in model.modules():
            if isinstance(network, Crnn):
                # The compiler cannot take a GRU, which cuDNN fuses by itself.
                network.recur = torch.compiler.disable(network.recur)  # type: ignore[method-assign]
        self._compiled = torch.compile(losses, dynamic=False, backend=BACKEND)

    def __call__(self, batch: Batch, ramp: float) -> Tensor:
        """Returns what the function does, but for rounding and the draws of dropout."""
        if batch.weak_windows:
            # Whole weak recordings make batches of any size.
            return self._plain(batch, ramp)
        foreseen = MIXUP_COPIES * batch.strong_clips * self.annotations_per_clip
        self._rows = max(self._rows, foreseen, len(batch.labels))
        return self._compiled(_with_rows(batch, self._rows), batch.decibels.new_full((), ramp))


def _with_rows(batch: Batch, rows: int) -> Batch:
    """Fills a batch up with annotations that count for nothing, and has its mask always read."""

    def filled(values: Tensor, value: int = 0) -> Tensor:
        return torch.cat([values, values.new_full((rows - len(values), *values.shape[1:]), value)])

    return dataclasses.replace(
        batch,
        padded=True,
        labels=filled(batch.labels),
        label_clips=filled(batch.label_clips),
        label_annotators=filled(batch.label_annotators, EXACT),
        label_shares=filled(batch.label_shares),
    )
