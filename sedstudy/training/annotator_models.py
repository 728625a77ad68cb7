"""What a trained crowd layer says about each annotator, as probabilities for any kind of layer."""

from collections.abc import Sequence

import numpy as np
import torch

from sedstudy.metrics.events import Floats
from sedstudy.models.crowd import CrowdLayer
from sedstudy.store.outputs import LearnedHabit

FRAMES_PER_CLASS = 100


@torch.inference_mode()
def describe_annotators(
    layer: CrowdLayer, scores: Floats, classes: Sequence[str], annotators: Sequence[str]
) -> dict[str, dict[str, LearnedHabit]] | None:
    """Estimates what each annotator marks in frames where the network hears one class alone.

    Args:
        layer: The trained crowd layer.
        scores: (class, frame), the network's output on validation.
        classes: The classes' names.
        annotators: The annotators' names.

    Returns:
        By annotator, then by the class heard. A class that is never heard alone is left out.
        None if the layer learns nothing or there are no annotators.
    """
    parameters = list(layer.parameters())
    if not parameters or not annotators:
        return None
    device = parameters[0].device
    active = scores > 0.5
    alone = active.sum(0) == 1
    described: dict[str, dict[str, LearnedHabit]] = {name: {} for name in annotators}
    for label, heard in enumerate(classes):
        frames = np.flatnonzero(active[label] & alone)
        if not len(frames):
            continue
        evenly_spaced = np.linspace(0, len(frames) - 1, FRAMES_PER_CLASS).astype(int)
        sample = scores[:, frames[evenly_spaced]].T.copy()
        logits = torch.from_numpy(sample).to(device).logit(1e-7)
        everyone = torch.arange(len(annotators), device=device)
        probabilities = layer(logits.expand(len(annotators), -1, -1), everyone)
        for name, marks in zip(annotators, probabilities.mean(1).tolist(), strict=True):
            described[name][heard] = _describe_marks(marks, label, classes)
    return described


def _describe_marks(marks: list[float], label: int, classes: Sequence[str]) -> LearnedHabit:
    """One entry, from how likely an annotator is to mark each class where `label` is heard."""
    others = [index for index in range(len(classes)) if index != label]
    if not others:
        return LearnedHabit(round(marks[label], 4))
    likeliest = max(others, key=lambda index: marks[index])
    return LearnedHabit(round(marks[label], 4), classes[likeliest], round(marks[likeliest], 4))
