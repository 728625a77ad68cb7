"""The CRNN's convolution blocks.

They take and return (clip, channel, time, frequency), stored with the channels last in memory.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sedstudy.models.base import takes_cpu_shortcuts
from sedstudy.models.dropout import dropout
from sedstudy.models.gating import gate_drop_pool

BATCH_NORM_EPS = 1e-3


class FrequencyDynamicConvolution(nn.Module):
    """A convolution that mixes basis kernels with weights that differ per frequency bin.

    See Nam et al., arXiv 2203.15296.

    Args:
        inputs: The number of input channels.
        outputs: The number of output channels.
        kernels: The number of basis kernels.
        temperature: The temperature of the softmax that gives the weights.
    """

    def __init__(self, inputs: int, outputs: int, kernels: int, temperature: float) -> None:
        super().__init__()
        self.kernels = kernels
        self.temperature = temperature
        self.bases = nn.Conv2d(inputs, kernels * outputs, 3, padding=1)
        hidden = max(inputs // 4, 4)
        self.chooser = nn.Sequential(
            nn.Conv1d(inputs, hidden, 3, padding=1, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Conv1d(hidden, kernels, 1),
        )

    def forward(self, values: Tensor, valid_share: Tensor | None) -> Tensor:
        """Convolves `values`, keeping their time and frequency sizes.

        Args:
            values: (clip, channel, time, frequency), 0 on padding.
            valid_share: (clip,), the share of each clip that is not padding. None if none is.
        """
        over_time = values.mean(2)
        if valid_share is not None:
            over_time = over_time / valid_share[:, None, None]
        mixture = (self.chooser(over_time) / self.temperature).softmax(1)
        # The next two are laid out as (clip, time, frequency, kernel, channel).
        bases = self.bases(values).permute(0, 2, 3, 1).unflatten(3, (self.kernels, -1))
        weights = mixture.transpose(1, 2)[:, None, :, :, None].to(bases.dtype)
        return (bases * weights).sum(3).permute(0, 3, 1, 2)


class Block(nn.Module):
    """One convolution of the CRNN, with the layers that follow it.

    Args:
        convolution: A plain or a frequency-dynamic convolution.
        channels: The number of its output channels.
        pool: The pooling over time and over frequency.
        gated: If true, batch norm, a gate, dropout and average pooling follow. Otherwise max
            pooling, batch norm, ReLU and dropout do.
        rate: The dropout rate.
        momentum: The newest batch's share in batch norm's running statistics.
    """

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
        self.pool = pool
        self.rate = rate

    def forward(self, values: Tensor, valid_share: Tensor | None) -> Tensor:
        """Convolves and pools `values`. Only a frequency-dynamic convolution uses `valid_share`."""
        if isinstance(self.convolution, FrequencyDynamicConvolution):
            values = self.convolution(values, valid_share)
        else:
            values = self.convolution(values)
        values = values.contiguous(memory_format=torch.channels_last)
        if self.gate is None:
            # Pooling first leaves the norm a fraction of the values.
            pooled = self.norm(functional.max_pool2d(values, self.pool)).permute(0, 2, 3, 1)
            return dropout(pooled.relu(), self.rate, self.training).permute(0, 3, 1, 2)
        values = self.norm(values).permute(0, 2, 3, 1)
        if takes_cpu_shortcuts(values):
            rate = self.rate if self.training else 0
            return gate_drop_pool(values, self.gate, rate, self.pool).permute(0, 3, 1, 2)
        values = dropout(self.gate(values) * values.sigmoid(), self.rate, self.training)
        return functional.avg_pool2d(values.permute(0, 3, 1, 2), self.pool)
