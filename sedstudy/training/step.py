"""The mean teacher's training step."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sedstudy.metrics.events import Floats
from sedstudy.models.augmentations import AUGMENTATIONS, CUSTOM_AUGMENTATION
from sedstudy.models.base import Sizes
from sedstudy.models.batch import EXACT, Batch
from sedstudy.models.crowd import CROWD, CrowdLayer
from sedstudy.models.detector import Detector, DetectorOutput
from sedstudy.models.losses import STRONG_LOSS, WEAK_LOSS
from sedstudy.options import Settings, options_from
from sedstudy.training.averaging import update_average
from sedstudy.training.compiling import CompiledLosses
from sedstudy.training.hardware import has_bf16
from sedstudy.training.muon import Muon, hidden_matrices
from sedstudy.training.options import (
    ConsistencyOptions,
    EvalOptions,
    OptimizerOptions,
    StrongOptions,
    TrainOptions,
    WeakOptions,
)

BRANCHES = ("strong", "weak", "consistency")


class MeanTeacher(torch.nn.Module):
    """Everything that a trial trains, with the step that trains it.

    Building one seeds torch's generator with `train.seed`.

    Attributes:
        student: The detector that the optimizer trains.
        teacher: The student's moving average, which gives the consistency loss its targets. None
            if it neither teaches nor is scored.
        average: The student's running average over the whole run. None unless it is scored.
    """

    def __init__(self, settings: Settings, sizes: Sizes, device: torch.device) -> None:
        super().__init__()
        self.recipe = options_from(settings, "train", TrainOptions)
        self.schedule = options_from(settings, "optimizer", OptimizerOptions)
        self.strong = options_from(settings, "loss.strong", StrongOptions)
        self.weak = options_from(settings, "loss.weak", WeakOptions)
        self.consistency = options_from(settings, "loss.consistency", ConsistencyOptions)
        self.scored_name = options_from(settings, "eval", EvalOptions).model
        if self.scored_name == "auto":
            self.scored_name = "average" if self.schedule.decay == "none" else "student"
        if self.recipe.precision == "auto":
            self.bf16 = has_bf16(device)
        else:
            self.bf16 = self.recipe.precision == "bf16"

        torch.manual_seed(self.recipe.seed)
        self.student = Detector(settings, sizes)
        needs_teacher = self.consistency.weight > 0 or self.scored_name == "teacher"
        self.teacher = _frozen_copy(self.student) if needs_teacher else None
        self.average = _frozen_copy(self.student) if self.scored_name == "average" else None
        self.crowd: CrowdLayer = CROWD.build(settings, sizes)
        self.strong_loss = STRONG_LOSS.build(settings, sizes)
        self.weak_loss = WEAK_LOSS.build(settings, sizes)
        self.augmentations = torch.nn.ModuleList()
        for prefix, part in AUGMENTATIONS.items():
            options = options_from(settings, prefix, part.Options)
            self.augmentations.append(part(options, sizes))
        self.custom_augmentation = CUSTOM_AUGMENTATION.build(settings, sizes)
        self.to(device)
        self.optimizers = self._make_optimizers(device)
        self.compiled_losses = CompiledLosses(self.losses, self) if self.recipe.compile else None

    @property
    def scored(self) -> Detector:
        """The detector that `eval.model` chooses for scoring and export."""
        return getattr(self, self.scored_name)

    @torch.no_grad()
    def start_at(self, priors: Floats) -> None:
        """Sets every classifier's bias so that it starts out with these probabilities."""
        for detector in (self.student, self.teacher, self.average):
            if detector is not None:
                detector.classifier.bias.copy_(torch.from_numpy(priors).logit())

    def _make_optimizers(self, device: torch.device) -> dict[str, torch.optim.Optimizer]:
        """By the names that they have in a checkpoint."""
        matrices = hidden_matrices(self.student.network) if self.schedule.muon else []
        for_muon = set(map(id, matrices))
        shared = [
            weight
            for part in (self.student, self.strong_loss, self.weak_loss)
            for weight in part.parameters()
            if id(weight) not in for_muon
        ]
        # A group's `scale` multiplies its learning rate at each step.
        groups: list[dict[str, Any]] = [
            {"params": shared, "weight_decay": self.schedule.weight_decay, "scale": 1.0},
            {
                "params": list(self.crowd.parameters()),
                "weight_decay": 0.0,
                "scale": getattr(self.crowd.options, "lr_scale", 1.0),
            },
        ]
        algorithm = torch.optim.AdamW if self.schedule.algorithm == "adamw" else torch.optim.Adam
        optimizers: dict[str, torch.optim.Optimizer] = {
            "optimizer": algorithm(groups, fused=device.type in ("cpu", "cuda"))
        }
        if matrices:
            group = {
                "params": matrices,
                "weight_decay": self.schedule.weight_decay,
                "scale": self.schedule.muon_lr_scale,
            }
            optimizers["muon"] = Muon([group])
        return optimizers

    def step(self, batch: Batch, random: np.random.Generator, number: int, total: int) -> Tensor:
        """Trains the student on one batch, and then updates the teacher and the average.

        Args:
            batch: The batch before augmentation.
            random: The source of the augmentations' draws.
            number: Which step this is, counted from 1.
            total: The number of steps in the whole run.

        Returns:
            The weighted loss of each of `BRANCHES`.
        """
        ramp, rate = schedule_at(self.schedule, number, total)
        for optimizer in self.optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = rate * group["scale"]
            optimizer.zero_grad()
        # cuDNN would round fp32 to TF32 unless told otherwise.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
            losses = (self.compiled_losses or self.losses)(self.augment(batch, random), ramp)
            (losses.sum() + self.crowd.penalty()).backward()
        for optimizer in self.optimizers.values():
            optimizer.step()
        if self.teacher is not None:
            decay = min(1 - 1 / (number + 1), self.recipe.teacher_decay)
            with torch.no_grad():
                torch._foreach_lerp_(
                    list(self.teacher.parameters()), list(self.student.parameters()), 1 - decay
                )
        if self.average is not None:
            update_average(self.average, self.student, number)
        return losses.detach()

    def augment(self, batch: Batch, random: np.random.Generator) -> Batch:
        """Applies each built-in augmentation with its probability, and then the custom one."""
        # Each has its own stream, so that trials with one seed share the draws of the
        # augmentations that they share.
        *streams, last = random.spawn(len(self.augmentations) + 1)
        for augmentation, stream in zip(self.augmentations, streams, strict=True):
            options: Any = augmentation.options
            if stream.random() < options.probability:
                batch = augmentation(batch, stream)
        return self.custom_augmentation(batch, last)

    def losses(self, batch: Batch, ramp: float | Tensor) -> Tensor:
        """The weighted loss of each of `BRANCHES`. `ramp` scales the consistency loss."""
        mask = batch.mask if batch.padded else None
        inputs = (batch.decibels, mask, batch.embeddings, self.bf16)
        # The teacher goes first, so that its activations are freed before the student's are kept.
        with torch.no_grad():
            target = None if self.teacher is None else self.teacher(*inputs)
        prediction = self.student(*inputs)
        strong = weak = consistency = batch.decibels.new_zeros(())
        if self.strong.weight > 0 and batch.strong_clips:
            strong = self.strong.weight * self._strong_branch(batch, prediction)
        if self.weak.weight > 0 and (len(batch.tags) or self.weak.from_strong):
            weak = self.weak.weight * self._weak_branch(batch, prediction)
        if self.consistency.weight > 0 and target is not None:
            disagreement = _consistency_branch(batch, prediction, target)
            consistency = self.consistency.weight * ramp * disagreement
        return torch.stack([strong, weak, consistency])

    def _strong_branch(self, batch: Batch, prediction: DetectorOutput) -> Tensor:
        logits = prediction.logits.index_select(0, batch.label_clips)
        probabilities = logits.sigmoid()
        if self.crowd.sizes.annotators:
            through_layer = self.crowd(logits, batch.label_annotators.clamp_min(0))
            is_exact = (batch.label_annotators == EXACT)[:, None, None]
            probabilities = torch.where(is_exact, probabilities, through_layer)
        weights = batch.mask[batch.label_clips] * batch.label_shares[:, None]
        return self.strong_loss(*_without_unknown(probabilities, batch.labels), weights[..., None])

    def _weak_branch(self, batch: Batch, prediction: DetectorOutput) -> Tensor:
        targets = batch.tags
        tags = prediction.tags[batch.strong_clips :][: len(targets)]
        if batch.weak_windows:
            tags = self.student.pool_together(prediction, batch.strong_clips, batch.weak_windows)
            targets = torch.stack([windows[0] for windows in targets.split(batch.weak_windows)])
        shares = tags.new_ones(len(tags))
        if self.weak.from_strong:
            tags = torch.cat([tags, prediction.tags.index_select(0, batch.label_clips)])
            targets = torch.cat([targets, batch.labels.amax(1)])
            # Each clip counts once, or a crowd of ninety would drown the weak clips.
            per_clip = shares.new_zeros(batch.strong_clips)
            per_clip.index_add_(0, batch.label_clips, batch.label_shares)
            shares = torch.cat([shares, batch.label_shares / per_clip[batch.label_clips]])
        tags, targets = _without_unknown(tags, targets)
        return self.weak_loss(tags[:, None], targets[:, None], shares[:, None, None])


