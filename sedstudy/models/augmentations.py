"""Augmentations. Each returns a new batch in which labels, masks and embeddings have moved with the features."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sedstudy.models.base import Part
from sedstudy.models.batch import Batch, to_device
from sedstudy.options import Slot, option

NEPERS_PER_DECIBEL = math.log(10) / 20
SILENCE = -100.0


class Augmentation(Part):
    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        """Draw from `random` or from torch's own generator, so that a resumed trial repeats the draws."""
        raise NotImplementedError


def _beside(values: np.ndarray, other: Tensor) -> Tensor:
    return to_device(values, other.device)


def _time_pool(batch: Batch) -> int:
    return batch.decibels.shape[1] // batch.mask.shape[1]


class Mixup(Augmentation):
    """Mixes strong clips with each other, and weak clips with each other, on the linear mel scale."""

    @dataclass
    class Options:
        probability: float = option(0.5, "The share of batches that are mixed.", ge=0, le=1)
        alpha: float = option(0.2, "The weight is drawn from Beta(alpha, alpha).", gt=0)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        strong, weak = batch.strong_clips, len(batch.tags)
        strong_share, weak_share = random.beta(self.options.alpha, self.options.alpha, 2).tolist()
        order = np.concatenate([random.permutation(strong), strong + random.permutation(weak)])
        partners, hosts = _beside(order, batch.mask), _beside(np.argsort(order), batch.mask)
        shares = _beside(np.repeat([strong_share, weak_share], [strong, weak]), batch.mask)[
            :, None, None
        ]
        mixed = len(order)

        def blend(values: Tensor) -> Tensor:
            return torch.lerp(values[partners], values[:mixed], shares)

        heard = batch.mask[:mixed, :, None]
        linear = (batch.decibels[:mixed] * NEPERS_PER_DECIBEL).exp() * heard.repeat_interleave(
            _time_pool(batch), 1
        )
        decibels = (blend(linear).log() / NEPERS_PER_DECIBEL).clamp_min(SILENCE)
        embeddings = batch.embeddings
        if embeddings is not None:
            embeddings = torch.cat([blend(embeddings[:mixed] * heard), embeddings[mixed:]])
        # A guest's annotations together count as its share of the host's, however many of each there are.
        per_clip = batch.label_shares.new_zeros(mixed).index_add_(
            0, batch.label_clips, batch.label_shares
        )
        guest_shares = (
            batch.label_shares * per_clip[hosts[batch.label_clips]] / per_clip[batch.label_clips]
        )
        # Annotations stay apart, each with its clip's share and its own annotator. For a loss that is linear
        # in the target this equals soft labels, and it never puts one annotator's labels under another's layer.
        return replace(
            batch,
            decibels=torch.cat([decibels, batch.decibels[mixed:]]),
            embeddings=embeddings,
            mask=torch.cat([batch.mask[:mixed] | batch.mask[partners], batch.mask[mixed:]]),
            labels=batch.labels.repeat(2, 1, 1),
            label_clips=torch.cat([batch.label_clips, hosts[batch.label_clips]]),
            label_annotators=batch.label_annotators.repeat(2),
            label_shares=torch.cat(
                [batch.label_shares * strong_share, guest_shares * (1 - strong_share)]
            ),
            tags=torch.lerp(batch.tags[partners[strong:] - strong], batch.tags, weak_share),
        )


class TimeShift(Augmentation):
    """Rotates each clip within its own length, by whole frames."""

    @dataclass
    class Options:
        probability: float = option(0.0, "The share of batches that are shifted.", ge=0, le=1)
        share: float = option(
            0.5, "The largest shift either way, as a share of the clip.", gt=0, le=0.5
        )

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        lengths = batch.mask.sum(1, keepdim=True)
        shifts = (
            _beside(random.uniform(-1, 1, (len(lengths), 1)) * self.options.share, lengths)
            .mul(lengths)
            .round()
            .long()
        )
        frames = torch.arange(batch.mask.shape[1], device=lengths.device)
        source = torch.where(batch.mask, (frames - shifts) % lengths, frames)

        def rotate(values: Tensor, order: Tensor) -> Tensor:
            by_frame = values.unflatten(1, (len(frames), -1))
            return by_frame[torch.arange(len(order), device=order.device)[:, None], order].flatten(
                1, 2
            )

        return replace(
            batch,
            decibels=rotate(batch.decibels, source),
            embeddings=None if batch.embeddings is None else rotate(batch.embeddings, source),
            labels=rotate(batch.labels, source[batch.label_clips]),
        )


