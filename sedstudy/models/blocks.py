"""The CRNN's convolution blocks. They work on (clip, channel, time, frequency), stored channels last."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sedstudy.models.dropout import dropout
from sedstudy.models.gating import gate_drop_pool

BATCH_NORM_EPS = 1e-3


class FrequencyDynamicConvolution(nn.Module):
    """Basis kernels, mixed with weights that differ per frequency bin (Nam et al., arXiv 2203.15296)."""

    def __init__(self, inputs: int, outputs: int, kernels: int, temperature: float) -> None:
        super().__init__()
        self.kernels, self.temperature = kernels, temperature
        self.bases = nn.Conv2d(inputs, kernels * outputs, 3, padding=1)
        hidden = max(inputs // 4, 4)
        self.chooser = nn.Sequential(
            nn.Conv1d(inputs, hidden, 3, padding=1, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Conv1d(hidden, kernels, 1),
        )

    def forward(self, values: Tensor, valid_share: Tensor | None) -> Tensor:
        over_time = (
            values.mean(2) if valid_share is None else values.mean(2) / valid_share[:, None, None]
        )
        mixture = (self.chooser(over_time) / self.temperature).softmax(1)
        bases = self.bases(values).permute(0, 2, 3, 1).unflatten(3, (self.kernels, -1))
        return (bases * mixture.mT[:, None, :, :, None].to(bases.dtype)).sum(3).permute(0, 3, 1, 2)


class Block(nn.Module):
    """A convolution, then norm, gate, dropout and average pooling, or max pooling, norm, ReLU and dropout."""

    def __init__(
        self,
        convolution: nn.Module,
        channels: int,
        pool: tuple[int, int],
        gated: bool,
        rate: float,
        momentum: float,
    ) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm = nn.BatchNorm2d(channels, eps=BATCH_NORM_EPS, momentum=momentum)
        self.gate = nn.Linear(channels, channels) if gated else None
        self.pool, self.rate = pool, rate

    def forward(self, values: Tensor, valid_share: Tensor | None) -> Tensor:
        dynamic = isinstance(self.convolution, FrequencyDynamicConvolution)
        values = self.convolution(values, valid_share) if dynamic else self.convolution(values)
        values = values.contiguous(memory_format=torch.channels_last)
        if self.gate is None:
            # Pooling first leaves the norm a fraction of the values.
            pooled = self.norm(functional.max_pool2d(values, self.pool)).permute(0, 2, 3, 1)
            return dropout(pooled.relu(), self.rate, self.training).permute(0, 3, 1, 2)
        values = self.norm(values).permute(0, 2, 3, 1)
        if values.device.type == "cpu":
            return gate_drop_pool(
                values, self.gate, self.rate if self.training else 0, self.pool
            ).permute(0, 3, 1, 2)
        values = dropout(self.gate(values) * values.sigmoid(), self.rate, self.training)
        return functional.avg_pool2d(values.permute(0, 3, 1, 2), self.pool)
