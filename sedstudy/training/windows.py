"""Chooses the windows of recordings that each step trains on.

A draw is a row of (clip, first frame, annotation or `ALL`).
"""

import math
from collections.abc import Iterator

import numpy as np

from sedstudy.metrics.events import Floats, Ints

ALL = -1
RARE_CLASSES_SHARE = 1 / 3
"""Divided among the classes, it gives the share of windows that even the rarest should be in."""
EVENT_SHIFT = 0.4
"""How far from an event the centre of its window may lie, in windows."""
MAX_WINDOWS_OF_WEAK_CLIP = 32
UNSEEN_END = 0.05
"""In windows. A weak clip that is only this much too long gets no further window."""


class Windows:
    """Draws windows evenly from all the audio of one source.

    Args:
        clips: The source's clips, as indexes into `lengths`.
        lengths: The number of frames of every training clip.
        window: The frames in a window.
        apart: For each clip, how many annotations are drawn one by one. 0 draws them together.
    """

    def __init__(self, clips: range, lengths: Ints, window: int, apart: Ints) -> None:
        self.clips = clips
        self.lengths = lengths
        self.window = window
        self.apart = apart
        self.cells = np.maximum(np.rint(lengths / window), 1).astype(np.int64)
        """Each clip is cut into this many equal cells, and each cell gives a window per round."""
        rows = [
            (clip, cell, annotation)
            for clip in clips
            for cell in range(self.cells[clip])
            for annotation in range(apart[clip]) or [ALL]
        ]
        self.items = np.array(rows, dtype=np.int64).reshape(-1, 3)

    def draw(self, steps: int, size: int, random: np.random.Generator) -> list[Ints]:
        """Draws `size` windows for each of `steps`."""
        return list(self._rows(steps * size, random).reshape(steps, size, 3))

    def _rows(self, needed: int, random: np.random.Generator) -> Ints:
        if not needed:
            return np.zeros((0, 3), dtype=np.int64)
        rounds = math.ceil(needed / len(self.items))
        order = np.concatenate([random.permutation(len(self.items)) for _ in range(rounds)])
        clips, cells, annotations = self.items[order[:needed]].T
        centres = (cells + random.random(needed)) * self.lengths[clips] / self.cells[clips]
        return np.stack([clips, self._starts(clips, centres), annotations], 1)

    def _starts(self, clips: Ints | int, centres: Floats) -> Ints:
        latest = np.maximum(self.lengths[clips] - self.window, 0)
        return np.clip(np.rint(centres - self.window / 2), 0, latest).astype(np.int64)


class WindowsWithEvents(Windows):
    """Puts some windows on events, where even draws would see too few events or a class seldom.

    Args:
        even: The source's even draws.
        events: Rows of (clip, first frame, frame after the last, class).
        event_share: The least share of windows that should hold an event.
    """

    def __init__(self, even: Windows, events: Ints, event_share: float) -> None:
        super().__init__(even.clips, even.lengths, even.window, even.apart)
        self.events = events
        self.chances = self._chances(event_share)
        """For each event, the chance that a draw is put on it."""

    def _chances(self, event_share: float) -> Floats:
        clips, firsts, stops, labels = self.events.T
        _, labels = np.unique(labels, return_inverse=True)
        cell_frames = self.lengths[clips] / self.cells[clips]
        first_cells = np.cumsum([0, *self.cells])[clips]
        low = first_cells + (firsts / cell_frames).astype(np.int64)
        high = first_cells + np.minimum(np.ceil(stops / cell_frames), self.cells[clips])
        cells_of_class: list[set[int]] = [set() for _ in range(labels.max() + 1)]
        for label, first, stop in zip(labels, low, high.astype(np.int64), strict=True):
            cells_of_class[label].update(range(first, stop))

        cell_count = self.cells[self.clips].sum()
        class_shares = np.array([len(cells) for cells in cells_of_class]) / cell_count
        any_share = len(set().union(*cells_of_class)) / cell_count
        lacking = max(event_share - any_share, 0) / max(1 - any_share, 1e-9)
        # Roots favour the rare classes, without repeating their few events endlessly.
        for_events = lacking * np.sqrt(class_shares) / np.sqrt(class_shares).sum()
        for_rare_classes = RARE_CLASSES_SHARE / len(class_shares) - class_shares
        chances = np.maximum(for_events, for_rare_classes)
        if chances.sum() > event_share:
            chances *= event_share / chances.sum()
        return (chances / np.bincount(labels))[labels]

    def _rows(self, needed: int, random: np.random.Generator) -> Ints:
        rows = super()._rows(needed, random)
        chosen = np.searchsorted(np.cumsum(self.chances), random.random(needed), side="right")
        on_event = chosen < len(self.events)
        clips, firsts, stops, _ = self.events[chosen[on_event]].T
        shifts = random.uniform(-EVENT_SHIFT, EVENT_SHIFT, len(clips)) * self.window
        starts = self._starts(clips, random.uniform(firsts, stops) + shifts)
        apart = self.apart[clips]
        annotations = np.where(apart > 0, random.integers(np.maximum(apart, 1)), ALL)
        rows[on_event] = np.stack([clips, starts, annotations], 1)
        return rows


class WholeClips(Windows):
    """Draws all the windows of a clip together, since a weak clip's tags hold only for the whole.

    The third value of a draw is the clip's place in its batch.
    """

    def draw(self, steps: int, size: int, random: np.random.Generator) -> list[Ints]:
        """Draws clips for each of `steps`, until it has at least `size` windows."""
        clips = self._shuffled_clips(random)
        batches = []
        for _ in range(steps):
            rows: list[tuple[int, int, int]] = []
            place = 0
            while len(rows) < size:
                clip = next(clips)
                rows += [(clip, start, place) for start in self._covering_starts(clip, random)]
                place += 1
            batches.append(np.array(rows, dtype=np.int64).reshape(-1, 3))
        return batches

    def _shuffled_clips(self, random: np.random.Generator) -> Iterator[int]:
        while True:
            yield from random.permutation(self.clips).tolist()

    def _covering_starts(self, clip: int, random: np.random.Generator) -> Ints:
        count = windows_to_cover(self.lengths[clip] / self.window)
        starts = np.linspace(0, max(self.lengths[clip] - self.window, 0), count).astype(np.int64)
        if count > MAX_WINDOWS_OF_WEAK_CLIP:
            return random.choice(starts, MAX_WINDOWS_OF_WEAK_CLIP, replace=False)
        return starts


def windows_to_cover(length_in_windows: float) -> int:
    """How many windows a weak clip is cut into."""
    return max(math.ceil(length_in_windows - UNSEEN_END), 1)
