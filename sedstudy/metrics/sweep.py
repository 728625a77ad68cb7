"""The compiled core of the exact PSDS: where a class's counts change as its threshold falls.

As the threshold passes a frame's score, that frame joins the detections on its left and right into one.
Those detections are the subtrees of the scores' Cartesian tree, which a stack builds in one pass, so each
frame's effect is known without sorting. Only the frames that change a count are kept. Equal
scores enter in an arbitrary order, which is harmless because counts are read after the last of them.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from sedstudy.metrics.events import Floats, Ints

BUCKETS = 1 << 12


class Changes(NamedTuple):
    """Where a class's counts change."""

    scores: Floats
    costs: Floats
    hits: Ints
    clips: Ints


class Layout(NamedTuple):
    """The truth laid over the frames. A pair is a clip and a class that occurs in it."""

    starts: Ints
    edges: Ints
    first_pair: Ints
    pair_class: Ints
    first_event: Ints
    onsets: Ints
    offsets: Ints
    first_coverage: Ints
    coverage: Ints
    """For each pair, the true time before each of its clip's frame edges."""


@numba.njit(cache=True)
def fill_coverage(layout: Layout) -> None:
    for clip in range(len(layout.starts) - 1):
        edges = layout.edges[layout.starts[clip] + clip : layout.starts[clip + 1] + clip + 1]
        for pair in range(layout.first_pair[clip], layout.first_pair[clip + 1]):
            event, stop, before = layout.first_event[pair], layout.first_event[pair + 1], 0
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
    tenths: tuple[int, int, int],
    cross_costs: Floats,
    out: Changes,
) -> int:
    """Fills `out` and returns how many changes there are.

    `tenths` is DTC, GTC and CTTC in tenths. A false alarm costs 1, and `cross_costs[k]` more if it triggers on class k.
    """
    (
        starts,
        all_edges,
        first_pair,
        pair_class,
        first_event,
        onsets,
        offsets,
        first_coverage,
        coverage,
    ) = layout
    out_scores, out_costs, out_hits, out_clips = out
    dtc, gtc, cttc = tenths
    counts_cross = cross_costs.any()
    longest = np.max(starts[1:] - starts[:-1])
    stack, hits = np.empty(longest, np.int64), np.zeros(longest, np.int64)
    left_costs, costs = np.empty(longest), np.empty(longest)
    moves = np.empty((longest, 6), np.int64)
    written = 0
    for clip in range(len(starts) - 1):
        values, edges = scores[starts[clip] : starts[clip + 1]], all_edges[starts[clip] + clip :]
        own = -1
        for pair in range(first_pair[clip], first_pair[clip + 1]):
            if pair_class[pair] == label:
                own = pair
        crosses = counts_cross and first_pair[clip + 1] - first_pair[clip] > (own >= 0)
        move_count = depth = 0
        if own < 0 and not crosses:
            _count_peaks(values, costs)
        else:
            for stop in range(len(values) + 1):
                right_cost = 0.0
                while depth > 0 and (
                    stop == len(values) or values[stop] < values[stack[depth - 1]]
                ):
                    depth -= 1
                    frame, start = stack[depth], stack[depth - 1] + 1 if depth > 0 else 0
                    length = edges[stop] - edges[start]
                    overlap = (
                        coverage[first_coverage[own] + stop] - coverage[first_coverage[own] + start]
                        if own >= 0
                        else 0
                    )
                    cost = 0.0 if 10 * overlap >= dtc * length else 1.0
                    if cost > 0 and crosses:
                        for pair in range(first_pair[clip], first_pair[clip + 1]):
                            at = first_coverage[pair]
                            if (
                                pair != own
                                and 10 * (coverage[at + stop] - coverage[at + start])
                                >= cttc * length
                            ):
                                cost += cross_costs[pair_class[pair]]
                    costs[frame] = cost - left_costs[depth] - right_cost
                    if overlap > 0:
                        # A detection passes the DTC exactly when it costs nothing.
                        passes = int(cost == 0)
                        left = passes - int(left_costs[depth] == 0) if start < frame else 0
                        right = passes - int(right_cost == 0) if frame + 1 < stop else 0
                        if passes or left or right:
                            move = moves[move_count]
                            move[0], move[1], move[2], move[3], move[4], move[5] = (
                                start,
                                frame,
                                stop,
                                left,
                                passes,
                                right,
                            )
                            move_count += 1
                    right_cost = cost
                if stop < len(values):
                    stack[depth], left_costs[depth] = stop, right_cost
                    depth += 1
        if move_count:
            events = slice(first_event[own], first_event[own + 1])
            _count_hits(
                values, edges, moves[:move_count], onsets[events], offsets[events], gtc, hits
            )
        for frame in range(len(values)):
            out_scores[written], out_costs[written] = values[frame], costs[frame]
            out_hits[written], out_clips[written] = hits[frame], clip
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
    """Replays, from the highest score down, the moves that give true time to passing detections or take it away."""
    found = np.zeros(len(onsets), np.int64)
    for index in np.argsort(-values[moves[:, 1]], kind="mergesort"):
        frame = moves[index, 1]
        bounds = (edges[moves[index, 0]], edges[frame], edges[frame + 1], edges[moves[index, 2]])
        for part in range(3):
            sign, begin, end = moves[index, 3 + part], bounds[part], bounds[part + 1]
            if sign == 0:
                continue
            event = np.searchsorted(offsets, begin, side="right")
            while event < len(onsets) and onsets[event] < end:
                needed = gtc * (offsets[event] - onsets[event])
                was_hit = 10 * found[event] >= needed
                found[event] += sign * (min(end, offsets[event]) - max(begin, onsets[event]))
                hits[frame] += int(10 * found[event] >= needed) - int(was_hit)
                event += 1


