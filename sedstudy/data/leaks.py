"""Finds the same audio on both sides of a split, whatever its name, format, rate or gain."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from sedstudy.data.audio import Samples, resampled_blocks
from sedstudy.data.dataset import Clip
from sedstudy.data.probing import Probe
from sedstudy.metrics.events import SECOND

SKETCH_LIKENESS = 0.95
MAX_CANDIDATES = 3
DURATION_TOLERANCE = SECOND // 5
COMPARED_SECONDS = 120
COMPARED_RATE = 8000
SLICE_SECONDS = 0.25
SLICE_CORRELATION = 0.9
QUIET_SLICE_POWER = 1e-3
CLIPS_AT_ONCE = 1024


def find_twins(clips: Sequence[Clip], others: Sequence[Clip], probes: Mapping[str, Probe]) -> dict[int, Clip]:
    """For the index of each of `clips` that is also among `others`, that other. Silence can leak nothing."""
    if not others:
        return {}
    by_digest = {other.digest: other for other in others}
    sketches = np.array([probes[other.digest].sketch for other in others], dtype=np.float32)
    durations = np.array([other.duration for other in others])
    twins = {}
    for start in range(0, len(clips), CLIPS_AT_ONCE):
        block = clips[start : start + CLIPS_AT_ONCE]
        likenesses = np.array([probes[clip.digest].sketch for clip in block], dtype=np.float32) @ sketches.T
        for index, (clip, likeness) in enumerate(zip(block, likenesses, strict=True), start):
            if clip.digest in by_digest:
                if probes[clip.digest].sketch.any() or _beginning(clip).any():
                    twins[index] = by_digest[clip.digest]
                continue
            alike = np.flatnonzero(likeness > SKETCH_LIKENESS)
            alike = alike[np.abs(durations[alike] - clip.duration) <= DURATION_TOLERANCE]
            for other in alike[np.argsort(-likeness[alike])][:MAX_CANDIDATES]:
                if _same_waveform(_beginning(clip), _beginning(others[other])):
                    twins[index] = others[other]
                    break
    return twins


def _beginning(clip: Clip) -> Samples:
    blocks, wanted = [], COMPARED_SECONDS * COMPARED_RATE
    for block in resampled_blocks(clip.path, COMPARED_RATE):
        blocks.append(block)
        if sum(map(len, blocks)) >= wanted:
            break
    return np.concatenate(blocks)[:wanted]


def _same_waveform(first: Samples, second: Samples) -> bool:
    """Every audible slice must agree, so that two mixtures over one background stay different."""
    lags = scipy.signal.correlation_lags(len(first), len(second))
    near = np.abs(lags) <= DURATION_TOLERANCE * COMPARED_RATE // SECOND
    lag = int(lags[near][scipy.signal.correlate(first, second, method="fft")[near].argmax()])
    first, second = first[max(lag, 0) :], second[max(-lag, 0) :]
    length = min(len(first), len(second))
    starts = np.arange(0, max(length - SLICE_SECONDS * COMPARED_RATE / 2, 1), SLICE_SECONDS * COMPARED_RATE, dtype=int)
    powers = [np.add.reduceat(np.square(one[:length], dtype=np.float64), starts) for one in (first, second)]
    shared = np.add.reduceat(first[:length].astype(np.float64) * second[:length], starts)
    audible = np.any([power > QUIET_SLICE_POWER * power.max() for power in powers], axis=0)
    return bool((shared > SLICE_CORRELATION * np.sqrt(powers[0] * powers[1]))[audible].all())