def _stretches(random: np.random.Generator, share: float, positions: Tensor) -> Tensor:
    """One random stretch per clip, among `positions` from 0 to 1."""
    widths = random.uniform(0, share, (len(positions), 1))
    starts = random.uniform(0, 1 - widths)
    return (positions >= _beside(starts, positions)) & (
        positions < _beside(starts + widths, positions)
    )


def _quietest(batch: Batch) -> Tensor:
    """Each clip's lowest value. Anything lower would change how the whole clip is scaled."""
    padding = ~batch.mask.repeat_interleave(_time_pool(batch), 1)
    return batch.decibels.amin(2).masked_fill(padding, torch.inf).amin(1)[:, None, None]


class TimeMask(Augmentation):
    """Silences a stretch of each clip, and its frame labels with it."""

    @dataclass
    class Options:
        probability: float = option(0.0, "The share of batches that are masked.", ge=0, le=1)
        share: float = option(0.1, "The longest stretch, as a share of the clip.", gt=0, lt=1)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        frames = torch.arange(batch.mask.shape[1], device=batch.mask.device) + 0.5
        hidden = _stretches(random, self.options.share, frames / batch.mask.sum(1, keepdim=True))[
            ..., None
        ]
        return replace(
            batch,
            decibels=torch.where(
                hidden.repeat_interleave(_time_pool(batch), 1), _quietest(batch), batch.decibels
            ),
            embeddings=None
            if batch.embeddings is None
            else batch.embeddings.masked_fill(hidden, 0),
            labels=batch.labels.masked_fill(hidden[batch.label_clips], 0),
        )


class FrequencyMask(Augmentation):
    @dataclass
    class Options:
        probability: float = option(0.0, "The share of batches that are masked.", ge=0, le=1)
        share: float = option(0.15, "The widest band, as a share of the mels.", gt=0, lt=1)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        clips, _, mels = batch.decibels.shape
        positions = (torch.arange(mels, device=batch.mask.device) + 0.5) / mels
        hidden = _stretches(random, self.options.share, positions.expand(clips, mels))
        return replace(
            batch, decibels=torch.where(hidden[:, None], _quietest(batch), batch.decibels)
        )


class FilterAugment(Augmentation):
    """Gives each of a few random mel bands a random gain, clip by clip."""

    @dataclass
    class Options:
        probability: float = option(0.0, "The share of batches that are filtered.", ge=0, le=1)
        decibels: float = option(6.0, "The largest gain either way.", gt=0, le=40)
        bands: int = option(5, "The most bands. There are at least 2.", ge=2, le=32)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        clips, _, mels = batch.decibels.shape
        bands = int(random.integers(2, self.options.bands + 1))
        band_of_mel = (random.uniform(0, mels, (clips, bands - 1, 1)) < np.arange(mels)).sum(1)
        gains = random.uniform(-self.options.decibels, self.options.decibels, (clips, bands))
        return replace(
            batch,
            decibels=batch.decibels
            + _beside(np.take_along_axis(gains, band_of_mel, 1), batch.mask)[:, None],
        )


class Unchanged(Augmentation):
    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        return batch


AUGMENTATIONS: dict[str, type[Augmentation]] = {
    "augment.time_shift": TimeShift,
    "augment.mixup": Mixup,
    "augment.time_mask": TimeMask,
    "augment.frequency_mask": FrequencyMask,
    "augment.filter": FilterAugment,
}
"""In the order in which they act. Each acts on the share of batches that its `probability` gives."""

CUSTOM_AUGMENTATION = Slot(
    "augment.custom.type",
    "augment.custom",
    Augmentation,
    {"none": Unchanged},
    "none",
    "Your own, applied last to every batch.",
)
