"""Runs a user's subclass of `Trainer`, which sees no label of a clip that it is scored on."""

import functools
import io
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sedstudy.data.audio import resampled_blocks
from sedstudy.data.dataset import TRAINING_ROLES, Clip, Dataset, Event, majority
from sedstudy.metrics.events import SECOND, Floats, Ints
from sedstudy.metrics.frames import Frames, FrameScores
from sedstudy.options import Settings, Slot
from sedstudy.scoring.scorer import RawScores
from sedstudy.store.outputs import TrainerFacts
from sedstudy.training.base import Context, LabelledEvent, Trainer, TrainerClip
from sedstudy.training.hardware import best_device, device_name

TRAINER = Slot(
    key="trainer.type",
    prefix="trainer",
    base=Trainer,
    built_in={},
    default="command",
    description="Your own trainer: `module:Class`, or `command` for a script.",
)


def unlabelled(clip: Clip, classes: Sequence[str]) -> TrainerClip:
    """A clip as a trainer gets it to predict."""
    read = functools.partial(resampled_blocks, clip.path)
    return TrainerClip(clip.name, clip.path, clip.duration / SECOND, classes, read)


def training_clips(dataset: Dataset) -> dict[str, list[TrainerClip]]:
    """The training clips with their labels, by role."""
    classes = dataset.classes

    def in_seconds(events: Iterable[Event]) -> list[LabelledEvent]:
        return [
            LabelledEvent(on / SECOND, off / SECOND, classes[label]) for on, off, label in events
        ]

    def labelled(clip: Clip) -> TrainerClip:
        labels: dict[str, Any] = {
            "events": in_seconds(majority(list(clip.annotations.values()))),
            "tags": [classes[label] for label in sorted(clip.tags)],
            "annotations": {who: in_seconds(own) for who, own in clip.annotations.items()},
            "unknown": in_seconds(clip.unknown),
        }
        return TrainerClip(**vars(unlabelled(clip, classes)) | labels)

    return {role: list(map(labelled, dataset.parts[role])) for role in TRAINING_ROLES}


def stand_in_clips(
    classes: Sequence[str], sizes: Mapping[str, int]
) -> dict[str, list[TrainerClip]]:
    """For a model that is only to predict: a silent clip in each role that training had."""

    def silent(duration: float) -> TrainerClip:
        def read(rate: int) -> list[Any]:
            return [np.zeros(round(duration * rate), dtype=np.float32)]

        return TrainerClip("silence", None, duration, classes, read)

    return {
        role: [silent(sizes[role] / SECOND)] if role in sizes else [] for role in TRAINING_ROLES
    }


def raw_scores(edges: Sequence[Ints], values: Sequence[Floats]) -> RawScores:
    """Joins each clip's frame edges and (frame, class) scores. Its tag is its highest score."""
    tags = [np.broadcast_to(own.max(0), own.shape) for own in values]
    scores = FrameScores(Frames.from_edges(edges), np.concatenate(values).T.astype(np.float32))
    return RawScores(scores, np.concatenate(tags).T.astype(np.float32))


def usual_frame_seconds(raw: RawScores) -> float:
    """The median length of a frame."""
    lengths = np.diff(raw.scores.frames.edges)
    return float(np.median(lengths[lengths > 0])) / SECOND


class OwnTrainer:
    """A `Runnable` around the class that `trainer.type` names."""

    frame_seconds = 0.0

    def __init__(
        self, settings: Settings, classes: Sequence[str], clips: Mapping[str, Sequence[TrainerClip]]
    ) -> None:
        seed = settings["train.seed"]
        self.context = Context(seed, list(classes), best_device(), settings["train.epochs"], clips)
        self._seed_generators(0)
        self.trainer: Trainer = TRAINER.build(settings, self.context)

    def _seed_generators(self, epoch: int) -> None:
        """They restart at each epoch, so that no checkpoint need hold their state."""
        seed = int(np.random.default_rng([self.context.seed, epoch]).integers(2**32))
        torch.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)

    def train_epoch(self, epoch: int) -> dict[str, float]:
        """Trains an epoch, counted from 1, and returns the losses that the trainer gives."""
        self._seed_generators(epoch)
        losses = self.trainer.train_epoch(epoch)
        if losses is not None and not isinstance(losses, Mapping):
            losses = {"training": losses}
        return {
            str(name): float(torch.as_tensor(loss).detach())
            for name, loss in (losses or {}).items()
        }

    def score(self, clips: Sequence[Clip]) -> RawScores:
        """Has the trainer predict each clip."""
        return self.predict([unlabelled(clip, self.context.classes) for clip in clips])

    def predict(self, clips: Sequence[TrainerClip]) -> RawScores:
        """Does the same for clips that are in no dataset.

        Raises:
            ValueError: If a prediction has the wrong shape, or lies outside 0 to 1.
        """
        values = list(map(self._checked_prediction, clips))
        edges = [
            np.rint(np.linspace(0, clip.duration * SECOND, len(own) + 1)).astype(np.int64)
            for clip, own in zip(clips, values, strict=True)
        ]
        raw = raw_scores(edges, values)
        self.frame_seconds = usual_frame_seconds(raw)
        return raw

    def _checked_prediction(self, clip: TrainerClip) -> Floats:
        with torch.no_grad():
            scores = torch.as_tensor(self.trainer.predict(clip)).float().cpu().numpy().copy()
        classes = len(self.context.classes)
        if scores.ndim != 2 or scores.shape[1] != classes or not len(scores):
            raise ValueError(f"predict gave the shape {scores.shape}, and not (frames, {classes})")
        if (scores < 0).any() or (scores > 1).any():
            raise ValueError("predict gave scores outside 0 to 1. Apply a sigmoid to logits")
        return scores

    def state_dict(self) -> dict[str, Any]:
        """Returns the trainer's state."""
        return {"state": self.trainer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes back to what `state_dict` returned."""
        self.trainer.load_state_dict(state["state"])

    def weights(self) -> dict[str, Tensor]:
        """Returns the whole state as one tensor of bytes, since it may nest in any way."""
        content = io.BytesIO()
        torch.save(self.state_dict(), content)
        return {"state": torch.frombuffer(bytearray(content.getvalue()), dtype=torch.uint8)}

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Goes back to what `weights` returned. No code in them can run."""
        content = io.BytesIO(weights["state"].numpy().tobytes())
        self.load_state_dict(torch.load(content, map_location="cpu", weights_only=True))

    def facts(self, validation: RawScores | None) -> TrainerFacts:
        """Keeps, as `sizes`, the duration of a clip in each role, for `stand_in_clips`."""
        by_role = self.context.training_clips
        sizes = {role: round(own[0].duration * SECOND) for role, own in by_role.items() if own}
        return unknown_facts(sizes, device_name(self.context.device))

    def close(self) -> None:
        """It has started nothing."""


def unknown_facts(sizes: dict[str, int], device: str) -> TrainerFacts:
    """Describes a model whose inside is the user's matter."""
    return TrainerFacts(sizes, None, None, 0, 0, device, "the trainer's own precision")
