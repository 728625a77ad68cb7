"""Puts each epoch's batches together.

They depend only on the seed and the epoch, so a checkpoint need not hold their order.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from sedstudy.data.dataset import Dataset
from sedstudy.features.cache import CachedArrays
from sedstudy.features.inputs import Inputs
from sedstudy.features.mel import STEPS_PER_DECIBEL
from sedstudy.inference.framing import Framing
from sedstudy.metrics.events import Floats, Ints
from sedstudy.models.batch import EXACT, Batch, to_device
from sedstudy.training.feeding import rows_for
from sedstudy.training.step import MeanTeacher
from sedstudy.training.targets import FrameTargets
from sedstudy.training.windows import ALL, WholeClips, Windows, WindowsWithEvents, windows_to_cover

SMALL_SOURCE_STEPS = 128
"""A source that runs out sooner is repeated, and does not end the epoch."""
WINDOWS_FOR_PRIORS = 256


class Batches:
    """The batches of one trial.

    Attributes:
        steps: The number of batches in an epoch.
    """

    def __init__(
        self,
        dataset: Dataset,
        inputs: Inputs,
        framing: Framing,
        model: MeanTeacher,
        device: torch.device,
        gpu_share: float = 1,
    ) -> None:
        self.framing = framing
        self.recipe = model.recipe
        self.device = device
        self.merge = model.crowd.merge
        self.annotators = {name: index for index, name in enumerate(dataset.annotators)}
        parts = dataset.parts
        branches = [[*parts["strong"], *parts["crowd"]], parts["weak"], parts["unlabeled"]]
        self.clips = [clip for clips in branches for clip in clips]
        self.first_crowd = len(parts["strong"])
        self.lengths = np.array([framing.length(inputs[clip]) for clip in self.clips])
        self.window = min(framing.window, int(self.lengths.max()))
        self.targets = FrameTargets(
            self.clips, self.lengths, framing.frame_seconds, len(dataset.classes)
        )
        self.mels = _Rows(inputs.mels, self, gpu_share)
        self.embeddings = _Rows(inputs.embeddings, self, gpu_share) if inputs.embeddings else None

        self.sources = self._sources([len(clips) for clips in branches])
        counts = [len(source.items) for source in self.sources]
        sizes = [self.recipe.batch_strong, self.recipe.batch_weak, self.recipe.batch_unlabeled]
        self.steps = self.recipe.steps_per_epoch or self._natural_steps(counts, sizes)
        teaches = model.consistency.weight > 0
        used = (
            teaches or model.strong.weight > 0 or model.weak.from_strong,
            teaches or model.weak.weight > 0,
            teaches,
        )
        self.sizes = (np.minimum(sizes, counts) * used).tolist()

    def _sources(self, clip_counts: Sequence[int]) -> list[Windows]:
        """The draws of strong and crowd clips, of weak clips and of unlabeled clips."""
        bounds = np.cumsum([0, *clip_counts])
        apart = np.array([len(clip.annotations) for clip in self.clips])
        apart *= self.recipe.crowd_unit == "annotation"
        strong, weak, unlabeled = (
            Windows(range(bounds[branch], bounds[branch + 1]), self.lengths, self.window, apart)
            for branch in range(3)
        )
        events = self.targets.events(strong.clips)
        if self.recipe.event_share and len(events):
            strong = WindowsWithEvents(strong, events, self.recipe.event_share)
        longest_weak = self.lengths[weak.clips].max(initial=0) / self.window
        if self.recipe.weak_unit == "clip" and windows_to_cover(longest_weak) > 1:
            weak = WholeClips(weak.clips, self.lengths, self.window, apart)
        return [strong, weak, unlabeled]

    def _natural_steps(self, counts: Sequence[int], sizes: Sequence[int]) -> int:
        # Unused sources count too, so that trials with and without them train equally long.
        lasts = [max(count // size, 1) for count, size in zip(counts, sizes, strict=True) if count]
        if not self.recipe.repeat_small_sources:
            return min(lasts)
        return max(min(lasts), min(max(lasts), SMALL_SOURCE_STEPS))

    @property
    def most_annotations(self) -> int:
        """The most that one clip brings into a batch."""
        if self.merge or self.recipe.crowd_unit == "annotation":
            return 1
        return max(len(clip.annotations) for clip in self.clips)

    def priors(self) -> Floats:
        """Estimates the share of the drawn frames in which each class is active."""
        random = np.random.default_rng(0)
        strong, weak = (
            source.draw(1, WINDOWS_FOR_PRIORS * bool(source.clips), random)[0]
            for source in self.sources[:2]
        )
        return self.targets.priors(strong[:, :2], weak[:, 0], self.window)

    def epoch(self, epoch: int) -> Iterator[Batch]:
        """Yields the batches of an epoch, counted from 1."""
        streams = np.random.default_rng([self.recipe.seed, epoch, 0]).spawn(len(self.sources))
        draws = [
            source.draw(self.steps, size, stream)
            for source, size, stream in zip(self.sources, self.sizes, streams, strict=True)
        ]
        for strong, weak, unlabeled in zip(*draws, strict=True):
            yield self._batch(strong, weak, unlabeled)

    def _batch(self, strong: Ints, weak: Ints, unlabeled: Ints) -> Batch:
        clips, starts, _ = np.concatenate([strong, weak, unlabeled]).T
        mask = np.arange(self.window) < (self.lengths[clips] - starts)[:, None]
        mels, embeddings = self._inputs(clips, starts)

        class_count = self.targets.class_count
        rolls = [np.zeros((0, self.window, class_count), np.float32)]
        label_clips: list[int] = []
        annotators: list[int] = []
        for place, row in enumerate(strong.tolist()):
            own_rolls, own_annotators = self._labels(*row)
            rolls.append(own_rolls)
            label_clips += [place] * len(own_rolls)
            annotators += own_annotators
        labels = np.where(mask[label_clips, :, None], np.concatenate(rolls), 0)
        tags = np.array([self.targets.tags(clip) for clip in weak[:, 0]]).reshape(-1, class_count)
        pools_clips = isinstance(self.sources[1], WholeClips) and len(weak)
        return Batch(
            decibels=mels / STEPS_PER_DECIBEL,
            embeddings=embeddings,
            mask=to_device(mask, self.device),
            padded=not mask.all(),
            strong_clips=len(strong),
            labels=to_device(labels, self.device),
            label_clips=to_device(np.array(label_clips, np.int64), self.device),
            label_annotators=to_device(np.array(annotators, np.int64), self.device),
            label_shares=torch.ones(len(labels), device=self.device),
            tags=to_device(tags, self.device),
            weak_windows=np.bincount(weak[:, 2]).tolist() if pools_clips else None,
        )

    def _inputs(self, clips: Ints, starts: Ints) -> tuple[Tensor, Tensor | None]:
        """The mels and the embeddings of these windows."""
        starts = starts[:, None]
        rows = self.framing.mel_rows(self.mels.lengths[clips, None], starts, self.window)
        mels = self.mels.gather(clips, rows)
        if self.embeddings is None:
            return mels, None
        available = self.embeddings.lengths[clips, None]
        rows = self.framing.embedding_rows(available, starts, self.window)
        return mels, self.embeddings.gather(clips, rows).float()

    def _labels(self, clip: int, start: int, annotation: int) -> tuple[Floats, list[int]]:
        """(annotation, frame, class) targets, and each annotation's annotator."""
        rolls = self.targets.window(clip, start, self.window)
        if clip < self.first_crowd or self.merge:
            merged = rolls.mean(0, keepdims=True)
            if self.merge == "majority" and clip >= self.first_crowd:
                merged = np.where(np.isnan(merged), merged, merged > 0.5)
            return merged, [EXACT]
        names = list(self.clips[clip].annotations)
        kept = slice(None) if annotation == ALL else slice(annotation, annotation + 1)
        return rolls[kept], [self.annotators[name] for name in names[kept]]


class _Rows:
    """One kind of input of all training clips, ready to be gathered on the device."""

    def __init__(self, arrays: CachedArrays, batches: Batches, gpu_share: float) -> None:
        clips = batches.clips
        lengths = [len(arrays[clip]) for clip in clips]
        self.lengths = np.array(lengths)
        rows = rows_for(lambda clip: arrays[clips[clip]], lengths, batches.device, gpu_share)
        self.gather = rows.gather
