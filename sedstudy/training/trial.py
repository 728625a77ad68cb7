"""The loop around a trainer: one run, as a generator of epochs. It does not know who listens."""

import math
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.torch

from sedstudy.options import Settings
from sedstudy.scoring.scorer import RawScores, Scored, Scorer
from sedstudy.store.outputs import Epoch, RunResult, ValidationOutput
from sedstudy.store.run_folder import RunWriter
from sedstudy.training.base import Diverged, Trainer
from sedstudy.training.built_in import BuiltInTrainer
from sedstudy.training.checkpoints import restore_checkpoint, save_checkpoint
from sedstudy.training.trial_data import TrialData

_SCORE_FIELDS = ("metrics", "without_post_processing", "per_class", "curves")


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
        trainer: Trainer = BuiltInTrainer(settings, data, gpu_share)
        history = restore_checkpoint(writer, trainer)
    yield from _to_repeat(history)

    validation = _Validation(settings, data, trainer)
    last = settings["train.epochs"]
    every = settings["eval.every"]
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
            else:
                save_checkpoint(writer, trainer, history)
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
        f"The {what} stopped being finite in epoch {epoch}. A lower optimizer.lr may help."
    )


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - start, 4)


class _Validation:
    """Scores a trainer on the validation split, and keeps the latest output."""

    raw: RawScores
    scored: Scored

    def __init__(self, settings: Settings, data: TrialData, trainer: Trainer) -> None:
        self.settings = settings
        self.data = data
        self.trainer = trainer
        self.scorer: Scorer | None = None

    def score(self, epoch: Epoch) -> dict[str, float]:
        dataset = self.data.dataset
        with _timed(epoch.seconds, "forward"):
            self.raw = self.trainer.score(dataset.parts["validation"])
        if not (np.isfinite(self.raw.scores.values).all() and np.isfinite(self.raw.tags).all()):
            raise _diverged("scores", epoch.epoch)
        with _timed(epoch.seconds, "score"):
            self.scorer = self.scorer or Scorer(
                dataset,
                "validation",
                self.settings,
                self.raw.scores.frames,
                self.trainer.frame_seconds,
                self.data.objectives,
            )
            self.scored = self.scorer.choosing(self.raw)
        return self.scored.evaluation.metrics

    def save_outputs(self, writer: RunWriter) -> RunResult:
        """Writes the weights and the scores, and returns the result that describes them."""
        weights = {
            name: tensor.cpu().contiguous().clone()
            for name, tensor in self.trainer.weights().items()
        }
        writer.save_weights(safetensors.torch.save(weights))
        if decoding := self.data.decoding:
            facts = self.trainer.facts(self.trainer.score(self.data.dataset.parts["validation"]))
            nothing: dict[str, Any] = {name: {} for name in _SCORE_FIELDS}
            return RunResult(decoding=decoding, **nothing, **vars(facts))
        assert self.scorer is not None
        raw = self.raw
        scored = self.scored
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
