"""One training run, as a generator of epochs. It does not know who listens."""

import dataclasses
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import safetensors.torch
import torch

from sedstudy.features.inputs import input_options
from sedstudy.inference.forward import RawScores, score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.inference.scoring import Scored, Scorer
from sedstudy.models.base import Sizes
from sedstudy.options import Settings
from sedstudy.store.run_folder import HISTORY, RESULT, SCORES, WEIGHTS, Record, RunWriter
from sedstudy.training.annotator_models import describe_annotators
from sedstudy.training.batches import Batches
from sedstudy.training.checkpoints import load_checkpoint, save_checkpoint
from sedstudy.training.feeding import prefetched
from sedstudy.training.hardware import best_device
from sedstudy.training.step import BRANCHES, MeanTeacher
from sedstudy.training.trial_data import TrialData


class Diverged(Exception):
    """The loss or the scores stopped being finite."""


def run_trial(
    settings: Settings,
    data: TrialData,
    writer: RunWriter,
    rung_epochs: Sequence[int] = (),
    gpu_share: float = 1,
) -> Generator[Record, None, None]:
    """Trains an epoch, saves, and yields its record.

    A resumed run first repeats its scored records and its last, since the listener may have missed them.
    """
    if writer.folder.is_complete():
        yield from _to_repeat(writer.folder.history())
        return
    seconds: dict[str, float] = {}
    with _timed(seconds, "setup"):
        trial = _Trial(settings, data, gpu_share)
        history = trial.restore(writer)
    yield from _to_repeat(history)
    epochs, every = settings["train.epochs"], settings["eval.every"]
    for epoch in range(len(history) + 1, epochs + 1):
        with _timed(seconds, "train"):
            record: Record = {
                "epoch": epoch,
                "losses": trial.train_epoch(epoch),
                "seconds": seconds,
            }
        history.append(record)
        if epoch == epochs or epoch in rung_epochs or (every and epoch % every == 0):
            with _timed(seconds, "forward"):
                raw = trial.validation_output(epoch)
            with _timed(seconds, "score"):
                scored = trial.scorer.choosing(raw, data.objectives)
            record["metrics"] = scored.evaluation.metrics
        with _timed(seconds, "save"):
            result = trial.save_outputs(writer, raw, scored) if epoch == epochs else None
            if result is None:
                trial.save(writer, history)
        writer.write_json(HISTORY, history)
        if result is not None:
            # Last, because its presence says that the run is whole.
            writer.write_json(RESULT, result)
        yield record
        seconds = {}


def describe_epoch(record: Record, settings: Settings, objectives: Sequence[str]) -> str:
    numbers = {f"{name} loss": value for name, value in record["losses"].items() if value}
    numbers |= {name: record["metrics"][name] for name in objectives if "metrics" in record}
    return f"epoch {record['epoch']} of {settings['train.epochs']}: " + ", ".join(
        f"{name} {value:.4f}" for name, value in numbers.items()
    )


def _to_repeat(history: Sequence[Record]) -> Iterator[Record]:
    return (record for record in history if "metrics" in record or record is history[-1])


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - start, 4)


class _Trial:
    def __init__(self, settings: Settings, data: TrialData, gpu_share: float) -> None:
        self.settings, self.data, self.device = settings, data, best_device()
        dataset, self.inputs = data.dataset, data.inputs[input_options(settings)]
        embedding = self.inputs.embeddings.width if self.inputs.embeddings else 0
        self.sizes = Sizes(
            len(dataset.classes), self.inputs.mels.width, len(dataset.annotators), embedding
        )
        self.model = MeanTeacher(settings, self.sizes, self.device)
        self.framing = Framing.of(settings, self.model.student.network.time_pool)
        self.batches = Batches(
            dataset, self.inputs, self.framing, self.model, self.device, gpu_share
        )
        self.validation = [self.inputs[clip] for clip in dataset.parts["validation"]]
        self.scorer = Scorer(
            dataset,
            "validation",
            settings,
            self.framing.frames(self.validation),
            self.framing.frame_seconds,
        )

    def restore(self, writer: RunWriter) -> list[Record]:
        state = load_checkpoint(writer.folder)
        if state is None:
            return []
        self.model.load_state_dict(state["model"])
        self.model.optimizer.load_state_dict(state["optimizer"])
        writer.write_json(HISTORY, state["history"])
        return state["history"]

    def save(self, writer: RunWriter, history: list[Record]) -> None:
        state = {
            "model": self.model.state_dict(),
            "optimizer": self.model.optimizer.state_dict(),
            "history": history,
        }
        save_checkpoint(writer, len(history), state)

    def train_epoch(self, epoch: int) -> dict[str, float]:
        # Every generator restarts from the seed and the epoch, so those two are the whole random state.
        random = np.random.default_rng([self.model.recipe.seed, epoch, 1])
        torch.manual_seed(int(random.integers(2**62)))
        steps, batches = self.batches.steps, self.batches.epoch(epoch)
        total = torch.zeros(len(BRANCHES), device=self.device)
        for number, batch in enumerate(
            prefetched(batches) if self.device.type == "cuda" else batches, (epoch - 1) * steps + 1
        ):
            total += self.model.step(batch, random, number, steps * self.model.recipe.epochs)
        if not total.isfinite().all():
            raise Diverged(
                f"The loss stopped being finite in epoch {epoch}. A lower optimizer.lr may help."
            )
        return dict(zip(BRANCHES, (total / steps).tolist(), strict=True))

    def validation_output(self, epoch: int) -> RawScores:
        raw = score_recordings(self.model.scored, self.framing, self.validation)
        if not (np.isfinite(raw.scores.values).all() and np.isfinite(raw.tags).all()):
            raise Diverged(
                f"The scores stopped being finite in epoch {epoch}. A lower optimizer.lr may help."
            )
        return raw

    def save_outputs(self, writer: RunWriter, raw: RawScores, scored: Scored) -> dict[str, object]:
        """Writes the weights and scores, and returns the result that describes them."""
        dataset, frames = self.data.dataset, scored.scores.frames
        weights = {
            name: tensor.cpu().contiguous().clone()
            for name, tensor in self.model.scored.state_dict().items()
        }
        writer.write(WEIGHTS, safetensors.torch.save(weights))
        writer.write_arrays(
            SCORES,
            starts=frames.starts,
            edges=frames.edges,
            scores=scored.scores.values,
            active=scored.active,
            raw=raw.scores.values,
            tags=raw.tags,
        )
        return {
            "metrics": scored.evaluation.metrics,
            "without_post_processing": self.scorer.unprocessed(raw),
            "per_class": scored.evaluation.per_class,
            "curves": scored.evaluation.sampled_curves(),
            "decoding": dataclasses.asdict(scored.decoding),
            "sizes": dataclasses.asdict(self.sizes),
            "embedding_origin": self.inputs.embedding_origin,
            "annotators": describe_annotators(
                self.model.crowd, raw.scores.values, dataset.classes, dataset.annotators
            ),
            "parameters": sum(parameter.numel() for parameter in self.model.student.parameters()),
            "steps_per_epoch": self.batches.steps,
            "device": torch.cuda.get_device_name(self.device)
            if self.device.type == "cuda"
            else "CPU",
            "precision": "bf16" if self.model.bf16 else "fp32",
        }
