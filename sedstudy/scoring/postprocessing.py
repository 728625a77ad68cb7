"""Post-processing: from the network's frame scores to the ones that are thresholded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from sedstudy.metrics.events import Floats
from sedstudy.metrics.frames import Frames
from sedstudy.options import Slot, option

Choice = dict[str, Any]
"""One class's post-processing, as JSON can store it."""


class PostProcessor:
    """Changes frame scores before they are thresholded, one class at a time.

    A subclass writes `process`. If it also writes `choices`, each class gets the choice that suits
    it best on validation. To give it options, declare them in a nested dataclass named `Options`.

    Args:
        options: An instance of its `Options`, already checked. Kept as `self.options`.
        frame_seconds: The length of one frame. Kept as `self.frame_seconds`.
    """

    @dataclass
    class Options:
        pass

    def __init__(self, options: Any, frame_seconds: float) -> None:
        self.options = options
        self.frame_seconds = frame_seconds

    def choices(self) -> list[Choice]:
        """Lists the ways to process a class.

        Returns:
            One or more dictionaries that JSON keeps as they are, so with lists and not tuples.
            The first is the default, which wins ties.
        """
        return [{}]

    def process(self, scores: Floats, tags: Floats, choice: Choice) -> Floats:
        """Processes one class's scores in clips of equal length, which may be one frame.

        One clip must not change another's scores.

        Args:
            scores: (clip, frame), the network's probabilities. There is no padding.
            tags: (clip, frame), the pooled output of the window that each frame belongs to.
            choice: One of `choices()`.

        Returns:
            (clip, frame) finite scores.
        """
        raise NotImplementedError


def process_class(
    processor: PostProcessor, frames: Frames, scores: Floats, tags: Floats, choice: Choice
) -> Floats:
    """Processes one class, handing equally long clips to the processor together.

    `scores`, `tags` and the result have one value for each of `frames`, clip after clip.
    """
    processed = np.empty_like(scores)
    for _, indexes in frames.by_length():
        processed[indexes] = processor.process(scores[indexes], tags[indexes], choice)
    return processed


def process_all(
    processor: PostProcessor,
    frames: Frames,
    scores: Floats,
    tags: Floats,
    choices: Sequence[Choice],
) -> Floats:
    """Processes each class with its own choice. `scores` and `tags` are (class, frame)."""
    processed = []
    for class_scores, class_tags, choice in zip(scores, tags, choices, strict=True):
        processed.append(process_class(processor, frames, class_scores, class_tags, choice))
    return np.stack(processed)


def median_filter(scores: Floats, frames: int) -> Floats:
    """The running median of (clip, frame) scores over `frames`, with each clip's ends mirrored."""
    if frames == 1:
        return scores
    margin = frames // 2
    padded = np.pad(scores, ((0, 0), (margin, margin)), "symmetric")
    # scipy's filter is many times quicker on one long row than on a matrix.
    filtered = scipy.ndimage.median_filter(padded.ravel(), frames).reshape(padded.shape)
    return filtered[:, margin:-margin]


class Median(PostProcessor):
    """Applies the same median filter to every class."""

    @dataclass
    class Options:
        frames: int = option(
            7, "The median filter's length. 1 leaves the scores as they are.", ge=1, le=10_001
        )

    def process(self, scores: Floats, tags: Floats, choice: Choice) -> Floats:
        return median_filter(scores, self.options.frames)


class Tuned(PostProcessor):
    """Lets each class choose among median filters and sound event bounding boxes.

    Each is offered with and without multiplying the scores by the clip's tag.
    """

    @dataclass
    class Options:
        boxes: bool = option(True, "Tries sound event bounding boxes beside median filters.")
        tags: bool = option(True, "Tries multiplying the scores by the clip's pooled output.")

    MEDIAN_SECONDS = (0.45, 0.0, 0.2, 0.9, 1.8)
    STEP_SECONDS = (0.25, 0.5)
    JOIN_DEPTHS = (0.15, 0.3, 0.5)

    def choices(self) -> list[Choice]:
        # With long frames, several durations come to the same number. `fromkeys` keeps the first.
        lengths = [self._odd_frames(seconds) for seconds in self.MEDIAN_SECONDS]
        choices: list[Choice] = [{"median": length} for length in dict.fromkeys(lengths)]
        if self.options.boxes:
            steps = [self._frames_each_way(seconds) for seconds in self.STEP_SECONDS]
            for step in dict.fromkeys(steps):
                choices += [{"step": step, "join": depth} for depth in self.JOIN_DEPTHS]
        if self.options.tags:
            choices += [choice | {"tags": True} for choice in choices]
        return choices

    def _odd_frames(self, seconds: float) -> int:
        return int(seconds / self.frame_seconds) // 2 * 2 + 1

    def _frames_each_way(self, seconds: float) -> int:
        return max(round(seconds / self.frame_seconds / 2), 1)

    def process(self, scores: Floats, tags: Floats, choice: Choice) -> Floats:
        if "median" in choice:
            scores = median_filter(scores, choice["median"])
        else:
            # Imported here, so that checking a space does not wait for numba.
            from sedstudy.scoring.boxes import bounding_boxes

            contiguous = np.ascontiguousarray(scores, dtype=np.float32)
            scores = bounding_boxes(contiguous, choice["step"], choice["join"])
        return scores * tags if choice.get("tags") else scores


POST = Slot(
    key="post.type",
    prefix="post",
    base=PostProcessor,
    built_in={"median": Median, "tuned": Tuned},
    default="median",
    description="One median filter, or a choice per class made by cross-validation.",
)
