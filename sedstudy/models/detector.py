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
    logits: Tensor
    """(clip, frame, class)"""
    frames: Tensor
    """Their probabilities."""
    tags: Tensor
    """(clip, class)"""


class Detector(nn.Module):
    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__()
        # The network comes first, so that one seed gives it the same weights under any head.
        self.network: Network = NETWORK.build(settings, sizes)
        self.classifier = nn.Linear(self.network.width, sizes.classes)
        self.attention = ATTENTION.build(
            settings, dataclasses.replace(sizes, hidden=self.network.width)
        )
        self.pooling = POOLING.build(settings, sizes)

    def forward(
        self,
        decibels: Tensor,
        mask: Tensor | None = None,
        embeddings: Tensor | None = None,
        bf16: bool = False,
    ) -> DetectorOutput:
        """`decibels` is (clip, mel frame, mel). `mask` is (clip, frame) and false on padding."""
        features = scale_per_clip(decibels, mask)
        with torch.autocast("cuda" if decibels.is_cuda else "cpu", torch.bfloat16, enabled=bf16):
            hidden = self.network(features, mask, embeddings)
        hidden = hidden.float()
        valid = hidden.new_ones(hidden.shape[:2], dtype=torch.bool) if mask is None else mask
        logits = self.classifier(hidden)
        frames = logits.sigmoid()
        weights = self.attention(hidden, valid) * valid[..., None]
        return DetectorOutput(logits, frames, self.pooling(frames * valid[..., None], weights))


def scale_per_clip(decibels: Tensor, mask: Tensor | None) -> Tensor:
    """Each clip's own frames to [0, 1], and its padding to 0."""
    values = decibels.clamp(*DECIBEL_RANGE)
    lows, highs = values.amin(2, keepdim=True), values.amax(2, keepdim=True)
    if mask is not None:
        padding = ~mask.repeat_interleave(values.shape[1] // mask.shape[1], 1)[..., None]
        lows, highs = lows.masked_fill(padding, torch.inf), highs.masked_fill(padding, -torch.inf)
    low, high = lows.amin(1, keepdim=True), highs.amax(1, keepdim=True)
    values = values.sub_(low).div_(high - low + 1e-8)
    return values if mask is None else values.masked_fill_(padding, 0)
