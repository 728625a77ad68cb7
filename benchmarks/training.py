"""Times the full-size step beside the plain recipe's, and the laptop's step.

    python benchmarks/training.py [--json] [--threads N] [--steps N]

All run on the same threads. It needs only torch and numpy, and uses a GPU if there is one.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from plain_recipe import STRONG, WEAK, PlainTrainer

sys.path.append(str(Path(__file__).resolve().parents[1]))

from sedstudy.models.base import Sizes
from sedstudy.models.batch import EXACT, Batch
from sedstudy.training import feeding, hardware
from sedstudy.training.step import MeanTeacher

FRAMES = 156
CLASSES = 10


class Shape(NamedTuple):
    settings: dict
    strong: int
    weak: int
    unlabeled: int
    mels: int
    time_pool: int


_SMALL = {
    "model.activation": "relu",
    "model.time_pools": [2],
    "model.rnn_size": 48,
    "model.rnn_layers": 1,
    "loss.consistency.weight": 0,
    "optimizer.decay": "cosine",
}
FULL = Shape({}, STRONG, WEAK, 24, 128, 4)
_OLD = {"model.filters": [16, 32, 32, 32], "model.frequency_pools": [4, 2], "model.dropout": 0.1}
LAPTOP_0_4 = Shape(_SMALL | _OLD, 8, 8, 0, 64, 2)
_NEW = {
    "model.filters": [16, 32, 32],
    "model.frequency_pools": [4, 3, 2],
    "model.dropout": 0.0,
    "input.scaling": "band_mean",
    "optimizer.muon": True,
    "augment.mixup.probability": 0,
}
LAPTOP = Shape(_SMALL | _NEW, 6, 3, 0, 48, 2)


def median_seconds(step, steps, device):
    """The median time of a step, after two steps of warming up.

    A GPU is timed over twenty steps at once, so that it may run ahead of the host.
    """
    together = 20 if device.type == "cuda" else 1
    seconds = []
    for number in range(2 + steps):
        start = time.perf_counter()
        for index in range(together):
            step(number * together + index + 1)
        if device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append((time.perf_counter() - start) / together)
    return statistics.median(seconds[2:])


def time_plain(device, steps):
    trainer = PlainTrainer(device)
    waveforms = torch.randn(FULL.strong + FULL.weak + FULL.unlabeled, 160_000) / 10
    labels = torch.rand(STRONG, FRAMES, CLASSES).round()
    tags = torch.rand(WEAK, CLASSES).round()

    def step(number):
        trainer.step(waveforms.to(device), labels.to(device), tags.to(device), number % 2)

    return median_seconds(step, steps, device)


def batch_maker(device, shape, padded=False):
    """Gives a function that gathers a batch of random rows, as a trial does from its cache."""
    random = np.random.default_rng(0)
    clips = shape.strong + shape.weak + shape.unlabeled
    length = shape.time_pool * FRAMES
    cached = random.integers(-8000, 8000, (clips, length, shape.mels), dtype=np.int16)
    rows = feeding.rows_for(cached.__getitem__, [length] * clips, device, 1)
    with device:
        mask = torch.ones(clips, FRAMES, dtype=torch.bool)
        mask[-1, FRAMES // 2 :] = not padded
        labels = torch.rand(shape.strong, FRAMES, CLASSES).round()
        strong = (labels, torch.arange(shape.strong), torch.full((shape.strong,), EXACT))
        targets = (*strong, torch.ones(shape.strong), torch.rand(shape.weak, CLASSES).round())

    def make_batch():
        decibels = rows.gather(random.permutation(clips), np.tile(np.arange(length), (clips, 1)))
        return Batch(decibels / 256, None, mask, padded, shape.strong, *targets)

    return make_batch


def our_step(device, shape, padded=False):
    """Gives a function that takes the step with a number, and returns its losses."""
    model = MeanTeacher(shape.settings, Sizes(CLASSES, shape.mels), device)
    make_batch = batch_maker(device, shape, padded)
    random = np.random.default_rng(0)
    return lambda number: model.step(make_batch(), random, number, 1000)


def time_ours(device, steps, shape, padded=False):
    return median_seconds(our_step(device, shape, padded), steps, device)


def measure(steps):
    device = hardware.best_device()
    # First, while the allocator still has its defaults.
    seconds = {"plain": time_plain(device, steps)}
    hardware.keep_freed_pages()
    shapes = {"full": (FULL, steps), "laptop_0_4": (LAPTOP_0_4, 40), "laptop": (LAPTOP, 40)}
    for name, (shape, own_steps) in shapes.items():
        seconds[name] = time_ours(device, own_steps, shape)
        seconds[f"{name}_padded"] = time_ours(device, own_steps, shape, padded=True)
    return {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "CPU",
        "threads": torch.get_num_threads(),
        "bf16": hardware.has_bf16(device),
        **{f"{name}_seconds": round(own, 4) for name, own in seconds.items()},
        "speedup": round(seconds["plain"] / seconds["full"], 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--steps", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    result = measure(arguments.steps)
    lines = [f"{name}: {value}" for name, value in result.items()]
    print(json.dumps(result) if arguments.json else "\n".join(lines))
