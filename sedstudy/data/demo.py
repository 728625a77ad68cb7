"""A small synthetic corpus, so that the demo needs no download. Its annotators are simulated."""

from pathlib import Path

import numpy as np
import scipy
import soundfile
from filelock import FileLock

from sedstudy.cache import cache_root
from sedstudy.files import digest_of, write_atomically
from sedstudy.metrics.events import Floats

NAME = "demo"
"""What a space file gives as its `data` to use this corpus."""
VERSION = 1
RATE = 8000
SECONDS = 4
CLASSES = ("beep", "chirp", "hiss", "rumble")
CLIPS = {"strong": 48, "crowd": 48, "weak": 96, "unlabeled": 48, "validation": 96, "test": 96}
MISS_RATES = {"simulated careful": 0.05, "simulated hasty": 0.5, "simulated average": 0.2}

Marks = list[tuple[float, float, str]]
"""The (onset, offset, class) of each event in a clip, in seconds."""


def demo_corpus() -> Path:
    """The path of the corpus's dataset file. The first call writes the corpus to the cache."""
    folder = cache_root() / "demo" / digest_of([NAME, VERSION])
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / "dataset.yaml").exists():
            write_corpus(folder, CLIPS)
    return folder / "dataset.yaml"


def write_corpus(folder: Path, sizes: dict[str, int], seed: int = 0) -> None:
    """Writes audio, label tables and a `dataset.yaml` that lists them.

    Args:
        folder: Where to write.
        sizes: The number of clips for each role, as in `CLIPS`.
        seed: The same seed and sizes give the same corpus.
    """
    random = np.random.default_rng(seed)
    sources = {}
    for role, size in sizes.items():
        (folder / role).mkdir(parents=True, exist_ok=True)
        truth = {}
        for index in range(size):
            name = f"{index}.wav"
            samples, marks = _mixture(random)
            soundfile.write(folder / role / name, samples, RATE)
            truth[name] = marks
        lines = ["\t".join(map(str, row)) + "\n" for row in _rows(role, truth, random)]
        (folder / f"{role}.tsv").write_text("".join(lines))
        sources[role] = f"{role}: {{audio: {role}, labels: {role}.tsv}}\n"
    scored = sources.pop("validation", "") + sources.pop("test", "")
    training = "".join(f"  {line}" for line in sources.values())
    write_atomically(folder / "dataset.yaml", f"train:\n{training}{scored}")


def _rows(
    role: str, truth: dict[str, Marks], random: np.random.Generator
) -> list[tuple[object, ...]]:
    """The label table of one role, header first."""
    rows: list[tuple[object, ...]]
    header = ("filename", "onset", "offset", "event_label")
    no_events = [("", "", "")]
    if role == "unlabeled":
        rows = [("filename",)]
        rows += [(name,) for name in truth]
    elif role == "weak":
        rows = [("filename", "event_labels")]
        for name, marks in truth.items():
            labels = sorted({label for _, _, label in marks})
            rows.append((name, ",".join(labels)))
    elif role == "crowd":
        rows = [(*header, "annotator")]
        for name, marks in truth.items():
            for annotator, miss_rate in MISS_RATES.items():
                noticed = [mark for mark in marks if random.random() >= miss_rate]
                rows += [(name, *mark, annotator) for mark in noticed or no_events]
    else:
        rows = [header]
        for name, marks in truth.items():
            rows += [(name, *mark) for mark in marks or no_events]
    return rows


def _mixture(random: np.random.Generator) -> tuple[Floats, Marks]:
    """One clip: up to three sounds of different classes over coloured noise."""
    smoothing = random.uniform(0, 0.7)
    noise = random.standard_normal(RATE * SECONDS)
    samples = scipy.signal.lfilter([1], [1, -smoothing], noise)
    samples /= samples.std()
    event_count = random.choice(4, p=[0.05, 0.3, 0.4, 0.25])
    labels = random.choice(CLASSES, event_count, replace=False).tolist()
    marks = []
    for label in labels:
        length = round(random.uniform(0.3, 1.5), 2)
        onset = round(random.uniform(0, SECONDS - length), 2)
        time = np.arange(round(length * RATE)) / RATE
        sound = _sound(label, time, random)
        fade = scipy.signal.windows.tukey(len(sound), 0.1)
        decibels = random.uniform(-13, 0)
        sound *= fade / sound.std() * 10 ** (decibels / 20)
        start = round(onset * RATE)
        samples[start : start + len(sound)] += sound
        marks.append((onset, round(onset + length, 2), label))
    return 0.8 * samples / np.abs(samples).max(), sorted(marks)


def _sound(label: str, time: Floats, random: np.random.Generator) -> Floats:
    if label == "beep":
        frequency = random.uniform(700, 1300)
        return np.sin(2 * np.pi * frequency * time)
    if label == "chirp":
        period = 0.15
        low = random.uniform(1400, 1700)
        high = random.uniform(2000, 2400)
        return scipy.signal.chirp(time % period, low, period, high)
    band = (2600, 3800) if label == "hiss" else (80, 300)
    band_pass = scipy.signal.butter(4, band, "bandpass", fs=RATE, output="sos")
    return scipy.signal.sosfilt(band_pass, random.standard_normal(len(time)))
