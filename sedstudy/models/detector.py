"""A whole model: input scaling, the network, the frame classifier, attention and pooling."""

import dataclasses
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sedstudy.models.attention import ATTENTION
from sedstudy.models.base import Network, Sizes
from sedstudy.models.crnn import NETWORK
from sedstudy.models.pooling import POOLING
from sedstudy.models.scaling import InputOptions, scale_per_clip
from sedstudy.options import Settings, options_from


class DetectorOutput(NamedTuple):
    """What a detector hears in a batch of clips."""

    logits: Tensor
    """(clip, frame, class), before the sigmoid."""
    frames: Tensor
    """(clip, frame, class), each frame's probabilities."""
    tags: Tensor
    """(clip, class), each clip's pooled probabilities."""
    weights: Tensor
    """(clip, frame, class), the attention. 0 on padding."""


class Detector(nn.Module):
    """Turns mels into probabilities per frame and per clip, with the parts that settings choose."""

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__()
        self.scaling = options_from(settings, "input", InputOptions).scaling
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
        features = scale_per_clip(decibels, mask, self.scaling)
        with torch.autocast("cuda" if decibels.is_cuda else "cpu", torch.bfloat16, enabled=bf16):
            hidden = self.network(features, mask, embeddings)
        hidden = hidden.float()
        valid = hidden.new_ones(hidden.shape[:2], dtype=torch.bool) if mask is None else mask
        logits = self.classifier(hidden)
        frames = logits.sigmoid()
        weights = self.attention(hidden, valid) * valid[..., None]
        tags = self.pooling(frames * valid[..., None], weights)
        return DetectorOutput(logits, frames, tags, weights)

    def pool_together(self, output: DetectorOutput, first: int, counts: list[int]) -> Tensor:
        """Pools windows that belong to one recording as if they were one clip.

        Args:
            output: What `forward` gave for a batch.
            first: The place of the first such window in the batch.
            counts: How many windows in a row belong to each recording.

        Returns:
            (recording, class).
        """

        def joined(values: Tensor) -> Tensor:
            recordings = values[first : first + sum(counts)].split(counts)
            by_frame = [windows.flatten(0, 1) for windows in recordings]
            return nn.utils.rnn.pad_sequence(by_frame, batch_first=True)

        weights = joined(output.weights)
        return self.pooling(joined(output.frames) * (weights > 0), weights)
