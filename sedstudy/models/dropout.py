"""Dropout whose masks are cheap on a CPU, where `bernoulli_` costs more than the convolutions."""

import torch
from torch import Tensor


def random_keeps(size: int, rate: float) -> Tensor:
    """`size` decisions, false with probability `rate`: four from each random 64-bit word."""
    words = torch.empty((size + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    return words.view(torch.int16)[:size] >= min(round(rate * 2**16) - 2**15, 2**15 - 1)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0 or values.device.type != "cpu":
        return torch.nn.functional.dropout(values, rate, training)
    return values * random_keeps(values.numel(), rate).view(values.shape).to(values.dtype).div_(
        1 - rate
    )
