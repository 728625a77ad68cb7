"""The built-in trainer: a mean teacher on cached features."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sedstudy.data.dataset import Clip
from sedstudy.features.inputs import Recording, input_options
from sedstudy.features.mel import mels_of
from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import Floats, ticks
from sedstudy.models.base import Sizes
from sedstudy.options import Settings
from sedstudy.scoring.scorer import RawScores
from sedstudy.store.outputs import TrainerFacts
from sedstudy.training.annotator_models import describe_annotators
from sedstudy.training.base import Trainer, TrainerClip
from sedstudy.training.batches import Batches
from sedstudy.training.feeding import prefetched
from sedstudy.training.hardware import best_device, device_name
from sedstudy.training.step import BRANCHES, MeanTeacher
from sedstudy.training.trial_data import TrialData


class BuiltInTrainer(Trainer):
    """Trains the networks, losses and augmentations that the options choose.

    It is `Runnable` as it stands, and scores many clips at once from their cached features.
    """

    def __init__(self, settings: Settings, data: TrialData, gpu_share: float = 1) -> None:
        self.settings = settings
        self.dataset = data.dataset
        self.inputs = data.inputs[input_options(settings)]
        self.device = best_device()
        self.sizes = Sizes(
            classes=len(self.dataset.classes),
            mels=self.inputs.mels.width,
            annotators=len(self.dataset.annotators),
            embedding=self.inputs.embeddings.width if self.inputs.embeddings else 0,
        )
        if settings["train.precision"] == "auto":
            settings = {**settings, "train.precision": data.precision}
        self.model = MeanTeacher(settings, self.sizes, self.device)
        self.framing = Framing.of(settings, self.model.student.network.time_pool)
        self.frame_seconds = self.framing.frame_seconds
        self.batches = Batches(
            self.dataset, self.inputs, self.framing, self.model, self.device, gpu_share
        )
        if self.model.compiled_losses:
            self.model.compiled_losses.annotations_per_clip = self.batches.most_annotations
        if self.model.recipe.start_at_prior:
            self.model.start_at(self.batches.priors())

    def train_epoch(self, epoch: int) -> dict[str, float]:
        """Trains an epoch, counted from 1, and returns the mean loss of each branch."""
        # Every generator restarts from the seed and the epoch, so no checkpoint holds their state.
        random = np.random.default_rng([self.model.recipe.seed, epoch, 1])
        torch.manual_seed(int(random.integers(2**62)))
        batches = self.batches.epoch(epoch)
        if self.device.type == "cuda":
            batches = prefetched(batches)
        steps = self.batches.steps
        total = torch.zeros(len(BRANCHES), device=self.device)
        for number, batch in enumerate(batches, start=(epoch - 1) * steps + 1):
            total += self.model.step(batch, random, number, steps * self.model.recipe.epochs)
        return dict(zip(BRANCHES, (total / steps).tolist(), strict=True))

    def score(self, clips: Sequence[Clip]) -> RawScores:
        """Runs the weights that `eval.model` chooses over whole clips."""
        recordings = [self.inputs[clip] for clip in clips]
        return score_recordings(self.model.scored, self.framing, recordings)

    def predict(self, clip: TrainerClip) -> Floats:
        """Gives the (frame, class) scores of any clip, for a model that reads no embeddings."""
        mel, _ = input_options(self.settings)
        mels = np.concatenate(list(mels_of(clip.read(mel.sample_rate), mel)))
        recording = Recording(mels, None, ticks(clip.duration))
        return score_recordings(self.model.scored, self.framing, [recording]).scores.of_clip(0)

    def close(self) -> None:
        """It has started nothing."""

    def state_dict(self) -> dict[str, Any]:
        """Returns every network's weights, and the optimiser's state."""
        parts: dict[str, Any] = {"model": self.model, **self.model.optimizers}
        return {name: part.state_dict() for name, part in parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Goes back to what `state_dict` returned."""
        self.model.load_state_dict(state["model"])
        for name, optimizer in self.model.optimizers.items():
            optimizer.load_state_dict(state[name])

    def weights(self) -> dict[str, Tensor]:
        """Returns the weights that `eval.model` chooses."""
        return self.model.scored.state_dict()

    def facts(self, validation: RawScores | None) -> TrainerFacts:
        """Describes the trained model, and what its crowd layer has learned."""
        annotators = None
        if validation is not None:
            classes = self.dataset.classes
            scores = validation.scores.values
            annotators = describe_annotators(
                self.model.crowd, scores, classes, self.dataset.annotators
            )
        return TrainerFacts(
            sizes=dataclasses.asdict(self.sizes),
            embedding_origin=self.inputs.embedding_origin,
            annotators=annotators,
            parameters=sum(weight.numel() for weight in self.model.student.parameters()),
            steps_per_epoch=self.batches.steps,
            device=device_name(self.device),
            precision="bf16" if self.model.bf16 else "fp32",
        )
