"""Where in frequency each class's labelled events lie."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import scipy

from sedstudy.data.audio import read_stretch
from sedstudy.data.dataset import Clip, Dataset
from sedstudy.errors import InputError, some_of
from sedstudy.metrics.events import SECOND, Floats

CLIPS_PER_CLASS = 6
MAX_CLIPS = 200
EXAMINED_SECONDS = 60
BAND_HZ = 250
AUDIBLE_RISE = 2.0
"""A class is heard in a band if its events have this many times the power of the rest."""
STRAY_SHARE = 1e-3
"""An abrupt onset spills up to about this share of a sound's power into far bands."""


class ClassSpectrum(NamedTuple):
    """Mean power in each band of `BAND_HZ`, during a class's events and while nothing is marked."""

    during: Floats
    otherwise: Floats

    @property
    def excess(self) -> Floats:
        """The power that the class adds, in the bands where it is clearly heard."""
        is_heard = self.during > AUDIBLE_RISE * self.otherwise
        return np.where(is_heard, self.during - self.otherwise, 0)


def refuse_events_above(dataset: Dataset, top_hz: float) -> None:
    """Checks that the features, which end at `top_hz`, reach every class.

    Raises:
        InputError: If a class's labels, or the sound within them, lie wholly above that.
    """
    lowest = {label: low for label, low in dataset.lowest_hz.items() if low >= top_hz}
    labelled = [clip for clips in dataset.parts.values() for clip in clips if clip.annotations]
    wide = [clip for clip in labelled if clip.sample_rate / 2 > top_hz + BAND_HZ]
    for label, spectrum in class_spectra(wide).items():
        below = spectrum.excess[: int(top_hz // BAND_HZ) + 1].sum()
        if below < STRAY_SHARE * spectrum.excess.sum():
            lowest.setdefault(label, int(spectrum.excess.argmax()) * BAND_HZ)
    if lowest:
        names = [f"{dataset.classes[label]} ({hz / 1000:g} kHz)" for label, hz in lowest.items()]
        raise InputError(
            f"{dataset.origin}: the features end at {top_hz / 1000:g} kHz, and the events of "
            f"{some_of(names)} lie above that. Raise features.sample_rate, to at most the "
            f"recordings' {max(clip.sample_rate for clip in labelled)}, and features.max_hz if it "
            "is set. Or leave those labels out with 'classes' in the dataset file."
        )


def class_spectra(clips: list[Clip]) -> dict[int, ClassSpectrum]:
    """Measures each class on a few of the clips that have it and have some quiet too."""
    measured: dict[int, list[Floats]] = defaultdict(list)
    examined = 0
    # In the order of their digests, which no folder's or site's name biases.
    for clip in sorted(clips, key=lambda clip: clip.digest):
        if examined < MAX_CLIPS and any(len(measured[tag]) < CLIPS_PER_CLASS for tag in clip.tags):
            examined += 1
            for label, spectrum in _spectra_in(clip).items():
                measured[label].append(np.stack(spectrum))
    spectra = {}
    for label, own in measured.items():
        if own:
            bands = max(one.shape[1] for one in own)
            padded = [np.pad(one, ((0, 0), (0, bands - one.shape[1]))) for one in own]
            spectra[label] = ClassSpectrum(*np.mean(padded, axis=0))
    return spectra


def _spectra_in(clip: Clip) -> dict[int, ClassSpectrum]:
    events = [event for own in clip.annotations.values() for event in own]
    rate = clip.sample_rate
    size = round(rate / BAND_HZ)
    start = max(min(event.onset for event in events) / SECOND - EXAMINED_SECONDS / 4, 0)
    samples = read_stretch(
        clip.path, rate, int(start * rate), int((start + EXAMINED_SECONDS) * rate)
    )
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = np.abs(scipy.fft.rfft(frames * np.hanning(size).astype(np.float32))) ** 2
    centres = (start + (np.arange(len(frames)) + 0.5) * size / rate) * SECOND
    active = {label: np.zeros(len(frames), dtype=bool) for label in clip.tags}
    for onset, offset, label in events:
        active[label][slice(*np.searchsorted(centres, [onset, offset]))] = True
    quiet = ~np.any(list(active.values()), axis=0)
    if not quiet.any():
        return {}
    otherwise = power[quiet].mean(0)
    return {
        label: ClassSpectrum(power[during].mean(0), otherwise)
        for label, during in active.items()
        if during.any()
    }
