"""Input scaling: from a window's decibels to what the network reads."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from sedstudy.options import option

DECIBEL_RANGE = (-50.0, 80.0)
"""A frame whose every band is at the lower end is digital silence."""
FLOOR_QUANTILE = 0.1
"""Of the frames' lowest values. The frames at a gap's edges lie below it."""
DECIBELS_PER_UNIT = 10.0
LOWEST_UNITS = -4.0
GAP_DEPTH_DECIBELS = 40.0

Scaling = Literal["range", "dcase", "band_mean", "standard"]


@dataclass
class InputOptions:
    """The options under `input.`."""

    scaling: Scaling = option(
        "range",
        "How each window is scaled. `range` maps it to [0, 1] and ignores digital silence. "
        "`dcase` does so from the very lowest value. `band_mean` removes each band's mean. "
        "`standard` uses one mean and deviation.",
    )


def scale_per_clip(decibels: Tensor, mask: Tensor | None, scaling: Scaling) -> Tensor:
    """Scales each clip by its own frames, and sets its padding to 0.

    Args:
        decibels: (clip, mel frame, mel). The result has the same shape.
        mask: (clip, frame), false on padding. None if no clip is padded.
        scaling: The value of `input.scaling`.
    """
    values = decibels.clamp(*DECIBEL_RANGE)
    valid = values.new_ones((*values.shape[:2], 1), dtype=torch.bool)
    if mask is not None:
        valid = mask.repeat_interleave(values.shape[1] // mask.shape[1], 1)[..., None]
    highs = values.amax(2, keepdim=True).masked_fill(~valid, -torch.inf)
    if scaling == "dcase":
        lows = values.amin(2, keepdim=True).masked_fill(~valid, torch.inf)
        values = _to_unit_range(values, lows.amin(1, keepdim=True), highs.amax(1, keepdim=True))
    else:
        values = _scale_by_audible_frames(values, valid, highs, scaling)
    return values if mask is None else values.mul_(valid)


def _scale_by_audible_frames(
    values: Tensor, valid: Tensor, highs: Tensor, scaling: Scaling
) -> Tensor:
    audible = highs > DECIBEL_RANGE[0]
    # A clip that is silent throughout has only its silence to go by.
    audible = audible | valid & (audible.float().sum(1, keepdim=True) == 0)
    audible_frames = audible.float().sum(1, keepdim=True)
    shares = (audible.float() / audible_frames).transpose(1, 2)
    band_means = shares @ values

    # A short gap becomes the clip's usual sound, so that it is no event. Where most of a clip is
    # silence, that is its background, and the sounds must stand out from it.
    silent_share = 1 - audible_frames / valid.float().sum(1, keepdim=True)
    values = values.lerp(band_means - GAP_DEPTH_DECIBELS * silent_share, (~audible).float())

    if scaling == "range":
        lows = values.amin(2, keepdim=True).masked_fill(~audible, torch.inf)
        low = lows.sort(1).values.gather(1, (FLOOR_QUANTILE * audible_frames).long())
        return _to_unit_range(values, low, highs.amax(1, keepdim=True)).clamp_(0, 1)
    if scaling == "band_mean":
        return values.sub_(band_means).div_(DECIBELS_PER_UNIT).clamp_min_(LOWEST_UNITS)
    values = values.sub_(band_means.mean(2, keepdim=True))
    deviation = (shares @ values.square()).mean(2, keepdim=True).sqrt()
    return values.div_(deviation + 1e-3).clamp_min_(LOWEST_UNITS)


def _to_unit_range(values: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return values.sub_(low).div_(high - low + 1e-8)
