"""The convolutional recurrent network. Its defaults are the DCASE 2022 Task 4 baseline."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from sedstudy.models.base import Network, Sizes
from sedstudy.models.blocks import Block, FrequencyDynamicConvolution
from sedstudy.models.dropout import dropout
from sedstudy.models.recurrent import BiGru
from sedstudy.options import IdleFields, Situation, Slot, option


class Crnn(Network):
    """Convolution blocks, then bidirectional GRUs. Any embeddings are joined in between."""

    @dataclass
    class Options:
        filters: list[int] = option(
            [16, 32, 64, 128, 128, 128, 128], "Channels of each block.", min_length=1, max_length=32
        )
        time_pools: list[int] = option(
            [2, 2], "Pooling over time in the first blocks. The others have none."
        )
        frequency_pools: list[int] = option(
            [2], "Pooling over frequency per block. The last value repeats.", min_length=1
        )
        activation: Literal["gate", "relu"] = option(
            "gate", "A gate with average pooling, or ReLU with max pooling."
        )
        block: Literal["plain", "frequency_dynamic"] = option(
            "plain", "The convolution of every block but the first."
        )
        basis_kernels: int = option(4, "Kernels that a frequency-dynamic block mixes.", ge=2, le=16)
        temperature: float = option(31.0, "Temperature of the softmax that mixes them.", gt=0)
        dropout: float = option(0.5, "After each block and after the GRU.", ge=0, lt=1)
        norm_momentum: float = option(
            0.99, "The newest batch's share in batch norm's running statistics.", gt=0, le=1
        )
        rnn_size: int = option(128, "Units of each direction of the GRU.", ge=1, le=4096)
        rnn_layers: int = option(2, "Layers of the GRU. 0 leaves it out.", ge=0, le=16)

        def __post_init__(self) -> None:
            for name in ("filters", "time_pools", "frequency_pools"):
                values = getattr(self, name)
                if not all(1 <= value <= 4096 for value in values):
                    raise ValueError(f"model.{name} is {values}. Each should be from 1 to 4096.")
            if len(self.time_pools) > len(self.filters):
                raise ValueError(
                    f"model.time_pools {self.time_pools} is longer than "
                    f"model.filters {self.filters}. Shorten it."
                )

        def idle(self, situation: Situation) -> IdleFields:
            """Yields the options that cannot act, each with the reason."""
            if len(self.filters) == 1:
                yield "block", "the only block is always plain"
            if len(self.filters) == 1 or self.block == "plain":
                yield "basis_kernels", "no block is frequency-dynamic"
                yield "temperature", "no block is frequency-dynamic"
            if self.rnn_layers == 0:
                yield "rnn_size", "there is no GRU"

    def __init__(self, options: Options, sizes: Sizes) -> None:
        super().__init__(options, sizes)
        self.time_pool = math.prod(options.time_pools)
        self.blocks = nn.ModuleList()
        channels = 1
        bins = sizes.mels
        for index, filters in enumerate(options.filters):
            time_pool, frequency_pool = _pools_of_block(options, index, bins)
            convolution: nn.Module
            if options.block == "frequency_dynamic" and index > 0:
                convolution = FrequencyDynamicConvolution(
                    channels, filters, options.basis_kernels, options.temperature
                )
            else:
                convolution = nn.Conv2d(channels, filters, 3, padding=1)
            block = Block(
                convolution,
                channels=filters,
                pool=(time_pool, frequency_pool),
                gated=options.activation == "gate",
                rate=options.dropout,
                momentum=options.norm_momentum,
            )
            self.blocks.append(block)
            channels = filters
            bins //= frequency_pool
        self.width = channels * bins
        self.join = nn.Linear(self.width + sizes.embedding, self.width) if sizes.embedding else None
        self.recurrent = nn.ModuleList()
        for _ in range(options.rnn_layers):
            self.recurrent.append(BiGru(self.width, options.rnn_size))
            self.width = 2 * options.rnn_size

    def forward(self, features: Tensor, mask: Tensor | None, embeddings: Tensor | None) -> Tensor:
        # (clip, channel, time, frequency), with one channel.
        values = features[..., None].permute(0, 3, 1, 2)
        valid_share = None if mask is None else mask.float().mean(1)
        for block in self.blocks:
            if mask is not None:
                # Zeros past a clip's end are what the convolution pads a lone clip with.
                valid = mask.repeat_interleave(values.shape[2] // mask.shape[1], 1)
                values = values * valid[:, None, :, None]
            values = block(values, valid_share)
        # (clip, frame, frequency and channel)
        values = values.permute(0, 2, 3, 1).flatten(2)
        if self.join is not None and embeddings is not None:
            embeddings = nn.functional.layer_norm(embeddings, embeddings.shape[2:])
            embeddings = dropout(embeddings, self.options.dropout, self.training)
            values = self.join(torch.cat([values, embeddings.to(values.dtype)], 2))
        return dropout(self.recur(values, mask), self.options.dropout, self.training)

    def recur(self, values: Tensor, mask: Tensor | None) -> Tensor:
        """Runs the GRUs over (clip, frame, size) values."""
        # The GRUs stay in fp32: rounding errors would build up over the frames of a recurrence.
        with torch.autocast("cuda" if values.is_cuda else "cpu", enabled=False):
            values = values.float()
            for layer in self.recurrent:
                values = layer(values, mask)
        return values


def _pools_of_block(options: Crnn.Options, index: int, bins: int) -> tuple[int, int]:
    """A block's pooling over time, and over the `bins` frequencies that are left."""
    time_pool = options.time_pools[index] if index < len(options.time_pools) else 1
    last = len(options.frequency_pools) - 1
    frequency_pool = options.frequency_pools[min(index, last)]
    return time_pool, min(frequency_pool, bins)


NETWORK = Slot(
    key="model.type",
    prefix="model",
    base=Network,
    built_in={"crnn": Crnn},
    default="crnn",
    description="The network.",
)