def _without_unknown(probabilities: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Sets both to 0 where the target is unknown, which gives any loss nothing to learn there."""
    unknown = targets.isnan()
    return probabilities.masked_fill(unknown, 0), targets.masked_fill(unknown, 0)


def _frozen_copy(detector: Detector) -> Detector:
    return copy.deepcopy(detector).requires_grad_(False)


def _consistency_branch(batch: Batch, student: DetectorOutput, teacher: DetectorOutput) -> Tensor:
    """The mean squared difference of their frames, plus that of their tags."""
    per_frame = (student.frames - teacher.frames).square().mean(2)
    frames = (per_frame * batch.mask).sum() / batch.mask.sum()
    tags = (student.tags - teacher.tags).square().mean()
    return frames + tags


def schedule_at(options: OptimizerOptions, number: int, total: int) -> tuple[float, float]:
    """Where the schedule stands at step `number` of `total`, counted from 1.

    Returns:
        The ramp, which rises to 1 over the warm-up, and the learning rate.
    """
    warmup = options.warmup * total
    ramp = 1.0
    if warmup:
        warmup_left = 1 - min(number / warmup, 1)
        ramp = math.exp(-5 * warmup_left**2)
    decay = 1.0
    if options.decay == "cosine" and number > warmup:
        angle = math.pi * (number - warmup) / (total - warmup + 1)
        decay = (1 + math.cos(angle)) / 2
    return ramp, options.lr * ramp * decay
