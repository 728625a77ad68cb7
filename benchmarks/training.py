"""Times the full-size step (48 clips, student and teacher) beside the plain recipe.

Both run on the same threads.

    python benchmarks/training.py [--json] [--threads N] [--steps N]

It needs only torch and numpy, and uses a GPU if there is one.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
from plain_recipe import STRONG, WEAK, PlainTrainer

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from sedstudy.models.base import Sizes
from sedstudy.models.batch import EXACT, Batch
from sedstudy.training import feeding, hardware
from sedstudy.training.step import MeanTeacher

CLIPS, FRAMES, CLASSES = 48, 156, 10


def median_seconds(step, steps, device):
    """The median time of a step, after two steps of warming up.

    A GPU is timed over twenty steps at once, so that it may run ahead of the host.
    """
    seconds, together = [], 20 if device.type == "cuda" else 1
    for number in range(2 + steps):
        start = time.perf_counter()
        for index in range(together):
            step(number * together + index + 1)
        if device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append((time.perf_counter() - start) / together)
    return statistics.median(seconds[2:])


def time_plain(device, steps):
    trainer, waveforms = PlainTrainer(device), torch.randn(CLIPS, 160_000) / 10
    labels, tags = torch.rand(STRONG, FRAMES, CLASSES).round(), torch.rand(WEAK, CLASSES).round()
    return median_seconds(
        lambda number: trainer.step(
            waveforms.to(device), labels.to(device), tags.to(device), number % 2
        ),
        steps,
        device,
    )


def time_ours(device, steps, precision):
    model, random = (
        MeanTeacher({"train.precision": precision}, Sizes(CLASSES, 128), device),
        np.random.default_rng(0),
    )
    cached = random.integers(-8000, 8000, (CLIPS, 625, 128), dtype=np.int16)
    rows = feeding.rows_for(cached.__getitem__, [625] * CLIPS, device, 1)
    with device:
        targets = (
            torch.rand(STRONG, FRAMES, CLASSES).round(),
            torch.arange(STRONG),
            torch.full((STRONG,), EXACT),
            torch.ones(STRONG),
        )
        tags, mask = torch.rand(WEAK, CLASSES).round(), torch.ones(CLIPS, FRAMES, dtype=torch.bool)

    def step(number):
        decibels = (
            rows.gather(random.permutation(CLIPS), np.tile(np.arange(4 * FRAMES), (CLIPS, 1))) / 256
        )
        model.step(Batch(decibels, None, mask, False, STRONG, *targets, tags), random, number, 1000)

    return median_seconds(step, steps, device)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--steps", type=int, default=3)
    arguments, device = parser.parse_args(), hardware.best_device()
    torch.set_num_threads(arguments.threads)
    # First, while the allocator still has its defaults.
    plain = time_plain(device, arguments.steps)
    hardware.keep_freed_pages()
    fp32 = time_ours(device, arguments.steps, "fp32")
    default = time_ours(device, arguments.steps, "auto") if hardware.has_bf16(device) else fp32
    result = {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "CPU",
        "threads": arguments.threads,
        "bf16": hardware.has_bf16(device),
        "plain_seconds": round(plain, 4),
        "seconds": round(default, 4),
        "fp32_seconds": round(fp32, 4),
        "speedup": round(plain / default, 2),
        "fp32_speedup": round(plain / fp32, 2),
    }
    print(
        json.dumps(result)
        if arguments.json
        else "\n".join(f"{name}: {value}" for name, value in result.items())
    )
