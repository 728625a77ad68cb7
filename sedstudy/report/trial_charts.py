"""Charts of one trial: its PSD-ROC curves, and timelines of what it heard."""

from collections import defaultdict
from typing import Any

import numpy as np

from sedstudy.analysis.study import Study
from sedstudy.metrics import counting
from sedstudy.metrics.events import SECOND, Events, Truth, rows_of
from sedstudy.report.chart import BLACK, BLUE, COLOURS, DASHES, VERMILION, Chart, Series
from sedstudy.search.pareto import best_points, costs_of

MAX_CLASSES = 12
CLIPS_EACH_WAY = 2
TIMELINE_SECONDS = 60
TIMELINE_SEGMENT = SECOND // 5


def featured_trial(study: Study) -> int | None:
    """The complete trial with the largest hypervolume of its own, over fresh seeds if it has had them."""
    scores: dict[int, Any] = {
        number: study.records[number].metrics for number in study.front_numbers
    }
    if study.is_confirmed:
        whole = {run.trial for run in study.planned_runs} - study.lost_a_seed
        means = (
            study.confirmation[study.confirmation.trial.isin(whole)]
            .groupby("trial")
            .mean()
            .to_dict("index")
        )
        scores = {
            number: mean
            for number, mean in means.items()
            if study.records[number].state == "complete"
        } or scores
    best = best_points(costs_of(list(scores.values()), study.objectives), study.objectives, 1)
    return list(scores)[best[0]] if best else None


def roc_charts(study: Study, number: int) -> list[Chart]:
    result, charts = study.result_of(study.records[number]), []
    baseline = None
    if number != study.baseline_number and study.ledger.baseline.state == "complete":
        baseline = study.result_of(study.ledger.baseline)
    for name, curves in result.curves.items():
        rates = list(range(len(curves.overall)))
        weakest = sorted(
            sorted(curves.per_class, key=result.per_class[name].__getitem__)[:MAX_CLASSES]
        )
        series = [
            Series(
                label,
                rates,
                curves.per_class[label],
                COLOURS[index % len(COLOURS)],
                dash=DASHES[index % len(DASHES)],
                width=1.2,
                shape="steps",
            )
            for index, label in enumerate(weakest)
        ]
        series.append(
            Series(
                "Overall (mean less spread)",
                rates,
                curves.overall,
                BLACK,
                dash="solid",
                width=3,
                shape="steps",
            )
        )
        if baseline:
            series.append(
                Series(
                    "Overall, for the baseline",
                    rates,
                    baseline.curves[name].overall,
                    BLACK,
                    dash="dot",
                    width=2,
                    shape="steps",
                )
            )
        title = f"PSD-ROC of trial {number} for {name}" + (
            f", with its {MAX_CLASSES} weakest classes"
            if len(curves.per_class) > MAX_CLASSES
            else ""
        )
        charts.append(
            Chart(
                f"roc-{name}",
                title,
                "effective false positives an hour",
                "true positive ratio",
                series,
            )
        )
    return charts


def timeline_charts(study: Study, number: int) -> list[Chart]:
    truth = study.truth
    detections = study.folder.run(study.records[number].name).validation_output().detections
    hits, errors = _segment_tallies(truth, detections)
    good = [
        clip
        for clip in np.argsort(-(hits - 4 * errors), kind="stable")[:CLIPS_EACH_WAY].tolist()
        if hits[clip]
    ]
    bad = [
        clip
        for clip in np.argsort(-errors, kind="stable").tolist()
        if errors[clip] and clip not in good
    ][:CLIPS_EACH_WAY]
    by_clip: dict[tuple[str, int], list[tuple[int, int, int]]] = defaultdict(list)
    for side, events in (("Truth", truth.events), ("Detected", detections)):
        for clip, onset, offset, label in rows_of(events):
            by_clip[side, clip].append((onset, offset, label))
    charts = []
    for quality, clip in [*(("good", clip) for clip in good), *(("bad", clip) for clip in bad)]:
        events_here = [*by_clip["Truth", clip], *by_clip["Detected", clip]]
        duration = truth.durations[clip] / SECOND
        start = max(
            min(min(event[0] for event in events_here) / SECOND - 1, duration - TIMELINE_SECONDS), 0
        )
        end = min(start + TIMELINE_SECONDS, duration)
        labels = sorted({label for onset, _, label in events_here if onset / SECOND < end})[
            :MAX_CLASSES
        ]
        series = []
        for side, shift, colour, width in (
            ("Truth", -0.15, BLUE, 9),
            ("Detected", 0.15, VERMILION, 4),
        ):
            own = [
                event
                for event in by_clip[side, clip]
                if event[2] in labels and event[0] / SECOND < end
            ]
            x = [
                time for onset, offset, _ in own for time in (onset / SECOND, offset / SECOND, None)
            ]
            y = [row for _, _, label in own for row in (labels.index(label) + shift,) * 2 + (None,)]
            series.append(Series(side, x, y, colour, dash="solid", width=width))
        rows = [truth.classes[label] for label in labels]
        charts.append(
            Chart(
                f"timeline-{clip}",
                f"A {quality} clip: {truth.clips[clip]}",
                "seconds",
                "",
                series,
                rows,
                x_range=(start, end),
                for_paper=False,
            )
        )
    return charts


def _segment_tallies(truth: Truth, detections: Events) -> tuple[Any, Any]:
    hits, errors = np.zeros((2, len(truth.clips)))
    for true, found in zip(truth.events, detections, strict=True):
        keys = (
            counting.active_segments(true, TIMELINE_SEGMENT),
            counting.active_segments(found, TIMELINE_SEGMENT),
        )
        hits += np.bincount(np.intersect1d(*keys) >> counting.CLIP_SHIFT, minlength=len(hits))
        errors += np.bincount(np.setxor1d(*keys) >> counting.CLIP_SHIFT, minlength=len(hits))
    return hits, errors
