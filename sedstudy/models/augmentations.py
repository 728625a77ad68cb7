"""Augmentations: random changes to a training batch."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from torch import Tensor

from sedstudy.models.base import Part
from sedstudy.models.batch import Batch, to_device
from sedstudy.options import IdleFields, Situation, Slot, option

NEPERS_PER_DECIBEL = math.log(10) / 20
SILENCE = -100.0


class Augmentation(Part):
    """Changes each training batch at random. A subclass writes `forward`."""

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        """Makes the batch that both the student and the teacher see.

        Args:
            batch: The batch so far. Make a changed copy with `dataclasses.replace`.
            random: Draw from this or from torch's own generator, so that a resumed trial repeats
                the draws.

        Returns:
            A batch in which labels, masks and embeddings have moved with the features. Its
            `decibels`, `mask` and `tags` keep their shapes, and no label is active on padding.
            The number of annotations may change.
        """
        raise NotImplementedError


@dataclass
class _SometimesOptions:
    """The options of an augmentation that acts on a share of the batches."""

    probability: float = 0.0

    def idle(self, situation: Situation) -> IdleFields:
        """Yields the options that cannot act, each with the reason."""
        for field in fields(self):
            if self.probability == 0 and field.name != "probability":
                yield field.name, "its augmentation's probability is 0"


def _time_pool(batch: Batch) -> int:
    """The number of mel frames per output frame."""
    return batch.decibels.shape[1] // batch.mask.shape[1]


class Mixup(Augmentation):
    """Mixes strong clips with each other, and weak clips with each other, on the linear mel scale.

    Each of these clips is the host of one guest, which is mixed into it. Unlabeled clips stay as
    they are.
    """

    @dataclass
    class Options(_SometimesOptions):
        probability: float = option(0.5, "The share of batches that are mixed.", ge=0, le=1)
        alpha: float = option(0.2, "The weight is drawn from Beta(alpha, alpha).", gt=0)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        device = batch.mask.device
        strong = batch.strong_clips
        weak = len(batch.tags)
        mixed = strong + weak
        strong_share, weak_share = random.beta(self.options.alpha, self.options.alpha, 2).tolist()
        order = np.concatenate([random.permutation(strong), strong + random.permutation(weak)])
        if batch.weak_windows:
            # A window of a longer recording has no tags of its own to bring along.
            order[strong:].sort()
        guests = to_device(order, device)
        hosts = to_device(np.argsort(order), device)
        host_shares = to_device(np.repeat([strong_share, weak_share], [strong, weak]), device)

        def blend(values: Tensor) -> Tensor:
            return torch.lerp(values[guests], values[:mixed], host_shares[:, None, None])

        heard = batch.mask[:mixed, :, None]
        heard_mel_frames = heard.repeat_interleave(_time_pool(batch), 1)
        linear = (batch.decibels[:mixed] * NEPERS_PER_DECIBEL).exp() * heard_mel_frames
        decibels = (blend(linear).log() / NEPERS_PER_DECIBEL).clamp_min(SILENCE)
        embeddings = batch.embeddings
        if embeddings is not None:
            embeddings = torch.cat([blend(embeddings[:mixed] * heard), embeddings[mixed:]])
        mask = batch.mask[:mixed] | batch.mask[guests]
        tags = torch.lerp(batch.tags[guests[strong:] - strong], batch.tags, weak_share)

        # A guest's annotations together count as its share of the host's, however many of each
        # there are.
        per_clip = batch.label_shares.new_zeros(mixed)
        per_clip.index_add_(0, batch.label_clips, batch.label_shares)
        label_hosts = hosts[batch.label_clips]
        guest_shares = batch.label_shares * per_clip[label_hosts] / per_clip[batch.label_clips]
        shares_as_host = batch.label_shares * strong_share
        shares_as_guest = guest_shares * (1 - strong_share)
        # Annotations stay apart, each with its clip's share and its own annotator. For a loss that
        # is linear in the target this equals soft labels, and it never puts one annotator's labels
        # under another's layer.
        return replace(
            batch,
            decibels=torch.cat([decibels, batch.decibels[mixed:]]),
            embeddings=embeddings,
            mask=torch.cat([mask, batch.mask[mixed:]]),
            labels=batch.labels.repeat(2, 1, 1),
            label_clips=torch.cat([batch.label_clips, label_hosts]),
            label_annotators=batch.label_annotators.repeat(2),
            label_shares=torch.cat([shares_as_host, shares_as_guest]),
            tags=tags,
        )


class TimeShift(Augmentation):
    """Rotates each clip within its own length, by whole frames."""

    @dataclass
    class Options(_SometimesOptions):
        probability: float = option(0.0, "The share of batches that are shifted.", ge=0, le=1)
        share: float = option(
            0.5, "The largest shift either way, as a share of the clip.", gt=0, le=0.5
        )

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        device = batch.mask.device
        lengths = batch.mask.sum(1, keepdim=True)
        shares = random.uniform(-1, 1, (len(lengths), 1)) * self.options.share
        shifts = (to_device(shares, device) * lengths).round().long()
        frames = torch.arange(batch.mask.shape[1], device=device)
        source = torch.where(batch.mask, (frames - shifts) % lengths, frames)

        def rotate(values: Tensor, order: Tensor) -> Tensor:
            by_frame = values.unflatten(1, (len(frames), -1))
            rows = torch.arange(len(order), device=device)[:, None]
            return by_frame[rows, order].flatten(1, 2)

        return replace(
            batch,
            decibels=rotate(batch.decibels, source),
            embeddings=None if batch.embeddings is None else rotate(batch.embeddings, source),
            labels=rotate(batch.labels, source[batch.label_clips]),
        )


def _stretches(random: np.random.Generator, share: float, positions: Tensor) -> Tensor:
    """Draws one stretch per clip, and marks the (clip, place) `positions`, from 0 to 1, in it."""
    widths = random.uniform(0, share, (len(positions), 1))
    starts = random.uniform(0, 1 - widths)
    after_start = positions >= to_device(starts, positions.device)
    before_end = positions < to_device(starts + widths, positions.device)
    return after_start & before_end


def _quietest(batch: Batch) -> Tensor:
    """Each clip's lowest value. Anything lower would change how the whole clip is scaled."""
    padding = ~batch.mask.repeat_interleave(_time_pool(batch), 1)
    per_mel_frame = batch.decibels.amin(2).masked_fill(padding, torch.inf)
    return per_mel_frame.amin(1)[:, None, None]


