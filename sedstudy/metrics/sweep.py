"""The compiled core of the exact PSDS: where a class's counts change as its threshold falls.

As the threshold passes a frame's score, that frame joins the detections on its left and right into
one. Those detections are the subtrees of the scores' Cartesian tree, which a stack builds in one
pass, so each frame's effect is known without sorting. Only the frames that change a count are kept.
Equal scores enter in an arbitrary order, which is harmless because counts are read after the last
of them.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics.events import Floats, Ints

BUCKETS = 1 << 12
WHOLE = 1000


class Changes(NamedTuple):
    """Where a class's counts change, with one entry for each frame that changes them.

    Attributes:
        scores: The frame's score.
        costs: How the cost of false alarms changes as the threshold falls past that score.
        hits: How the number of true events found changes.
        clips: The frame's clip.
    """

    scores: Floats
    costs: Floats
    hits: Ints
    clips: Ints


class Layout(NamedTuple):
    """The truth laid over the frames, in flat arrays that compiled code can read.

    A pair is a clip and a class that occurs in it. Each `first_` array marks ranges: clip `i` has
    the pairs from `first_pair[i]` up to `first_pair[i + 1]`.

    Attributes:
        starts: As in `Frames`.
        edges: As in `Frames`.
        first_pair: For each clip, where its pairs start.
        pair_class: For each pair, its class.
        first_event: For each pair, where its events start in `onsets` and `offsets`.
        onsets: The true events' onsets.
        offsets: The true events' offsets.
        first_coverage: For each pair, where its part of `coverage` starts.
        coverage: For each pair, the true time before each of its clip's frame edges.
    """

    starts: Ints
    edges: Ints
    first_pair: Ints
    pair_class: Ints
    first_event: Ints
    onsets: Ints
    offsets: Ints
    first_coverage: Ints
    coverage: Ints


@numba.njit(cache=True)
def fill_coverage(layout: Layout) -> None:
    """Computes `layout.coverage` in place, from the other fields."""
    for clip in range(len(layout.starts) - 1):
        edges = layout.edges[layout.starts[clip] + clip : layout.starts[clip + 1] + clip + 1]
        for pair in range(layout.first_pair[clip], layout.first_pair[clip + 1]):
            event = layout.first_event[pair]
            stop = layout.first_event[pair + 1]
            before = 0
            for index in range(len(edges)):
                while event < stop and layout.offsets[event] <= edges[index]:
                    before += layout.offsets[event] - layout.onsets[event]
                    event += 1
                begun = max(edges[index] - layout.onsets[event], 0) if event < stop else 0
                layout.coverage[layout.first_coverage[pair] + index] = before + begun


@numba.njit(cache=True)
def change_points(
    scores: Floats,
    layout: Layout,
    label: int,
    criteria: tuple[int, int, int],
    cross_costs: Floats,
    out: Changes,
) -> int:
    """Finds the frames at which one class's counts change as its threshold falls.

    Args:
        scores: The class's score in each frame.
        layout: The truth.
        label: The class.
        criteria: The DTC, GTC and CTTC, in parts of `WHOLE`.
        cross_costs: A false alarm costs 1, and `cross_costs[k]` more if it triggers on class k.
        out: Receives the changes. It needs room for one more than there are frames.

    Returns:
        How many changes were written to `out`.
    """
    starts = layout.starts
    all_edges = layout.edges
    first_pair = layout.first_pair
    pair_class = layout.pair_class
    first_event = layout.first_event
    first_coverage = layout.first_coverage
    coverage = layout.coverage
    out_scores, out_costs, out_hits, out_clips = out
    dtc, gtc, cttc = criteria
    counts_cross = cross_costs.any()
    longest = np.max(starts[1:] - starts[:-1])
    # The frames whose detection has not ended yet, and the cost of the detection left of each.
    stack = np.empty(longest, np.int64)
    left_costs = np.empty(longest)
    # What each frame of the current clip changes.
    hits = np.zeros(longest, np.int64)
    costs = np.empty(longest)
    moves = np.empty((longest, 6), np.int64)  # `_count_hits` describes the columns.
    written = 0
    for clip in range(len(starts) - 1):
        values = scores[starts[clip] : starts[clip + 1]]
        edges = all_edges[starts[clip] + clip :]
        own = -1  # The pair of this clip and class, if the class occurs here.
        for pair in range(first_pair[clip], first_pair[clip + 1]):
            if pair_class[pair] == label:
                own = pair
        other_classes = first_pair[clip + 1] - first_pair[clip] - int(own >= 0)
        crosses = counts_cross and other_classes > 0
        move_count = 0
        depth = 0
        if own < 0 and not crosses:
            _count_peaks(values, costs)
        else:
            for stop in range(len(values) + 1):
                right_cost = 0.0
                while depth > 0 and (
                    stop == len(values) or values[stop] < values[stack[depth - 1]]
                ):
                    depth -= 1
                    # At this frame's score, its detection has the frames from `start` to `stop`.
                    frame = stack[depth]
                    start = stack[depth - 1] + 1 if depth > 0 else 0
                    length = edges[stop] - edges[start]
                    overlap = 0
                    if own >= 0:
                        at = first_coverage[own]
                        overlap = coverage[at + stop] - coverage[at + start]
                    cost = 0.0 if WHOLE * overlap >= dtc * length else 1.0
                    if cost > 0 and crosses:
                        for pair in range(first_pair[clip], first_pair[clip + 1]):
                            if pair == own:
                                continue
                            at = first_coverage[pair]
                            cross_overlap = coverage[at + stop] - coverage[at + start]
                            if WHOLE * cross_overlap >= cttc * length:
                                cost += cross_costs[pair_class[pair]]
                    costs[frame] = cost - left_costs[depth] - right_cost
                    if overlap > 0:
                        # A detection passes the DTC exactly when it costs nothing.
                        passes = int(cost == 0)
                        left = passes - int(left_costs[depth] == 0) if start < frame else 0
                        right = passes - int(right_cost == 0) if frame + 1 < stop else 0
                        if passes or left or right:
                            move = moves[move_count]
                            move[0] = start
                            move[1] = frame
                            move[2] = stop
                            move[3] = left
                            move[4] = passes
                            move[5] = right
                            move_count += 1
                    right_cost = cost
                if stop < len(values):
                    stack[depth] = stop
                    left_costs[depth] = right_cost
                    depth += 1
        if move_count:
            events = slice(first_event[own], first_event[own + 1])
            onsets = layout.onsets[events]
            offsets = layout.offsets[events]
            _count_hits(values, edges, moves[:move_count], onsets, offsets, gtc, hits)
        for frame in range(len(values)):
            out_scores[written] = values[frame]
            out_costs[written] = costs[frame]
            out_hits[written] = hits[frame]
            out_clips[written] = clip
            # The next frame overwrites one that changes nothing, which saves a branch.
            written += (costs[frame] != 0) | (hits[frame] != 0)
            hits[frame] = 0
    return written


@numba.njit(cache=True)
def _count_peaks(values: Floats, costs: Floats) -> None:
    """With no truth to meet, every detection costs 1: a peak starts one and a trough joins two."""
    costs[: len(values)] = 1
    for frame in range(len(values) - 1):
        falls = values[frame + 1] < values[frame]
        costs[frame + 1] -= falls
        costs[frame] -= not falls


@numba.njit(cache=True)
def _count_hits(
    values: Floats, edges: Ints, moves: Ints, onsets: Ints, offsets: Ints, gtc: int, hits: Ints
) -> None:
    """Adds to `hits` the true events that each frame of one clip gains or loses.

    It replays, from the highest score down, the moves that give true time to passing detections or
    take it away. A move is a row (start, frame, stop, left, own, right). The first three split a
    detection into the part left of the frame, the frame itself and the part right of it. The last
    three say whether each part starts to pass the DTC (1), stops passing (-1) or neither (0).
    """
    found = np.zeros(len(onsets), np.int64)
    for index in np.argsort(-values[moves[:, 1]], kind="mergesort"):
        frame = moves[index, 1]
        bounds = (edges[moves[index, 0]], edges[frame], edges[frame + 1], edges[moves[index, 2]])
        for part in range(3):
            sign = moves[index, 3 + part]
            begin = bounds[part]
            end = bounds[part + 1]
            if sign == 0:
                continue
            event = np.searchsorted(offsets, begin, side="right")
            while event < len(onsets) and onsets[event] < end:
                needed = gtc * (offsets[event] - onsets[event])
                was_hit = WHOLE * found[event] >= needed
                found[event] += sign * (min(end, offsets[event]) - max(begin, onsets[event]))
                hits[frame] += int(WHOLE * found[event] >= needed) - int(was_hit)
                event += 1


@numba.njit(cache=True)
def worth_sorting(
    changes: Changes, among: NDArray[np.bool_], max_cost: float
) -> tuple[Floats, Floats, Ints]:
    """Shortens the list of changes before it is sorted, by summing those that cannot matter.

    At most thresholds the cost is far out of range. So the scores fall into buckets by their
    leading bits. If a bucket stays out of range even when all its falls in cost come first, it
    becomes one change.

    Args:
        changes: One class's changes. There must be at least one.
        among: Marks the clips to count.
        max_cost: The cost at which the curve's range ends.

    Returns:
        The scores, costs and hits of the remaining changes, unsorted.
    """
    scores, costs, hits, clips = changes
    # Adding 0 makes -0 equal to 0.
    keys = (scores + 0.0).view(np.int64)
    for index in range(len(keys)):
        # The flip makes negative numbers' bits rise with their value.
        flip = (keys[index] >> 63) & (2**63 - 1)
        keys[index] = (keys[index] ^ flip) >> 32
    highest = keys.max()
    span = highest - keys.min()
    shift = 0
    while span >> shift >= BUCKETS:
        shift += 1
    sums = np.zeros(BUCKETS)
    falls = np.zeros(BUCKETS)
    members = np.zeros(BUCKETS)  # Any one score of each bucket, to stand for it.
    found = np.zeros(BUCKETS, np.int64)
    sizes = np.zeros(BUCKETS, np.int64)
    for index in range(len(keys)):
        if among[clips[index]]:
            bucket = (highest - keys[index]) >> shift
            sums[bucket] += costs[index]
            falls[bucket] += min(costs[index], 0.0)
            found[bucket] += hits[index]
            sizes[bucket] += 1
            members[bucket] = scores[index]
    lowest_costs = np.cumsum(sums) - sums + falls
    in_range = lowest_costs <= max_cost
    summed = np.flatnonzero(~in_range & (sizes > 0))
    kept = np.empty(sizes[in_range].sum(), np.int64)
    written = 0
    for index in range(len(keys)):
        if in_range[(highest - keys[index]) >> shift] and among[clips[index]]:
            kept[written] = index
            written += 1
    return (
        np.append(scores[kept], members[summed]),
        np.append(costs[kept], sums[summed]),
        np.append(hits[kept], found[summed]),
    )
