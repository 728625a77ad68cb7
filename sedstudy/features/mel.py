"""Log-mel frames of a recording of any length, a block at a time."""

import functools
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from sedstudy.data.audio import Samples, resampled_blocks
from sedstudy.options import option

STEPS_PER_DECIBEL = 256
"""Frames are stored as 16-bit whole numbers, which then span -128 to 128 dB."""

SMALLEST_MAGNITUDE = 1e-5


@dataclass(frozen=True)
class MelOptions:
    """The options under `features.`."""

    sample_rate: int = option(16_000, "Audio is resampled to this.", ge=1000, le=384_000)
    window: int = option(2048, "Samples in the Hamming window and the FFT.", ge=16, le=65_536)
    hop: int = option(256, "Samples between frames.", ge=8, le=65_536)
    mels: int = option(128, "HTK mel bands.", ge=1, le=1024)
    min_hz: float = option(0.0, "The lowest band's lower edge.", ge=0)
    max_hz: float | None = option(
        None, "The highest band's upper edge. By default half the sample rate.", gt=0
    )

    def __post_init__(self) -> None:
        if self.hop > self.window:
            raise ValueError(
                f"features.hop ({self.hop}) is longer than features.window ({self.window}), "
                "which would skip audio."
            )
        nyquist = self.sample_rate / 2
        if not self.min_hz < (self.max_hz or nyquist) <= nyquist:
            raise ValueError(
                f"features.min_hz and features.max_hz must rise, and stay within {nyquist:g} Hz."
            )


def mel_blocks(path: Path, options: MelOptions) -> Iterator[NDArray[np.int16]]:
    """Yields the log-mel frames of an audio file, as `mels_of` does."""
    return mels_of(resampled_blocks(path, options.sample_rate), options)


def mels_of(audio: Iterable[Samples], options: MelOptions) -> Iterator[NDArray[np.int16]]:
    """Yields the log-mel frames of blocks of samples, as (frame, mel) blocks.

    The values are decibels times `STEPS_PER_DECIBEL`. Frame `i` is centred on sample `i * hop`,
    for each such sample that exists.
    """
    window = torch.hamming_window(options.window, periodic=False)
    for samples in _overlapping(audio, options.window, options.hop):
        frames = torch.from_numpy(samples).unfold(0, options.window, options.hop)
        magnitudes = torch.fft.rfft(frames * window).abs()
        yield mel_steps(magnitudes, filterbank(options)).to(torch.int16).numpy()


def mel_steps(magnitudes: torch.Tensor, bank: torch.Tensor) -> torch.Tensor:
    """Turns (..., frequency bin) magnitudes into whole steps of each mel band's level."""
    logarithms = (magnitudes @ bank).clamp_min_(SMALLEST_MAGNITUDE).log10_()
    return logarithms.mul_(20 * STEPS_PER_DECIBEL).round_().clamp_max_(2**15 - 1)


@functools.cache
def filterbank(options: MelOptions) -> torch.Tensor:
    """The (frequency bin, mel) matrix that turns a spectrum into mel bands."""
    # Imported here because only a cache miss needs it, and it slows every start.
    from torchaudio.functional import melscale_fbanks

    top = options.max_hz or options.sample_rate / 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return melscale_fbanks(
            n_freqs=options.window // 2 + 1,
            f_min=options.min_hz,
            f_max=top,
            n_mels=options.mels,
            sample_rate=options.sample_rate,
        )


def _overlapping(blocks: Iterable[Samples], window: int, hop: int) -> Iterator[Samples]:
    """Mirrors the signal at both ends, and cuts it into stretches that each hold whole frames."""
    before = window // 2
    after = window - before
    waiting = np.zeros(0, dtype=np.float32)
    started = False
    for block in blocks:
        # A whole window stays behind, for the mirror at the end to draw on.
        ready = (len(waiting) - 2 * window) // hop
        if ready > 0:
            if not started:
                waiting = np.pad(waiting, (before, 0), "reflect")
                started = True
            yield waiting[: (ready - 1) * hop + window]
            waiting = waiting[ready * hop :]
        waiting = np.concatenate([waiting, block])
    if not len(waiting):
        waiting = np.zeros(1, dtype=np.float32)
    yield np.pad(waiting, (0 if started else before, after - 1), "reflect")
