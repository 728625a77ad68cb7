"""A running average of a network's weights, which takes the noise of a high learning rate out of its scores."""

import torch
from torch import Tensor, nn

POWER = 8
"""After n steps, the first m of them make up (m / n) ** POWER of the average, so it scales with the run."""


@torch.no_grad()
def update_average(average: nn.Module, student: nn.Module, number: int) -> None:
    """Takes in the student as it is after step `number`, counted from 1."""
    averaged: list[Tensor] = list(average.parameters())
    latest: list[Tensor] = list(student.parameters())
    # A buffer that is never stored is a cache, and the average fills its own.
    stored = average.state_dict()
    for name, buffer in (
        (name, buffer) for name, buffer in student.named_buffers() if name in stored
    ):
        if name.endswith(("running_mean", "running_var")):
            averaged.append(stored[name])
            latest.append(buffer)
        else:
            # A counter, or a plug-in's mask of infinities, has no average.
            stored[name].copy_(buffer)
    torch._foreach_lerp_(averaged, latest, 1 - (1 - 1 / number) ** POWER)
