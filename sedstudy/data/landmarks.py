"""Landmarks: peaks of a spectrogram, which keep their places through resampling and lossy coding.

Three neighbouring peaks make a hash. Clips that share a stretch share hashes at one time lag, so
one sort of all hashes finds them (after Wang, "An Industrial-Strength Audio Search Algorithm").
"""

from collections.abc import Iterable, Sequence

import numba
import numpy as np
import scipy
from numpy.typing import NDArray

from sedstudy.data.audio import Samples
from sedstudy.metrics.events import Ints

RATE = 4000
WINDOW = 512
HOP = 96
LOWEST_BIN = 10
HIGHEST_BIN = 232
# A peak is the highest point within this many frames and bins either way.
PEAK_FRAMES = 6
PEAK_BINS = 14
SMALLEST_POWER = 1e-9
CHUNK_SAMPLES = 60 * RATE

BIN_BITS = 8
"""A landmark is its time in milliseconds, above this many bits of frequency."""
PARTNERS = 3
PARTNER_BINS = 56
GAP_STEP = 64
LONGEST_GAP = 15 * GAP_STEP
MAX_SHARERS = 12
"""A hash that many clips have is paired only with this many, which keeps the cost linear."""

_TAPER = np.hanning(WINDOW).astype(np.float32)


def find_landmarks(blocks: Iterable[Samples]) -> Ints:
    """Finds the landmarks of audio at `RATE`, in order of time."""
    found = [np.zeros(0, dtype=np.int64)]
    waiting = np.zeros(0, dtype=np.float32)
    start = 0
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= 2 * CHUNK_SAMPLES:
            found.append(_landmarks_of(waiting[:CHUNK_SAMPLES], start))
            waiting = waiting[CHUNK_SAMPLES:]
            start += CHUNK_SAMPLES
    found.append(_landmarks_of(waiting, start))
    return np.concatenate(found)


def _landmarks_of(samples: Samples, start: int) -> Ints:
    if len(samples) < WINDOW:
        return np.zeros(0, dtype=np.int64)
    frames = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[::HOP]
    return np.sort(_peaks(scipy.fft.rfft(frames * _TAPER), start))


@numba.njit(cache=True, nogil=True)
def _prominence(spectra: NDArray[np.complex64]) -> Samples:
    """Each bin's power over the mean of those around it, so that no tilt hides the peaks."""
    frames, bins = spectra.shape
    prominence = np.zeros((frames, bins), np.float32)
    running = np.zeros(bins + 1)
    for frame in range(frames):
        for index in range(bins):
            value = spectra[frame, index]
            running[index + 1] = running[index] + value.real**2 + value.imag**2
        for index in range(LOWEST_BIN, HIGHEST_BIN):
            power = running[index + 1] - running[index]
            around = running[index + PEAK_BINS] - running[max(index - PEAK_BINS, LOWEST_BIN // 2)]
            if power > SMALLEST_POWER:
                prominence[frame, index] = power / around
    return prominence


@numba.njit(cache=True, nogil=True)
def _peaks(spectra: NDArray[np.complex64], start: int) -> Ints:
    heights = _prominence(spectra)
    found = []
    for frame in range(1, len(heights) - 1):
        for index in range(LOWEST_BIN, HIGHEST_BIN):
            height = heights[frame, index]
            before = heights[frame - 1, index]
            after = heights[frame + 1, index]
            beside = max(heights[frame, index - 1], heights[frame, index + 1])
            if height > max(before, after, beside) and _is_highest(heights, frame, index):
                # A parabola places it between frames, wherever a copy's frames begin.
                between = (before - after) / (2 * (before - 2 * height + after))
                milliseconds = round((start + (frame + between) * HOP) * 1000 / RATE)
                found.append(milliseconds << BIN_BITS | index)
    return np.array(found, dtype=np.int64)


@numba.njit(cache=True, nogil=True)
def _is_highest(heights: Samples, frame: int, index: int) -> bool:
    for other in range(max(frame - PEAK_FRAMES, 0), min(frame + PEAK_FRAMES + 1, len(heights))):
        for place in range(max(index - PEAK_BINS, 0), index + PEAK_BINS + 1):
            if heights[other, place] > heights[frame, index]:
                return False
    return True


@numba.njit(cache=True)
def _hashes(landmarks: Ints) -> tuple[Ints, Ints]:
    """Hashes each landmark with every two of its next neighbours, and gives each hash's time."""
    most = len(landmarks) * PARTNERS * (PARTNERS - 1) // 2
    hashes = np.empty(most, np.int64)
    hash_times = np.empty(most, np.int64)
    times = landmarks >> BIN_BITS
    bins = landmarks & ((1 << BIN_BITS) - 1)
    partners = np.empty(PARTNERS, np.int64)
    written = 0
    for anchor in range(len(landmarks)):
        count = 0
        for other in range(anchor + 1, len(landmarks)):
            gap = times[other] - times[anchor]
            if count == PARTNERS or gap >= LONGEST_GAP:
                break
            if abs(bins[other] - bins[anchor]) <= PARTNER_BINS:
                partners[count] = (gap // GAP_STEP) << BIN_BITS | bins[other]
                count += 1
        for second in range(count):
            for first in range(second):
                low = min(partners[first], partners[second])
                high = max(partners[first], partners[second])
                hashes[written] = bins[anchor] << 24 | low << 12 | high
                hash_times[written] = times[anchor]
                written += 1
    return hashes[:written], hash_times[:written]


def matching_hashes(landmarks: Sequence[Ints], sides: Ints) -> Ints:
    """Finds the hashes that two clips on different sides have in common.

    Args:
        landmarks: Each clip's.
        sides: A number for each clip. Clips with the same number are not compared.

    Returns:
        Rows of the earlier clip, the later clip, and the hash's time in each, in milliseconds.
    """
    hashed = [_hashes(own) for own in landmarks]
    hashes = np.concatenate([own for own, _ in hashed])
    order = np.argsort(hashes, kind="stable")
    hashes = hashes[order]
    times = np.concatenate([own for _, own in hashed])[order]
    clips = np.repeat(np.arange(len(hashed)), [len(own) for own, _ in hashed])[order]

    rows = []
    first = np.arange(len(hashes))
    for distance in range(1, MAX_SHARERS + 1):
        first = first[first + distance < len(hashes)]
        first = first[hashes[first] == hashes[first + distance]]
        one = first[sides[clips[first]] != sides[clips[first + distance]]]
        other = one + distance
        rows.append(np.stack([clips[one], clips[other], times[one], times[other]], axis=1))
    return np.concatenate(rows)
