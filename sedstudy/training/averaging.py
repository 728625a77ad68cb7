"""A running average of a network's weights.

It takes the noise of a high learning rate out of the network's scores.
"""

import torch
from torch import Tensor, nn

POWER = 8
"""After n steps, the first m of them make up (m / n) ** POWER of the average.

So the average reaches back equally far, as a share of the run, whatever the run's length.
"""


@torch.no_grad()
def update_average(average: nn.Module, student: nn.Module, number: int) -> None:
    """Moves `average`, in place, towards the student as it is after step `number`, from 1."""
    averaged: list[Tensor] = list(average.parameters())
    latest: list[Tensor] = list(student.parameters())
    stored = average.state_dict()
    for name, buffer in student.named_buffers():
        if name not in stored:
            # A buffer that is never stored is a cache, and the average fills its own.
            continue
        if name.endswith(("running_mean", "running_var")):
            averaged.append(stored[name])
            latest.append(buffer)
        else:
            # A counter, or a plug-in's mask of infinities, has no average.
            stored[name].copy_(buffer)
    latest_share = 1 - (1 - 1 / number) ** POWER
    torch._foreach_lerp_(averaged, latest, latest_share)
