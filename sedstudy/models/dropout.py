"""Dropout whose masks are cheap on a CPU, where `bernoulli_` costs more than the convolutions."""

import torch
from torch import Tensor

from sedstudy.models.base import takes_cpu_shortcuts


def random_keeps(size: int, rate: float) -> Tensor:
    """Draws `size` booleans, each false with probability `rate`."""
    # Each random 64-bit word gives four 16-bit numbers, from -2**15 to 2**15 - 1.
    words = torch.empty((size + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    numbers = words.view(torch.int16)[:size]
    lowest_kept = min(round(rate * 2**16) - 2**15, 2**15 - 1)
    return numbers >= lowest_kept


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """In training, zeroes a share `rate` of `values` and scales up the rest, as torch's does."""
    if not training or rate == 0 or not takes_cpu_shortcuts(values):
        return torch.nn.functional.dropout(values, rate, training)
    keeps = random_keeps(values.numel(), rate).view(values.shape)
    return values * keeps.to(values.dtype).div_(1 - rate)