@numba.njit(cache=True)
def worth_sorting(
    changes: Changes, among: NDArray[np.bool_], max_cost: float
) -> tuple[Floats, Floats, Ints]:
    """The (score, cost, hits) of the changes in the clips that `among` marks, with most of them summed up.

    At most thresholds the cost is far out of range. So the scores fall into buckets by their leading bits, and a bucket
    that stays out of range even if all its falls come first becomes one change.
    """
    scores, costs, hits, clips = changes
    # Adding 0 makes -0 equal to 0, and the flip makes negative numbers' bits rise with their value.
    keys = (scores + 0.0).view(np.int64)
    for index in range(len(keys)):
        keys[index] = (keys[index] ^ ((keys[index] >> 63) & (2**63 - 1))) >> 32
    highest, shift = keys.max(), 0
    span = highest - keys.min()
    while span >> shift >= BUCKETS:
        shift += 1
    sums, falls, members = np.zeros(BUCKETS), np.zeros(BUCKETS), np.zeros(BUCKETS)
    found, sizes = np.zeros(BUCKETS, np.int64), np.zeros(BUCKETS, np.int64)
    for index in range(len(keys)):
        if among[clips[index]]:
            bucket = (highest - keys[index]) >> shift
            sums[bucket] += costs[index]
            falls[bucket] += min(costs[index], 0.0)
            found[bucket] += hits[index]
            sizes[bucket] += 1
            members[bucket] = scores[index]
    in_range = np.cumsum(sums) - sums + falls <= max_cost
    summed = np.flatnonzero(~in_range & (sizes > 0))
    kept, written = np.empty(sizes[in_range].sum(), np.int64), 0
    for index in range(len(keys)):
        if in_range[(highest - keys[index]) >> shift] and among[clips[index]]:
            kept[written] = index
            written += 1
    return (
        np.append(scores[kept], members[summed]),
        np.append(costs[kept], sums[summed]),
        np.append(hits[kept], found[summed]),
    )
