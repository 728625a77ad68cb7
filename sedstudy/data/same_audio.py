"""Judges from the waveforms whether two clips hold a stretch of the same recording.

Two excerpts of one recording agree wherever they overlap. Two mixtures that share a source sound
agree only until another sound comes in, and that tells them apart.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from sedstudy.data.audio import Samples
from sedstudy.metrics.events import Floats

RATE = 8000
SLICE = 2048
BINS = slice(24, 960)
"""From about 100 Hz, above any offset and most hum, to just under half the rate."""
MAX_LAG = RATE // 16
LAG_STEPS_PER_SAMPLE = 16

QUIET_SLICE_POWER = 1e-3
"""Of the loudest slice's. Lossy coding keeps too little of quieter slices."""
SILENT_SLICE_POWER = 2e-4
FAINT_BIN_POWER = 1e-5
STEADY_VARIATION = 0.2
MIN_CORRELATION = 0.85
MIN_PHASE_AGREEMENT = 0.4
BACKGROUND_SLICE_POWER = 1e-2
MIN_BACKGROUND_AGREEMENT = 0.1

SPLICE_SLICES = 6
SPLICE_PHASE_AGREEMENT = 0.7
SPLICE_RESIDUE = 0.2
UNRELATED_PHASE_AGREEMENT = 0.03


class _Agreement(NamedTuple):
    """For each audible slice, in order."""

    correlation: Floats
    """Of the waveforms, which a loud sound in only one of them lowers."""
    phases: Floats
    """The mean cosine of the bins' phase differences, which a shared hum does not raise."""
    gains: Floats
    powers: Floats
    background: float
    """The mean of `phases` over the slices that are too quiet to be judged one by one."""


class Likeness(NamedTuple):
    """How two stretches compare."""

    is_same: bool
    """Whether they are one recording, or one has a piece of the other spliced in."""
    gain: float | None = None
    """The second's amplitude over the first's where they agree, if they do anywhere."""


def compare_stretches(first: Samples, second: Samples) -> Likeness:
    """Compares two stretches at `RATE` that are lined up to within `MAX_LAG`."""
    if min(len(first), len(second)) < SLICE + MAX_LAG:
        return Likeness(is_same=False)
    agreement = _slice_agreement(first, second)
    agrees = (agreement.correlation > MIN_CORRELATION) & (agreement.phases > MIN_PHASE_AGREEMENT)
    if not agrees.any():
        return Likeness(is_same=False)
    all_agrees = bool(agrees.all()) and agreement.background > MIN_BACKGROUND_AGREEMENT
    is_same = all_agrees or _holds_splice(agreement)
    return Likeness(is_same, gain=float(np.median(agreement.gains[agrees])))


def _holds_splice(agreement: _Agreement) -> bool:
    """Whether one stretch is the same and the rest has nothing in common, as in a montage."""
    labels, _ = scipy.ndimage.label(agreement.phases > SPLICE_PHASE_AGREEMENT)
    lengths = np.bincount(labels)[1:]
    if not len(lengths) or lengths.max() < SPLICE_SLICES:
        return False
    stretch = labels == lengths.argmax() + 1
    # The slices at its ends hold some of both.
    rest = ~scipy.ndimage.binary_dilation(stretch)
    if rest.sum() < 2 or agreement.phases[rest].mean() > UNRELATED_PHASE_AGREEMENT:
        return False
    # Under a sound that two mixtures share, their backgrounds go on differing.
    unshared = (1 - agreement.correlation) * agreement.powers
    return bool(np.median(unshared[stretch]) < SPLICE_RESIDUE * unshared[rest].min())


def _slice_agreement(first: Samples, second: Samples) -> _Agreement:
    lag = _whole_lag(first, second)
    first = first[max(lag, 0) :]
    second = second[max(-lag, 0) :]
    length = min(len(first), len(second))
    spectra = np.stack([_slice_spectra(first[:length]), _slice_spectra(second[:length])])

    powers = np.abs(spectra) ** 2
    totals = powers.sum(2)
    floors = np.maximum(QUIET_SLICE_POWER * totals.max(1, keepdims=True), SILENT_SLICE_POWER)
    audible = (totals > floors).any(0)
    changing = powers * ~_steady_bins(np.sqrt(powers))
    clear = (changing > FAINT_BIN_POWER * changing.max(2, keepdims=True)).all(0)

    cross = spectra[0] * spectra[1].conj()
    turns = _unit(cross) * clear
    correction = _fine_correction(turns[audible].sum(0))
    both = np.sqrt(totals.prod(0))
    correlation = (cross * correction).real.sum(1) / (both + 1e-30)
    phases = (turns * correction).real.sum(1) / np.maximum(clear.sum(1), 1)
    quiet = ~audible & (totals > BACKGROUND_SLICE_POWER).all(0)
    background = float(phases[quiet].mean()) if quiet.sum() > 1 else 1.0
    gains = np.sqrt(totals[1] / (totals[0] + 1e-30))
    by_slice = [values[audible] for values in (correlation, phases, gains, both)]
    return _Agreement._make([*by_slice, background])


def _steady_bins(magnitudes: Floats) -> NDArray[np.bool_]:
    """Finds the bins that hold a hum in both stretches. Noise varies by half its mean."""
    has_enough_slices = magnitudes.shape[1] > 1
    return has_enough_slices & (magnitudes.std(1) < STEADY_VARIATION * magnitudes.mean(1)).all(0)


def _slice_spectra(samples: Samples) -> NDArray[np.complex128]:
    slices = samples[: len(samples) // SLICE * SLICE].reshape(-1, SLICE)
    return scipy.fft.rfft(slices * np.hanning(SLICE))[:, BINS]


def _unit(values: NDArray[np.complex128]) -> NDArray[np.complex128]:
    return values / (np.abs(values) + 1e-30)


def _whole_lag(first: Samples, second: Samples) -> int:
    """Correlates the phases alone, since a hum would match at every one of its periods."""
    size = scipy.fft.next_fast_len(max(len(first), len(second)) + MAX_LAG, real=True)
    cross = scipy.fft.rfft(first, size) * scipy.fft.rfft(second, size).conj()
    lags = np.arange(-MAX_LAG, MAX_LAG + 1)
    return int(lags[np.abs(scipy.fft.irfft(_unit(cross), size)[lags]).argmax()])


def _fine_correction(turns: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Each bin's factor that undoes a lag of under a sample, and a change of polarity."""
    lags = np.linspace(-1, 1, 2 * LAG_STEPS_PER_SAMPLE + 1)
    ramps = np.exp(2j * np.pi * np.outer(lags, np.arange(BINS.start, BINS.stop)) / SLICE)
    fits = (ramps * turns).real.sum(1)
    best = np.abs(fits).argmax()
    return ramps[best] * np.sign(fits[best])
