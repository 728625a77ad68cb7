"""Trains a few real steps on the visible card, and compares them with the CPU's.

It runs as a process of its own, since a faulty card can spoil the one that uses it. It prints the
precision that suits the card, or ends with the reason why the card cannot be used.
"""

import dataclasses
import sys
from typing import Any

import numpy as np
import torch

from sedstudy.models.base import Sizes
from sedstudy.models.batch import EXACT, Batch
from sedstudy.training.hardware import has_bf16
from sedstudy.training.step import MeanTeacher

STEPS = 3
TOLERANCE = 0.02
SETTINGS = {
    "model.filters": [8, 16],
    "model.rnn_size": 16,
    "model.dropout": 0.0,
    "train.precision": "fp32",
    "optimizer.warmup": 0,
}


def losses_on(device: torch.device) -> list[float]:
    """The loss of each step, from the same weights and batch on any device."""
    model = MeanTeacher(SETTINGS, Sizes(classes=3, mels=16), device)
    generator = torch.Generator().manual_seed(0)
    batch = Batch(
        decibels=10 * torch.randn(4, 80, 16, generator=generator),
        embeddings=None,
        mask=torch.ones(4, 20, dtype=torch.bool),
        padded=False,
        strong_clips=2,
        labels=torch.rand(2, 20, 3, generator=generator).round(),
        label_clips=torch.arange(2),
        label_annotators=torch.full((2,), EXACT),
        label_shares=torch.ones(2),
        tags=torch.ones(2, 3),
    )
    tensors: dict[str, Any] = {
        name: own.to(device) for name, own in vars(batch).items() if torch.is_tensor(own)
    }
    batch = dataclasses.replace(batch, **tensors)
    random = np.random.default_rng(0)
    return [model.step(batch, random, step, STEPS).sum().item() for step in range(1, STEPS + 1)]


def _wheel_advice() -> str:
    built = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU only"
    return (
        f"Its torch {torch.__version__} is built for {built}. Install the torch wheel for a CUDA "
        "version that this card supports, and no newer than the one that nvidia-smi shows"
    )


def main() -> None:
    """Runs the check."""
    if not torch.cuda.is_available():
        sys.exit(f"torch cannot use it. {_wheel_advice()}")
    card = torch.device("cuda")
    try:
        found = losses_on(card)
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0]
        sys.exit(
            f"a step on this {torch.cuda.get_device_name()} failed ({cause}). {_wheel_advice()}"
        )
    if not np.allclose(found, losses_on(torch.device("cpu")), rtol=TOLERANCE):
        sys.exit(f"this {torch.cuda.get_device_name()} computes other losses than the CPU does")
    print("bf16" if has_bf16(card) else "fp32")


if __name__ == "__main__":
    main()
