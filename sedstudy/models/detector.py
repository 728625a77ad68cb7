"""A whole model: input scaling, the network, the frame classifier, attention and pooling."""

import dataclasses
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sedstudy.models.attention import ATTENTION
from sedstudy.models.base import Network, Sizes
from sedstudy.models.crnn import NETWORK
from sedstudy.models.pooling import POOLING
from sedstudy.options import Settings

DECIBEL_RANGE = (-50.0, 80.0)


class DetectorOutput(NamedTuple):
    """What a detector hears in a batch of clips."""

    logits: Tensor
    """(clip, frame, class), before the sigmoid."""
    frames: Tensor
    """(clip, frame, class), each frame's probabilities."""
    tags: Tensor
    """(clip, class), each clip's pooled probabilities."""


class Detector(nn.Module):
    """Turns mels into probabilities per frame and per clip, with the parts that settings choose."""

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__()
        # The network comes first, so that one seed gives it the same weights under any head.
        self.network: Network = NETWORK.build(settings, sizes)
        self.classifier = nn.Linear(self.network.width, sizes.classes)
        attention_sizes = dataclasses.replace(sizes, hidden=self.network.width)
        self.attention = ATTENTION.build(settings, attention_sizes)
        self.pooling = POOLING.build(settings, sizes)

    def forward(
        self,
        decibels: Tensor,
        mask: Tensor | None = None,
        embeddings: Tensor | None = None,
        bf16: bool = False,
    ) -> DetectorOutput:
        """Scores a batch of clips.

        Args:
            decibels: (clip, mel frame, mel).
            mask: (clip, frame), false on padding. None if no clip is padded.
            embeddings: (clip, frame, size), or None without pretrained embeddings.
            bf16: Whether the network runs in bfloat16. The output is float32 either way.
        """
        features = scale_per_clip(decibels, mask)
        with torch.autocast("cuda" if decibels.is_cuda else "cpu", torch.bfloat16, enabled=bf16):
            hidden = self.network(features, mask, embeddings)
        hidden = hidden.float()
        valid = hidden.new_ones(hidden.shape[:2], dtype=torch.bool) if mask is None else mask
        logits = self.classifier(hidden)
        frames = logits.sigmoid()
        weights = self.attention(hidden, valid) * valid[..., None]
        tags = self.pooling(frames * valid[..., None], weights)
        return DetectorOutput(logits, frames, tags)


def scale_per_clip(decibels: Tensor, mask: Tensor | None) -> Tensor:
    """Scales each clip's own frames to [0, 1], and sets its padding to 0.

    Args:
        decibels: (clip, mel frame, mel). The result has the same shape.
        mask: (clip, frame), false on padding. None if no clip is padded.
    """
    values = decibels.clamp(*DECIBEL_RANGE)
    lows = values.amin(2, keepdim=True)
    highs = values.amax(2, keepdim=True)
    if mask is not None:
        time_pool = values.shape[1] // mask.shape[1]
        padding = ~mask.repeat_interleave(time_pool, 1)[..., None]
        lows = lows.masked_fill(padding, torch.inf)
        highs = highs.masked_fill(padding, -torch.inf)
    low = lows.amin(1, keepdim=True)
    high = highs.amax(1, keepdim=True)
    values = values.sub_(low).div_(high - low + 1e-8)
    return values if mask is None else values.masked_fill_(padding, 0)
