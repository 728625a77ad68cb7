"""The metrics from their definitions, slowly and in exact fractions.

An event is (clip, onset, offset, label).
"""

import itertools
import math
import statistics
from fractions import Fraction

SCENARIOS = {"psds1": (Fraction(7, 10), 0), "psds2": (Fraction(1, 10), Fraction(1, 2))}
CTTC = Fraction(3, 10)


def merge(events):
    merged = []
    for clip, onset, offset, label in sorted(
        events, key=lambda event: (event[0], event[3], event[1])
    ):
        if merged and (merged[-1][0], merged[-1][3]) == (clip, label) and onset <= merged[-1][2]:
            merged[-1] = (clip, merged[-1][1], max(offset, merged[-1][2]), label)
        else:
            merged.append((clip, onset, offset, label))
    return merged


def of_class(events, label):
    return [event for event in events if event[3] == label]


def share_under(event, others):
    clip, onset, offset, _ = event
    return sum(
        max(min(offset, other[2]) - max(onset, other[1]), 0)
        for other in merge(others)
        if other[0] == clip
    ) / (offset - onset)


def detect(scores, edges, label, threshold):
    """`scores[clip][frame][label]`"""
    frames = [
        (clip, edges[clip][at], edges[clip][at + 1], label)
        for clip, rows in enumerate(scores)
        for at, row in enumerate(rows)
        if row[label] > threshold
    ]
    return merge(frames)


def intersect(truth, found, criterion):
    passing = [event for event in found if share_under(event, truth) >= criterion]
    return sum(share_under(event, passing) >= criterion for event in truth), [
        event for event in found if event not in passing
    ]


def psds(name, truth, durations, scores, edges):
    criterion, alpha_ct = SCENARIOS[name]
    truth, hours = merge(truth), Fraction(sum(durations), 3600)
    labels = sorted({event[3] for event in truth})
    points = {label: [(0, 0)] for label in labels}
    for label in labels:
        for threshold in [-math.inf, *{row[label] for rows in scores for row in rows}]:
            hits, false = intersect(
                of_class(truth, label), detect(scores, edges, label, threshold), criterion
            )
            rate = len(false) / hours
            for others in (of_class(truth, other) for other in labels if other != label):
                triggers = sum(share_under(event, others) >= CTTC for event in false)
                rate += (
                    alpha_ct
                    * triggers
                    / (sum(event[2] - event[1] for event in others) / 3600)
                    / (len(labels) - 1)
                )
            points[label].append((rate, hits / len(of_class(truth, label))))
    area = 0
    for left, right in itertools.pairwise(
        sorted({100, *(rate for own in points.values() for rate, _ in own if rate < 100)})
    ):
        recalls = [max(recall for rate, recall in own if rate <= left) for own in points.values()]
        area += (right - left) * max(statistics.fmean(recalls) - statistics.pstdev(recalls), 0)
    return float(area / 100)


def best_matching(truth, found):
    if not truth:
        return 0
    clip, onset, offset, _ = truth[0]
    collar = Fraction(1, 5)
    fitting = [
        at
        for at, one in enumerate(found)
        if one[0] == clip
        and abs(one[1] - onset) <= collar
        and abs(one[2] - offset) <= max(collar, (offset - onset) / 5)
    ]
    return max(
        [
            best_matching(truth[1:], found),
            *(1 + best_matching(truth[1:], found[:at] + found[at + 1 :]) for at in fitting),
        ]
    )


def f1(hits, true, found):
    return 2 * hits / (true + found) if hits else 0


def detection_metrics(truth, found, durations, segment):
    truth = merge(truth)
    labels = sorted({event[3] for event in truth})
    everyone = sorted({event[3] for event in truth + found})

    def cells(events):
        return {
            (clip, index, label)
            for clip, onset, offset, label in events
            for index in range(math.floor(onset / segment), math.ceil(offset / segment))
        }

    def by_class(measure):
        return statistics.fmean(
            measure(of_class(truth, label), of_class(found, label)) for label in labels
        )

    def intersection_f1(true, own):
        hits, false = intersect(true, own, Fraction(1, 2))
        return f1(hits, len(true), hits + sum(event[1] < durations[event[0]] for event in false))

    def clip_f1(true, own):
        true, own = {event[0] for event in true}, {event[0] for event in own}
        return f1(len(true & own), len(true), len(own))

    true_cells, found_cells = cells(truth), cells(found)
    errors = sum(
        max(
            sum(cell[:2] == place for cell in true_cells - found_cells),
            sum(cell[:2] == place for cell in found_cells - true_cells),
        )
        for place in {cell[:2] for cell in true_cells | found_cells}
    )
    shared = len(true_cells & found_cells)
    return {
        "event_f1": by_class(lambda true, own: f1(best_matching(true, own), len(true), len(own))),
        "event_f1_micro": f1(
            sum(
                best_matching(of_class(truth, label), of_class(found, label)) for label in everyone
            ),
            len(truth),
            len(found),
        ),
        "intersection_f1": by_class(intersection_f1),
        "segment_f1": by_class(
            lambda true, own: f1(len(cells(true) & cells(own)), len(cells(true)), len(cells(own)))
        ),
        "segment_f1_micro": f1(shared, len(true_cells), len(found_cells)),
        "segment_er": by_class(lambda true, own: len(cells(true) ^ cells(own)) / len(cells(true))),
        "segment_er_micro": errors / len(true_cells),
        "segment_precision": by_class(
            lambda true, own: len(cells(true) & cells(own)) / max(len(cells(own)), 1)
        ),
        "segment_precision_micro": shared / max(len(found_cells), 1),
        "segment_recall": by_class(
            lambda true, own: len(cells(true) & cells(own)) / len(cells(true))
        ),
        "segment_recall_micro": shared / len(true_cells),
        "clip_f1": by_class(clip_f1),
    }
