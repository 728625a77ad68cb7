"""Finds the same audio on both sides of a split, whatever its name, format, rate or gain."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from sedstudy.data.audio import Samples, resampled_blocks
from sedstudy.data.dataset import Clip
from sedstudy.data.probing import Probe
from sedstudy.metrics.events import SECOND, Ints

OUTLINE_LIKENESS, SHIFTED_OUTLINE_LIKENESS, RIPPLE_LIKENESS = 0.95, 0.4, 0.5
SAME_LENGTH = SECOND // 1000
CROWD_RANK = 6
"""A ripple stands out if it is a third nearer to a perfect match than the likeness of this rank."""
MAX_CANDIDATES = 3
DURATION_TOLERANCE = SECOND // 5
COMPARED_SECONDS = 120
COMPARED_RATE = 8000
SLICE_SECONDS = 0.25
SLICE_CORRELATION = 0.9
QUIET_SLICE_POWER = 1e-3
CLIPS_AT_ONCE = 1024


def find_twins(
    clips: Sequence[Clip], others: Sequence[Clip], probes: Mapping[str, Probe]
) -> dict[int, Clip]:
    """For the index of each of `clips` that is also among `others`, that other. Silence can leak nothing."""
    if not others:
        return {}
    by_digest = {other.digest: other for other in others}
    outlines, ripples = _sketches(others, probes)
    durations = np.array([other.duration for other in others])
    twins = {}
    for start in range(0, len(clips), CLIPS_AT_ONCE):
        block = clips[start : start + CLIPS_AT_ONCE]
        own_outlines, own_ripples = _sketches(block, probes)
        likenesses = zip(block, own_outlines @ outlines.T, own_ripples @ ripples.T, strict=True)
        for index, (clip, by_outline, by_ripple) in enumerate(likenesses, start):
            if clip.digest in by_digest:
                if probes[clip.digest].outline.any() or _beginning(clip).any():
                    twins[index] = by_digest[clip.digest]
                continue
            for other in _candidates(by_outline, by_ripple, np.abs(durations - clip.duration)):
                if _same_waveform(_beginning(clip), _beginning(others[other])):
                    twins[index] = others[other]
                    break
    return twins


def _sketches(clips: Sequence[Clip], probes: Mapping[str, Probe]) -> tuple[Samples, Samples]:
    own = [probes[clip.digest] for clip in clips]
    return np.array([one.outline for one in own], np.float32), np.array(
        [one.ripple for one in own], np.float32
    )


def _candidates(by_outline: Samples, by_ripple: Samples, length_gaps: Ints) -> list[int]:
    """The few that are worth decoding. One recorder's hum makes all ripples alike, so a ripple must also stand out."""
    crowd = np.partition(by_ripple, -CROWD_RANK)[-CROWD_RANK] if len(by_ripple) >= CROWD_RANK else 0
    # Mixtures of the same material have one ripple, and most corpora one length. Decoding them all would take long.
    by_ripple = np.where(
        (length_gaps > SAME_LENGTH) | (by_outline > SHIFTED_OUTLINE_LIKENESS), by_ripple, 0
    )
    found: list[int] = []
    for likeness, bar in (
        (by_outline, OUTLINE_LIKENESS),
        (by_ripple, max(RIPPLE_LIKENESS, (1 + 2 * crowd) / 3)),
    ):
        alike = np.flatnonzero((length_gaps <= DURATION_TOLERANCE) & (likeness > bar))
        found += alike[np.argsort(-likeness[alike])][:MAX_CANDIDATES].tolist()
    return list(dict.fromkeys(found))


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
    starts = np.arange(
        0,
        max(length - SLICE_SECONDS * COMPARED_RATE / 2, 1),
        SLICE_SECONDS * COMPARED_RATE,
        dtype=int,
    )
    powers = [
        np.add.reduceat(np.square(one[:length], dtype=np.float64), starts)
        for one in (first, second)
    ]
    shared = np.add.reduceat(first[:length].astype(np.float64) * second[:length], starts)
    audible = np.any([power > QUIET_SLICE_POWER * power.max() for power in powers], axis=0)
    return bool((shared > SLICE_CORRELATION * np.sqrt(powers[0] * powers[1]))[audible].all())