class TimeMask(Augmentation):
    """Silences a stretch of each clip, and its frame labels with it."""

    @dataclass
    class Options(_SometimesOptions):
        probability: float = option(0.0, "The share of batches that are masked.", ge=0, le=1)
        share: float = option(0.1, "The longest stretch, as a share of the clip.", gt=0, lt=1)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        centres = torch.arange(batch.mask.shape[1], device=batch.mask.device) + 0.5
        positions = centres / batch.mask.sum(1, keepdim=True)
        hidden = _stretches(random, self.options.share, positions)[..., None]
        hidden_mel_frames = hidden.repeat_interleave(_time_pool(batch), 1)
        embeddings = batch.embeddings
        if embeddings is not None:
            embeddings = embeddings.masked_fill(hidden, 0)
        return replace(
            batch,
            decibels=torch.where(hidden_mel_frames, _quietest(batch), batch.decibels),
            embeddings=embeddings,
            labels=batch.labels.masked_fill(hidden[batch.label_clips], 0),
        )


class FrequencyMask(Augmentation):
    """Silences a band of mels in each clip."""

    @dataclass
    class Options(_SometimesOptions):
        probability: float = option(0.0, "The share of batches that are masked.", ge=0, le=1)
        share: float = option(0.15, "The widest band, as a share of the mels.", gt=0, lt=1)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        clips, _, mels = batch.decibels.shape
        positions = (torch.arange(mels, device=batch.mask.device) + 0.5) / mels
        hidden = _stretches(random, self.options.share, positions.expand(clips, mels))
        decibels = torch.where(hidden[:, None], _quietest(batch), batch.decibels)
        return replace(batch, decibels=decibels)


class FilterAugment(Augmentation):
    """Gives each of a few random mel bands a random gain, clip by clip."""

    @dataclass
    class Options(_SometimesOptions):
        probability: float = option(0.0, "The share of batches that are filtered.", ge=0, le=1)
        decibels: float = option(6.0, "The largest gain either way.", gt=0, le=40)
        bands: int = option(5, "The most bands. There are at least 2.", ge=2, le=32)

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        clips, _, mels = batch.decibels.shape
        bands = int(random.integers(2, self.options.bands + 1))
        borders = random.uniform(0, mels, (clips, bands - 1, 1))
        band_of_mel = (borders < np.arange(mels)).sum(1)
        band_gains = random.uniform(-self.options.decibels, self.options.decibels, (clips, bands))
        mel_gains = to_device(np.take_along_axis(band_gains, band_of_mel, 1), batch.mask.device)
        return replace(batch, decibels=batch.decibels + mel_gains[:, None])


class Unchanged(Augmentation):
    """Leaves the batch as it is. It stands in where no custom augmentation is chosen."""

    def forward(self, batch: Batch, random: np.random.Generator) -> Batch:
        return batch


AUGMENTATIONS: dict[str, type[Augmentation]] = {
    "augment.time_shift": TimeShift,
    "augment.mixup": Mixup,
    "augment.time_mask": TimeMask,
    "augment.frequency_mask": FrequencyMask,
    "augment.filter": FilterAugment,
}
"""The built-in augmentations by the prefix of their options, in the order in which they act.

Each acts on the share of batches that its `probability` gives.
"""

CUSTOM_AUGMENTATION = Slot(
    key="augment.custom.type",
    prefix="augment.custom",
    base=Augmentation,
    built_in={"none": Unchanged},
    default="none",
    description="Your own, applied last to every batch.",
)
