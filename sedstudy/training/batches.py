"""Draws each epoch's batches. They depend only on the seed and the epoch, so a checkpoint need not hold their order."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from sedstudy.data.dataset import Dataset
from sedstudy.features.inputs import Inputs
from sedstudy.features.mel import STEPS_PER_DECIBEL
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import Floats, Ints, ticks
from sedstudy.models.batch import EXACT, Batch, to_device
from sedstudy.training.feeding import rows_for
from sedstudy.training.step import MeanTeacher

ALL = -1


class _Source(NamedTuple):
    items: Ints
    """Rows of (clip, window, annotation or `ALL`)."""
    batch_size: int


class Batches:
    def __init__(
        self,
        dataset: Dataset,
        inputs: Inputs,
        framing: Framing,
        model: MeanTeacher,
        device: torch.device,
        gpu_share: float = 1,
    ) -> None:
        self.framing, self.recipe, self.device, self.merge = (
            framing,
            model.recipe,
            device,
            model.crowd.merge,
        )
        self.class_count = len(dataset.classes)
        self.annotators = {name: index for index, name in enumerate(dataset.annotators)}
        parts = dataset.parts
        branches = [[*parts["strong"], *parts["crowd"]], parts["weak"], parts["unlabeled"]]
        self.clips = [clip for clips in branches for clip in clips]
        self.first_crowd = len(parts["strong"])
        recordings = [inputs[clip] for clip in self.clips]
        self.lengths = np.array([framing.length(recording) for recording in recordings])
        self.window = min(framing.window, int(self.lengths.max()))
        self.mel_lengths = np.array([len(recording.mels) for recording in recordings])
        self.mels = rows_for(
            lambda clip: inputs.mels[self.clips[clip]], self.mel_lengths.tolist(), device, gpu_share
        )
        self.embeddings = None
        if (arrays := inputs.embeddings) is not None:
            self.embedding_lengths = np.array([len(arrays[clip]) for clip in self.clips])
            self.embeddings = rows_for(
                lambda clip: arrays[self.clips[clip]],
                self.embedding_lengths.tolist(),
                device,
                gpu_share,
            )

        bounds = np.cumsum([0, *map(len, branches)])
        sizes = (self.recipe.batch_strong, self.recipe.batch_weak, self.recipe.batch_unlabeled)
        items = [self._items(range(bounds[branch], bounds[branch + 1])) for branch in range(3)]
        # Unused sources still set the epoch's length, so that trials with and without them train equally long.
        natural = min(
            max(len(rows) // size, 1) for rows, size in zip(items, sizes, strict=True) if len(rows)
        )
        self.steps = self.recipe.steps_per_epoch or natural
        teaches = model.consistency.weight > 0
        used = (
            teaches or model.strong.weight > 0 or model.weak.from_strong,
            teaches or model.weak.weight > 0,
            teaches,
        )
        self.sources = [
            _Source(rows, min(size, len(rows)) * use)
            for rows, size, use in zip(items, sizes, used, strict=True)
        ]
        self._events = functools.cache(self._frame_events)

    def _items(self, clips: range) -> Ints:
        def annotations(clip: int) -> Sequence[int]:
            apart = self.recipe.crowd_unit == "annotation" and self.clips[clip].annotations
            return range(len(self.clips[clip].annotations)) if apart else [ALL]

        rows = [
            (clip, window, annotation)
            for clip in clips
            for window in range(max(round(self.lengths[clip] / self.window), 1))
            for annotation in annotations(clip)
        ]
        return np.array(rows, dtype=np.int64).reshape(-1, 3)

    def epoch(self, epoch: int) -> Iterator[Batch]:
        streams = np.random.default_rng([self.recipe.seed, epoch, 0]).spawn(len(self.sources))
        draws = [
            self._draw(source, stream) for source, stream in zip(self.sources, streams, strict=True)
        ]
        for step in range(self.steps):
            yield self._batch(*(draw[step] for draw in draws))

    def _draw(self, source: _Source, random: np.random.Generator) -> Ints:
        """(step, place in the batch, [clip, first frame, annotation])"""
        if not source.batch_size:
            return np.zeros((self.steps, 0, 3), dtype=np.int64)
        needed = self.steps * source.batch_size
        order = np.concatenate(
            [random.permutation(len(source.items)) for _ in range(-(-needed // len(source.items)))]
        )
        clips, windows, annotations = source.items[order[:needed]].T
        # Each window's centre falls anywhere in its own part of the recording.
        lengths = self.lengths[clips]
        centres = (
            (windows + random.random(needed))
            * lengths
            / np.maximum(np.rint(lengths / self.window), 1)
        )
        starts = np.clip(
            np.rint(centres - self.window / 2), 0, np.maximum(lengths - self.window, 0)
        ).astype(np.int64)
        return np.stack([clips, starts, annotations], 1).reshape(self.steps, -1, 3)

    def _batch(self, strong: Ints, weak: Ints, unlabeled: Ints) -> Batch:
        clips, starts, _ = np.concatenate([strong, weak, unlabeled]).T
        mask = np.arange(self.window) < (self.lengths[clips] - starts)[:, None]
        mels = self.mels.gather(
            clips,
            self.framing.mel_rows(self.mel_lengths[clips, None], starts[:, None], self.window),
        )
        embeddings = None
        if self.embeddings is not None:
            rows = self.framing.embedding_rows(
                self.embedding_lengths[clips, None], starts[:, None], self.window
            )
            embeddings = self.embeddings.gather(clips, rows).float()
        annotated = [self._labels(*row) for row in strong.tolist()]
        labels = np.concatenate(
            [
                np.zeros((0, self.window, self.class_count), np.float32),
                *(rolls for rolls, _ in annotated),
            ]
        )
        label_clips = np.repeat(
            np.arange(len(strong)), [len(rolls) for rolls, _ in annotated]
        ).astype(np.int64)
        tags = np.zeros((len(weak), self.class_count), dtype=np.float32)
        for row, clip in enumerate(weak[:, 0]):
            tags[row, list(self.clips[clip].tags)] = 1
        return Batch(
            decibels=mels / STEPS_PER_DECIBEL,
            embeddings=embeddings,
            mask=to_device(mask, self.device),
            padded=not mask.all(),
            strong_clips=len(strong),
            labels=to_device(labels * mask[label_clips, :, None], self.device),
            label_clips=to_device(label_clips, self.device),
            label_annotators=to_device(
                np.array([who for _, each in annotated for who in each], np.int64), self.device
            ),
            label_shares=torch.ones(len(labels), device=self.device),
            tags=to_device(tags, self.device),
        )

    def _frame_events(self, clip: int) -> Ints:
        """Columns of (annotation, first frame, frame after the last, class)."""
        frame, length = ticks(self.framing.frame_seconds), self.lengths[clip]
        rows = [
            (
                annotation,
                min(event.onset // frame, length - 1),
                -(-event.offset // frame),
                event.label,
            )
            for annotation, events in enumerate(self.clips[clip].annotations.values())
            for event in events
        ]
        return np.array(rows, dtype=np.int64).reshape(-1, 4).T

    def _labels(self, clip: int, start: int, annotation: int) -> tuple[Floats, list[int]]:
        """(annotation, frame, class) targets, and each annotation's annotator."""
        names = list(self.clips[clip].annotations)
        annotations, firsts, stops, labels = self._events(clip)
        changes = np.zeros((len(names), self.window + 1, self.class_count), dtype=np.float32)
        np.add.at(changes, (annotations, np.clip(firsts - start, 0, self.window), labels), 1)
        np.add.at(changes, (annotations, np.clip(stops - start, 0, self.window), labels), -1)
        rolls = np.minimum(changes[:, :-1].cumsum(1), 1)
        if clip < self.first_crowd or self.merge:
            mean = rolls.mean(0, keepdims=True)
            return (mean > 0.5).astype(np.float32) if self.merge == "majority" else mean, [EXACT]
        kept = slice(None) if annotation == ALL else slice(annotation, annotation + 1)
        return rolls[kept], [self.annotators[name] for name in names[kept]]
