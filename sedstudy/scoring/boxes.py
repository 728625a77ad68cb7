"""Sound event bounding boxes, which decide an event's extent apart from its confidence.

See Ebbers et al., arXiv 2406.04212.
"""

import numba
import numpy as np

from sedstudy.metrics.events import Floats


@numba.njit(cache=True)
def bounding_boxes(scores: Floats, step: int, join: float) -> Floats:
    """Replaces one class's frame scores with boxes.

    A step filter gives onsets at its peaks and offsets at its troughs. Each onset and the offset
    after it make a box, and boxes with only a shallow gap between them are joined.

    Args:
        scores: (clip, frame).
        step: How many frames the step filter reaches each way.
        join: Two neighbours are joined unless the gap's lowest score is under `1 - join` times
            the higher of their highest scores.

    Returns:
        (clip, frame) scores that are flat over each box, at its mean, and 0 between boxes.
    """
    clips, length = scores.shape
    boxed = np.zeros_like(scores)
    running = np.zeros(length + 1)
    change = np.empty(length + 1)
    onsets = np.empty(length + 1, np.int64)
    offsets = np.empty(length + 1, np.int64)
    for clip in range(clips):
        row = scores[clip]

        # The step filter: the sum of the scores after each edge, less the sum of those before it.
        for frame in range(length):
            running[frame + 1] = running[frame] + row[frame]
        for edge in range(length + 1):
            ahead = min(edge + step, length)
            behind = max(edge - step, 0)
            change[edge] = running[ahead] - 2 * running[edge] + running[behind]

        # A box runs from a peak to the next trough.
        count = 0
        onset = 0
        rising = True
        for edge in range(length + 1):
            if rising and edge < length and change[edge + 1] < change[edge]:
                onset = edge
                rising = False
            elif not rising and (edge == length or change[edge + 1] > change[edge]):
                onsets[count] = onset
                offsets[count] = edge
                rising = True
                count += 1

        # Each box takes in those that follow it, up to the first deep gap.
        box = 0
        while box < count:
            start = onsets[box]
            stop = offsets[box]
            highest = row[start:stop].max()
            box += 1
            while box < count:
                following = row[onsets[box] : offsets[box]].max()
                lowest_in_gap = row[stop : onsets[box]].min()
                if lowest_in_gap < (1 - join) * max(highest, following):
                    break
                stop = offsets[box]
                highest = max(highest, following)
                box += 1
            boxed[clip, start:stop] = (running[stop] - running[start]) / (stop - start)
    return boxed
