"""Two small unit vectors by which copies of a recording are found. Both survive resampling, re-encoding and gain."""

import numpy as np
import scipy
from numpy.typing import NDArray

from sedstudy.data.audio import Samples

Sketch = NDArray[np.float16]
"""Zeros for silence."""

RANGE_DECIBELS = 50
OUTLINE_FRAME_SECONDS = 0.04
OUTLINE_SLICES = 48
OUTLINE_BANDS_HZ = (100, 250, 500, 800, 1200, 1700, 2400, 3400)
RIPPLE_FRAME_SECONDS = 0.16
RIPPLE_BINS = range(16, 544)
"""100 Hz to 3.4 kHz."""
RIPPLE_SMOOTHING_BINS = 5


class Outline:
    """A coarse spectrogram. It tells apart recordings that share a hum, but a trimmed copy has another."""

    def __init__(self, rate: int) -> None:
        self.frame = max(round(OUTLINE_FRAME_SECONDS * rate), 2)
        self.edges = np.minimum(
            np.rint(np.array(OUTLINE_BANDS_HZ) * self.frame / rate).astype(int), self.frame // 2
        )
        self.rest = np.zeros(0, dtype=np.float32)
        self.energies = [np.zeros((0, len(self.edges) - 1))]

    def add(self, block: Samples) -> None:
        samples = np.concatenate([self.rest, block])
        whole = len(samples) // self.frame * self.frame
        power = _magnitudes(samples[:whole].reshape(-1, self.frame), slice(self.edges[-1] + 1)) ** 2
        self.energies.append(np.add.reduceat(power, self.edges, axis=1)[:, :-1])
        self.rest = samples[whole:]

    def sketch(self) -> Sketch:
        energies = np.concatenate(self.energies)
        if len(energies) < 2 or not energies.any():
            return np.zeros(OUTLINE_SLICES * energies.shape[1], dtype=np.float16)
        running = np.vstack([np.zeros(energies.shape[1]), energies.cumsum(0)])
        cuts = np.linspace(0, len(energies), OUTLINE_SLICES + 1)
        levels = _levels(
            np.diff([np.interp(cuts, np.arange(len(running)), band) for band in running.T])
        )
        return _unit(levels - levels.mean(1, keepdims=True))


class Ripple:
    """The fine structure of the mean spectrum. Frames overlap by half, so it hardly depends on where a copy starts."""

    def __init__(self, rate: int) -> None:
        self.hop = max(round(RIPPLE_FRAME_SECONDS * rate / 2), 1)
        self.rest, self.total = np.zeros(0, dtype=np.float32), np.zeros(len(RIPPLE_BINS))

    def add(self, block: Samples) -> None:
        self.rest = np.concatenate([self.rest, block])
        if len(self.rest) >= 2 * self.hop:
            frames = np.lib.stride_tricks.sliding_window_view(self.rest, 2 * self.hop)[:: self.hop]
            magnitudes = _magnitudes(frames, slice(RIPPLE_BINS.start, RIPPLE_BINS.stop)).sum(0)
            self.total[: len(magnitudes)] += magnitudes
            self.rest = self.rest[len(frames) * self.hop :]

    def sketch(self) -> Sketch:
        levels = _levels(self.total**2) if self.total.any() else self.total
        return _unit(
            levels - scipy.ndimage.uniform_filter1d(levels, RIPPLE_SMOOTHING_BINS, mode="nearest")
        )


def _magnitudes(frames: Samples, bins: slice) -> NDArray[np.float64]:
    spectra = scipy.fft.rfft(frames * np.hanning(frames.shape[1]).astype(np.float32))
    return np.abs(spectra[:, bins]).astype(np.float64)


def _levels(powers: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(np.maximum(powers, powers.max() * 10 ** (-RANGE_DECIBELS / 10)))


def _unit(levels: NDArray[np.float64]) -> Sketch:
    return (levels / (np.linalg.norm(levels) + 1e-3)).ravel().astype(np.float16)
