"""Sound event bounding boxes (Ebbers et al., arXiv 2406.04212): an event's extent, apart from its confidence."""

import numba
import numpy as np

from sedstudy.metrics.events import Floats


@numba.njit(cache=True)
def bounding_boxes(scores: Floats, step: int, join: float) -> Floats:
    """(clip, frame) scores that are flat over each box, at its mean, and 0 between boxes.

    A step filter of `step` frames each way gives onsets at its peaks and offsets at its troughs. Two neighbours
    are joined unless the gap's lowest score is under `1 - join` times the higher of their highest scores.
    """
    clips, length = scores.shape
    boxed = np.zeros_like(scores)
    running, change = np.zeros(length + 1), np.empty(length + 1)
    onsets, offsets = np.empty(length + 1, np.int64), np.empty(length + 1, np.int64)
    for clip in range(clips):
        row = scores[clip]
        for frame in range(length):
            running[frame + 1] = running[frame] + row[frame]
        for edge in range(length + 1):
            change[edge] = (
                running[min(edge + step, length)] - 2 * running[edge] + running[max(edge - step, 0)]
            )
        count, onset, rising = 0, 0, True
        for edge in range(length + 1):
            if rising and edge < length and change[edge + 1] < change[edge]:
                onset, rising = edge, False
            elif not rising and (edge == length or change[edge + 1] > change[edge]):
                onsets[count], offsets[count], rising = onset, edge, True
                count += 1
        box = 0
        while box < count:
            start, stop = onsets[box], offsets[box]
            highest = row[start:stop].max()
            box += 1
            while box < count:
                following = row[onsets[box] : offsets[box]].max()
                if row[stop : onsets[box]].min() < (1 - join) * max(highest, following):
                    break
                stop, highest = offsets[box], max(highest, following)
                box += 1
            boxed[clip, start:stop] = (running[stop] - running[start]) / (stop - start)
    return boxed
