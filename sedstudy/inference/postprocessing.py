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
    """Works on one class at a time. With several `choices`, each class gets the one that suits it best."""

    @dataclass
    class Options:
        pass

    def __init__(self, options: Any, frame_seconds: float) -> None:
        self.options = options
        self.frame_seconds = frame_seconds

    def choices(self) -> list[Choice]:
        """The first is the default, which wins ties."""
        return [{}]

    def process(self, scores: Floats, tags: Floats, choice: Choice) -> Floats:
        """All three arrays are (clip, frame). `tags` is the pooled output that each frame belongs to."""
        raise NotImplementedError


def process_class(
    processor: PostProcessor, frames: Frames, scores: Floats, tags: Floats, choice: Choice
) -> Floats:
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
    return np.stack(
        [process_class(processor, frames, *one) for one in zip(scores, tags, choices, strict=True)]
    )


def median_filter(scores: Floats, frames: int) -> Floats:
    """Each clip is mirrored at its own ends."""
    if frames == 1:
        return scores
    # scipy's filter is many times quicker on one long row than on a matrix.
    padded = np.pad(scores, ((0, 0), (frames // 2, frames // 2)), "symmetric")
    return scipy.ndimage.median_filter(padded.ravel(), frames).reshape(padded.shape)[
        :, frames // 2 : -(frames // 2)
    ]


class Median(PostProcessor):
    @dataclass
    class Options:
        frames: int = option(
            7, "The median filter's length. 1 leaves the scores as they are.", ge=1, le=10_001
        )

    def process(self, scores: Floats, tags: Floats, choice: Choice) -> Floats:
        return median_filter(scores, self.options.frames)


class Tuned(PostProcessor):
    """Median filters and sound event bounding boxes, each with and without masking by the clip's tag."""

    @dataclass
    class Options:
        boxes: bool = option(True, "Tries sound event bounding boxes beside median filters.")
        tags: bool = option(True, "Tries multiplying the scores by the clip's pooled output.")

    MEDIAN_SECONDS = (0.45, 0.0, 0.2, 0.9, 1.8)
    STEP_SECONDS = (0.25, 0.5)
    JOIN_DEPTHS = (0.15, 0.3, 0.5)

    def choices(self) -> list[Choice]:
        lengths = dict.fromkeys(
            int(seconds / self.frame_seconds) // 2 * 2 + 1 for seconds in self.MEDIAN_SECONDS
        )
        choices: list[Choice] = [{"median": length} for length in lengths]
        if self.options.boxes:
            steps = dict.fromkeys(
                max(round(seconds / self.frame_seconds / 2), 1) for seconds in self.STEP_SECONDS
            )
            choices += [
                {"step": step, "join": depth} for step in steps for depth in self.JOIN_DEPTHS
            ]
        return choices + [choice | {"tags": True} for choice in choices if self.options.tags]

    def process(self, scores: Floats, tags: Floats, choice: Choice) -> Floats:
        if "median" in choice:
            scores = median_filter(scores, choice["median"])
        else:
            # Imported here, so that checking a space does not wait for numba.
            from sedstudy.inference.boxes import bounding_boxes

            scores = bounding_boxes(
                np.ascontiguousarray(scores, dtype=np.float32), choice["step"], choice["join"]
            )
        return scores * tags if choice.get("tags") else scores


POST = Slot(
    "post.type",
    "post",
    PostProcessor,
    {"median": Median, "tuned": Tuned},
    "median",
    "One median filter, or a choice per class made by cross-validation.",
)
