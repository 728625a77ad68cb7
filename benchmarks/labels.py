"""Measures how training copes with sparse events, and with sources that label only some classes.

    python benchmarks/labels.py buried|partial DATASET [--seeds N] [--set K=V]...

`buried` puts each of 48 strong clips into two minutes of its own event-free background. `partial`
deals the strong clips to two sources, each of which keeps the labels of half the classes.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch
from learning import HEAD, report, run_seeds

from sedstudy.data.audio import resampled_blocks
from sedstudy.data.loading import load_dataset
from sedstudy.metrics.events import SECOND
from sedstudy.progress import Progress
from sedstudy.training.hardware import keep_freed_pages

RATE = 16_000
BURIED_CLIPS = 48
BURIED_SECONDS = 120


def samples_of(clip):
    return np.concatenate(list(resampled_blocks(clip.path, RATE)))


def events_of(clip):
    return next(iter(clip.annotations.values()))


def background_of(clip):
    samples = samples_of(clip)
    is_free = np.ones(len(samples), dtype=bool)
    for onset, offset, _ in events_of(clip):
        is_free[onset * RATE // SECOND : offset * RATE // SECOND] = False
    return samples[is_free]


def write_source(folder, name, clips, classes, labels=None, random=None):
    """Keeps the events of `labels`, and with `random` buries each clip."""
    (folder / name).mkdir()
    rows = ["filename\tonset\toffset\tevent_label"]
    for index, clip in enumerate(clips):
        samples = samples_of(clip)
        shift = 0
        if random:
            around = np.resize(background_of(clip), BURIED_SECONDS * RATE)
            shift = random.integers(BURIED_SECONDS - len(samples) // RATE - 1)
            around[shift * RATE :][: len(samples)] = samples
            samples = around
        soundfile.write(folder / name / f"{index}.flac", samples, RATE)
        for onset, offset, label in events_of(clip):
            if labels is None or label in labels:
                times = (onset / SECOND + shift, offset / SECOND + shift)
                rows.append("{}.flac\t{}\t{}\t{}".format(index, *times, classes[label]))
    (folder / f"{name}.tsv").write_text("\n".join(rows))
    return {"audio": name, "labels": f"{name}.tsv", "heard": "all"}


def buried_cases(folder, dataset):
    clips = [clip for clip in dataset.parts["strong"] if len(background_of(clip)) > RATE / 2]
    clips = clips[:BURIED_CLIPS]
    alone = write_source(folder, "alone", clips, dataset.classes)
    buried = write_source(folder, "buried", clips, dataset.classes, random=np.random.default_rng(0))
    return [
        ("alone", alone, []),
        ("buried", buried, []),
        ("buried, drawn evenly", buried, ["train.event_share=0"]),
    ]


def partial_cases(folder, dataset):
    plain = []
    declared = []
    for half in range(2):
        labels = range(half, len(dataset.classes), 2)
        clips = dataset.parts["strong"][half::2]
        plain.append(write_source(folder, f"half{half}", clips, dataset.classes, labels))
        declared.append(plain[-1] | {"classes": [dataset.classes[label] for label in labels]})
    return [("missing labels taken as absent", plain, []), ("classes declared", declared, [])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["buried", "partial"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_pages()
    dataset = load_dataset(arguments.dataset, Progress())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        validation = write_source(
            folder, "validation", dataset.parts["validation"], dataset.classes
        )
        cases = buried_cases if arguments.kind == "buried" else partial_cases
        for name, strong, changes in cases(folder, dataset):
            text = json.dumps({"train": {"strong": strong}, "validation": validation})
            (folder / "dataset.yaml").write_text(text)
            overrides = [f"{key}={value}" for key, value in HEAD.items()] + arguments.set + changes
            report(name, run_seeds(folder, overrides, range(arguments.seeds)))


if __name__ == "__main__":
    main()
