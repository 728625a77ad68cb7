"""What a trained crowd layer says about each annotator, in probabilities whatever its parameters are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from sedstudy.metrics.events import Floats
from sedstudy.models.crowd import CrowdLayer

FRAMES_PER_CLASS = 100


@torch.inference_mode()
def describe_annotators(
    layer: CrowdLayer, scores: Floats, classes: Sequence[str], annotators: Sequence[str]
) -> dict[str, Any] | None:
    """For frames where the network hears one class alone: how likely each annotator is to mark it, and to mark another.

    `scores` is the network's (class, frame) output on validation.
    """
    parameters = list(layer.parameters())
    if not parameters or not annotators:
        return None
    device, active = parameters[0].device, scores > 0.5
    alone = active.sum(0) == 1
    described: dict[str, Any] = {name: {} for name in annotators}
    for label, heard in enumerate(classes):
        frames = np.flatnonzero(active[label] & alone)
        if not len(frames):
            continue
        sample = frames[np.linspace(0, len(frames) - 1, FRAMES_PER_CLASS).astype(int)]
        logits = torch.from_numpy(scores[:, sample].T.copy()).to(device).logit(1e-7)
        marks = (
            layer(
                logits.expand(len(annotators), -1, -1), torch.arange(len(annotators), device=device)
            )
            .mean(1)
            .tolist()
        )
        for name, row in zip(annotators, marks, strict=True):
            other = max(
                (index for index in range(len(classes)) if index != label),
                key=row.__getitem__,
                default=None,
            )
            instead = (
                {}
                if other is None
                else {"other": classes[other], "marks_other": round(row[other], 4)}
            )
            described[name][heard] = {"marks": round(row[label], 4), **instead}
    return described
