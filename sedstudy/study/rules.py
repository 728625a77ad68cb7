"""Rules that fit the features, the frames and the window to a dataset's training clips."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sedstudy.data.band import BAND_HZ, class_spectra
from sedstudy.data.dataset import Clip, Dataset
from sedstudy.metrics.events import SECOND

RATES = (16_000, 32_000, 48_000, 96_000, 192_000, 256_000, 384_000)
HEARD_SHARE = 0.9
"""Of the power that a class adds to its background. The band holds this much of every class's."""
HIGH_BAND_SHARE = 0.25
"""A band that starts above this share of its top leaves out what lies far below it."""
FRAME_SECONDS = (0.064, 0.032, 0.016, 0.008, 0.004)
SHORT_QUANTILE = 0.25
FRAMES_PER_WINDOW = 160
LONGEST_WINDOW = 10.0
WINDOW_PER_LONG_EVENT = 3


@dataclass
class Choices:
    """Options and axes as a space file has them, with the reason for each in a sentence."""

    parameters: dict[str, Any] = field(default_factory=dict)
    baseline: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, list[str]] = field(default_factory=dict)
    """Each sentence, with the options that it speaks of."""

    def explain(self, reason: str, *options: str) -> None:
        """Adds a reason, which holds only while the rules decide all of these options."""
        self.reasons[reason] = list(options)


def choose_for(dataset: Dataset, given_rate: int | None = None) -> Choices:
    """Applies every rule, at the user's sample rate if any. It looks only at training clips."""
    clips = [*dataset.parts["strong"], *dataset.parts["crowd"]]
    choices = Choices()
    rate = _choose_band(choices, dataset, clips, given_rate)
    lengths, gaps = _lengths_and_gaps(clips)
    frame = _choose_frames(choices, rate, lengths, gaps)
    _choose_window(choices, frame, lengths)
    if not clips:
        # The weak labels are then all that there is to learn from.
        choices.parameters["train.batch_weak"] = 9
    elif not dataset.parts["weak"]:
        choices.parameters["train.batch_strong"] = 8
    if dataset.fewest_validation_recordings > 1:
        choices.parameters["post.type"] = "tuned"
        reason = "Each class's filter and threshold are chosen by cross-validation."
        choices.explain(reason, "post.type", "eval.thresholds")
    return choices


def _choose_band(
    choices: Choices, dataset: Dataset, clips: list[Clip], given_rate: int | None
) -> int:
    training = [clip for role in ("strong", "crowd", "weak") for clip in dataset.parts[role]]
    recorded = int(np.median([clip.sample_rate for clip in training]))
    lows = []
    highs = []
    for spectrum in class_spectra(clips).values():
        if spectrum.excess.any():
            shares = spectrum.excess.cumsum() / spectrum.excess.sum()
            low, high = np.searchsorted(shares, [1 - HEARD_SHARE, HEARD_SHARE]) * BAND_HZ
            lows.append(low)
            highs.append(high + BAND_HZ)
    # With nothing to go by, no part of the recordings is thrown away.
    top = max(highs, default=recorded / 2)
    sufficient = next((rate for rate in RATES if rate / 2 >= top), RATES[-1])
    rate = given_rate or min(sufficient, recorded)
    choices.parameters["features.sample_rate"] = rate
    reason = f"The labelled sounds lie mostly below {top / 1000:.3g} kHz. "
    reason += f"Audio is read at {rate:,} Hz"
    if lows and min(lows) > HIGH_BAND_SHARE * rate / 2:
        choices.parameters["features.min_hz"] = float(min(*lows, rate / 2) / 2)
        reason += f", from {choices.parameters['features.min_hz'] / 1000:.3g} kHz up"
    choices.explain(f"{reason}.", "features.sample_rate", "features.min_hz")
    return rate


def _lengths_and_gaps(clips: list[Clip]) -> tuple[list[float], list[float]]:
    """In seconds: of every event, and of every pause between two of one class."""
    lengths = []
    gaps = []
    for events in (events for clip in clips for events in clip.annotations.values()):
        lengths += [(event.offset - event.onset) / SECOND for event in events]
        by_class = sorted(events, key=lambda event: (event.label, event.onset))
        for first, second in itertools.pairwise(by_class):
            if first.label == second.label:
                gaps.append((second.onset - first.offset) / SECOND)
    return lengths, gaps


def _choose_frames(choices: Choices, rate: int, lengths: list[float], gaps: list[float]) -> float:
    # A short event needs several frames to be placed well, and a short pause two to be seen.
    limits = [FRAME_SECONDS[0]]
    reason = "Without strong labels"
    if lengths:
        short_event = float(np.quantile(lengths, SHORT_QUANTILE))
        limits.append(short_event / 4)
        reason = f"A quarter of the events are under {short_event * 1000:,.0f} ms"
    if len(gaps) > len(lengths) * SHORT_QUANTILE:
        short_gap = float(np.quantile(gaps, SHORT_QUANTILE))
        limits.append(max(short_gap / 2, limits[-1] / 4))
        reason += f" and a quarter of the pauses under {short_gap * 1000:,.0f} ms"
    frame = next((one for one in FRAME_SECONDS if one <= min(limits)), FRAME_SECONDS[-1])
    hop = max(round(frame / 2 * rate), 8)
    choices.parameters["features.hop"] = hop
    choices.parameters["features.window"] = max(2 ** math.ceil(math.log2(2 * hop)), 256)
    choices.parameters["model.time_pools"] = {"values": [[2], [2, 2]]}
    choices.baseline["model.time_pools"] = [2]
    reason += f", so frames are {frame * 1000:g} ms long. Twice that is searched too."
    choices.explain(reason, "features.hop", "model.time_pools")
    return frame


def _choose_window(choices: Choices, frame: float, lengths: list[float]) -> None:
    long_event = float(np.quantile(lengths, 0.9)) if lengths else LONGEST_WINDOW
    wanted = max(FRAMES_PER_WINDOW * frame, WINDOW_PER_LONG_EVENT * long_event)
    seconds = round(min(wanted, LONGEST_WINDOW, 4 * FRAMES_PER_WINDOW * frame), 1)
    choices.parameters["train.clip_seconds"] = seconds
    choices.explain(f"The network sees {seconds:g} s at once.", "train.clip_seconds")
