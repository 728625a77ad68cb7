"""A small synthetic corpus, so that the demo needs no download. Its annotators are simulated."""

from pathlib import Path

import numpy as np
import scipy
import soundfile
from filelock import FileLock

from sedstudy.files import cache_root, write_atomically
from sedstudy.metrics.events import Floats

NAME = "demo"
"""As a space's `data`."""
VERSION = 1
RATE, SECONDS = 8000, 4
CLASSES = ("beep", "chirp", "hiss", "rumble")
CLIPS = {"strong": 48, "crowd": 48, "weak": 96, "unlabeled": 48, "validation": 96, "test": 96}
MISS_RATES = {"simulated careful": 0.05, "simulated hasty": 0.5, "simulated average": 0.2}

Marks = list[tuple[float, float, str]]


def demo_corpus() -> Path:
    """Its dataset file, written on first use."""
    folder = cache_root() / "demo" / f"v{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / "dataset.yaml").exists():
            write_corpus(folder, CLIPS)
    return folder / "dataset.yaml"


def write_corpus(folder: Path, sizes: dict[str, int], seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    sources = {}
    for role, size in sizes.items():
        (folder / role).mkdir(parents=True, exist_ok=True)
        truth = {}
        for index in range(size):
            samples, truth[f"{index}.wav"] = _mixture(random)
            soundfile.write(folder / role / f"{index}.wav", samples, RATE)
        (folder / f"{role}.tsv").write_text(
            "".join("\t".join(map(str, row)) + "\n" for row in _rows(role, truth, random))
        )
        sources[role] = f"{role}: {{audio: {role}, labels: {role}.tsv}}\n"
    scored = "".join(sources.pop(role, "") for role in ("validation", "test"))
    write_atomically(
        folder / "dataset.yaml",
        "train:\n" + "".join(f"  {line}" for line in sources.values()) + scored,
    )


def _rows(
    role: str, truth: dict[str, Marks], random: np.random.Generator
) -> list[tuple[object, ...]]:
    if role == "unlabeled":
        return [("filename",), *((name,) for name in truth)]
    if role == "weak":
        return [
            ("filename", "event_labels"),
            *(
                (name, ",".join(sorted({mark[2] for mark in marks})))
                for name, marks in truth.items()
            ),
        ]
    header, nothing = ("filename", "onset", "offset", "event_label"), [("", "", "")]
    if role != "crowd":
        return [
            header,
            *((name, *mark) for name, marks in truth.items() for mark in marks or nothing),
        ]
    rows: list[tuple[object, ...]] = [(*header, "annotator")]
    for name, marks in truth.items():
        for annotator, miss_rate in MISS_RATES.items():
            noticed = [mark for mark in marks if random.random() >= miss_rate]
            rows += [(name, *mark, annotator) for mark in noticed or nothing]
    return rows


def _mixture(random: np.random.Generator) -> tuple[Floats, Marks]:
    samples = scipy.signal.lfilter(
        [1], [1, -random.uniform(0, 0.7)], random.standard_normal(RATE * SECONDS)
    )
    samples /= samples.std()
    marks = []
    for label in random.choice(
        CLASSES, random.choice(4, p=[0.05, 0.3, 0.4, 0.25]), replace=False
    ).tolist():
        length = round(random.uniform(0.3, 1.5), 2)
        onset = round(random.uniform(0, SECONDS - length), 2)
        sound = _sound(label, np.arange(round(length * RATE)) / RATE, random)
        sound *= (
            scipy.signal.windows.tukey(len(sound), 0.1)
            / sound.std()
            * 10 ** (random.uniform(-13, 0) / 20)
        )
        samples[round(onset * RATE) :][: len(sound)] += sound
        marks.append((onset, round(onset + length, 2), label))
    return 0.8 * samples / np.abs(samples).max(), sorted(marks)


def _sound(label: str, time: Floats, random: np.random.Generator) -> Floats:
    if label == "beep":
        return np.sin(2 * np.pi * random.uniform(700, 1300) * time)
    if label == "chirp":
        return scipy.signal.chirp(
            time % 0.15, random.uniform(1400, 1700), 0.15, random.uniform(2000, 2400)
        )
    band = (2600, 3800) if label == "hiss" else (80, 300)
    return scipy.signal.sosfilt(
        scipy.signal.butter(4, band, "bandpass", fs=RATE, output="sos"),
        random.standard_normal(len(time)),
    )
