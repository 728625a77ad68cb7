"""The loop around a trainer: one run, as a generator of epochs. It does not know who listens."""

import math
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import safetensors.torch
import torch

from sedstudy.options import Settings
from sedstudy.scoring.scorer import RawScores, Scored, Scorer
from sedstudy.store.outputs import Decoding, Epoch, RunResult, ValidationOutput
from sedstudy.store.run_folder import RunFolder, RunWriter
from sedstudy.training.base import Diverged
from sedstudy.training.built_in import BuiltInTrainer
from sedstudy.training.checkpoints import restore_checkpoint, save_checkpoint
from sedstudy.training.own_trainer import OwnTrainer, training_clips
from sedstudy.training.runnable import Runnable
from sedstudy.training.trial_data import TrialData

SECONDS_BETWEEN_CHECKPOINTS_ON_A_CARD = 30


def run_trial(
    settings: Settings,
    data: TrialData,
    writer: RunWriter,
    rung_epochs: Sequence[int] = (),
    gpu_share: float = 1,
) -> Generator[Epoch, None, None]:
    """Trains an epoch, saves it and yields it, until the run is complete.

    A resumed run first repeats its scored epochs and its last, which the listener may have missed.

    Args:
        settings: Every option of the run.
        data: What all runs of the study share.
        writer: For the run's folder, which may hold checkpoints to go on from.
        rung_epochs: The epochs to score, beside the last and those that `eval.every` asks for.
        gpu_share: The share of a card's memory that the run may use.

    Raises:
        Diverged: If the loss or the scores stop being finite.
    """
    if writer.folder.has_result():
        yield from _to_repeat(writer.folder.history())
        return
    data = data.for_seed(settings["train.seed"])
    seconds: dict[str, float] = {}
    with _timed(seconds, "setup"):
        trainer = make_trainer(settings, data, writer.folder, gpu_share)
        history = restore_checkpoint(writer, trainer)
    with closing(trainer):
        yield from _to_repeat(history)
        yield from _train(settings, data, writer, rung_epochs, trainer, history, seconds)


def make_trainer(
    settings: Settings, data: TrialData, folder: RunFolder, gpu_share: float = 1
) -> Runnable:
    """Builds the trainer that `trainer.type` names, or without that option the built-in one."""
    if "trainer.type" not in settings:
        return BuiltInTrainer(settings, data, gpu_share)
    if settings["trainer.type"] == "command":
        # Imported here, since reading score files needs more than training does.
        from sedstudy.training.command import CommandTrainer

        return CommandTrainer(settings, data, folder.script_folder)
    return OwnTrainer(settings, data.dataset.classes, training_clips(data.dataset))


def _train(
    settings: Settings,
    data: TrialData,
    writer: RunWriter,
    rung_epochs: Sequence[int],
    trainer: Runnable,
    history: list[Epoch],
    seconds: dict[str, float],
) -> Iterator[Epoch]:
    validation = _Validation(settings, data, trainer)
    last = settings["train.epochs"]
    every = settings["eval.every"]
    # On a card an epoch can take a second, and a checkpoint after each would keep it waiting.
    pause = SECONDS_BETWEEN_CHECKPOINTS_ON_A_CARD if torch.cuda.is_initialized() else 0
    next_checkpoint = 0.0
    for number in range(len(history) + 1, last + 1):
        with _timed(seconds, "train"):
            epoch = Epoch(number, trainer.train_epoch(number), seconds)
        if not all(map(math.isfinite, epoch.losses.values())):
            raise _diverged("loss", number)
        history.append(epoch)
        is_due = number == last or number in rung_epochs or (every and number % every == 0)
        if is_due and data.decoding is None:
            epoch.metrics = validation.score(epoch)
        result = None
        with _timed(seconds, "save"):
            if number == last:
                result = validation.save_outputs(writer)
            elif time.monotonic() >= next_checkpoint or epoch.metrics:
                save_checkpoint(writer, trainer, history)
                next_checkpoint = time.monotonic() + pause
        writer.save_history(history)
        if result:
            writer.save_result(result)
        yield epoch
        seconds = {}


def describe_epoch(epoch: Epoch, settings: Settings, objectives: Sequence[str]) -> str:
    """Puts an epoch's losses and objectives in one line."""
    numbers = {f"{name} loss": value for name, value in epoch.losses.items() if value}
    if epoch.metrics:
        numbers |= {name: epoch.metrics[name] for name in objectives}
    listed = ", ".join(f"{name} {value:.4f}" for name, value in numbers.items())
    return f"epoch {epoch.epoch} of {settings['train.epochs']}: {listed}"


def _to_repeat(history: Sequence[Epoch]) -> list[Epoch]:
    return [epoch for epoch in history if epoch.metrics or epoch is history[-1]]


def _diverged(what: str, epoch: int) -> Diverged:
    return Diverged(
        f"The {what} stopped being finite in epoch {epoch}. A lower learning rate may help."
    )


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - start, 4)


class _Validation:
    """Scores a trainer on the validation split, and keeps the latest output."""

    def __init__(self, settings: Settings, data: TrialData, trainer: Runnable) -> None:
        self.settings = settings
        self.data = data
        self.trainer = trainer
        self.scorer: Scorer | None = None
        self.raw: RawScores | None = None
        self.scored: Scored | None = None
        self.metrics: dict[str, float] = {}

    def score(self, epoch: Epoch) -> dict[str, float]:
        with _timed(epoch.seconds, "forward"):
            raw = self.trainer.score(self.data.dataset.parts["validation"])
        numbers = [list(raw.values())] if isinstance(raw, dict) else [raw.scores.values, raw.tags]
        if not all(np.isfinite(own).all() for own in numbers):
            raise _diverged("scores", epoch.epoch)
        if isinstance(raw, dict):
            self.metrics = raw
            self.scored = None
            return raw
        with _timed(epoch.seconds, "score"):
            self.scored = self._scorer_for(raw).choosing(raw)
        self.raw = raw
        self.metrics = self.scored.evaluation.metrics
        return self.metrics

    def _scorer_for(self, raw: RawScores) -> Scorer:
        """Preparing the truth takes time, so it is done again only for other frames."""
        frames = raw.scores.frames
        is_same = self.raw and np.array_equal(self.raw.scores.frames.edges, frames.edges)
        if self.scorer is None or not is_same:
            data = self.data
            frame_seconds = self.trainer.frame_seconds
            self.scorer = Scorer(
                data.dataset, "validation", self.settings, frames, frame_seconds, data.objectives
            )
        return self.scorer

    def save_outputs(self, writer: RunWriter) -> RunResult:
        """Writes the weights and the scores, and returns the result that describes them."""
        weights = {
            name: tensor.cpu().contiguous().clone()
            for name, tensor in self.trainer.weights().items()
        }
        writer.save_weights(safetensors.torch.save(weights))
        raw = self.raw
        scored = self.scored
        if not (raw and scored and self.scorer):
            return RunResult(
                metrics=self.metrics,
                without_post_processing={},
                per_class={},
                curves={},
                decoding=self.data.decoding or Decoding([], []),
                **vars(self.trainer.facts(None)),
            )
        output = ValidationOutput(scored.scores, scored.active, raw.scores.values, raw.tags)
        writer.save_validation_output(output)
        writer.save_resamples(self.scorer.resamples(scored))
        return RunResult(
            metrics=scored.evaluation.metrics,
            without_post_processing=self.scorer.unprocessed(raw),
            per_class=scored.evaluation.per_class,
            curves=scored.evaluation.sampled_curves(),
            decoding=scored.decoding,
            **vars(self.trainer.facts(raw)),
        )
