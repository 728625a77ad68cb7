"""Charts of one run: its PSD-ROC curves, and its mistakes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sedstudy.analysis.mistakes import Mistake
from sedstudy.analysis.study import Study
from sedstudy.metrics.events import SECOND, Spans, Truth
from sedstudy.metrics.roc import MAX_RATE, scenario_of
from sedstudy.report.chart import BLACK, BLUE, COLOURS, DASHES, VERMILION, Chart, Series
from sedstudy.store.outputs import ValidationOutput
from sedstudy.store.runs import RunRecord

MAX_CLASSES = 12
TRUTH_HEIGHT = 1.2
DETECTION_HEIGHT = 1.1


def roc_charts(study: Study, run: RunRecord) -> list[Chart]:
    """For each PSDS, the run's curves beside the baseline's overall one."""
    result = study.result_of(run)
    baseline = study.typical_run(study.baseline_number)
    shows_baseline = baseline.trial != run.trial and baseline.state == "complete"
    charts = []
    for name, curves in result.curves.items():
        rates = (np.arange(len(curves.overall)) * scenario_of(name).max_rate / MAX_RATE).tolist()
        weakest = sorted(curves.per_class, key=result.per_class[name].__getitem__)[:MAX_CLASSES]
        lines: list[tuple[str, Sequence[float], str, str, float]] = []
        for index, label in enumerate(sorted(weakest)):
            style = (COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)], 1.2)
            lines.append((label, curves.per_class[label], *style))
        lines.append(("Overall (mean less spread)", curves.overall, BLACK, "solid", 3))
        if shows_baseline:
            overall = study.result_of(baseline).curves[name].overall
            lines.append(("Overall, for the baseline", overall, BLACK, "dot", 2))
        series = [
            Series(label, rates, recalls, colour, dash=dash, width=width, shape="steps")
            for label, recalls, colour, dash, width in lines
        ]
        title = f"PSD-ROC of {run.name} for {name}"
        if len(curves.per_class) > MAX_CLASSES:
            title += f", with its {MAX_CLASSES} weakest classes"
        x_label = "effective false positives an hour"
        charts.append(Chart(f"roc-{name}", title, x_label, "true positive ratio", series))
    return charts


def describe_mistake(truth: Truth, mistake: Mistake) -> str:
    """Says what it is, and where. The clip's place tells clips of one name apart."""
    place = f"{truth.clips[mistake.clip]} (validation clip {mistake.clip + 1})"
    return f"A {mistake.kind} at {mistake.onset / SECOND:.1f} s in {place}"


def mistake_chart(truth: Truth, output: ValidationOutput, mistake: Mistake) -> Chart:
    """The class's score around a mistake, under bars for the truth and the detections."""
    start, end = mistake.excerpt(truth)
    label = mistake.label
    edges = output.frames.edges_of(mistake.clip) / SECOND
    scores = output.scores.of_clip(mistake.clip)[:, label]
    shown = np.flatnonzero((edges[1:] > start) & (edges[:-1] < end))
    times = np.append(edges[shown], edges[shown[-1:] + 1]).tolist()
    values = np.append(scores[shown], scores[shown[-1:]]).astype(float).round(3).tolist()

    def bars(name: str, spans: Spans, height: float, colour: str) -> Series:
        x: list[Any] = []
        own = spans.where(spans.clips == mistake.clip)
        for onset, offset in zip(own.onsets / SECOND, own.offsets / SECOND, strict=True):
            if offset > start and onset < end:
                x += [max(float(onset), start), min(float(offset), end), None]
        y = [None if time is None else height for time in x]
        return Series(name, x, y, colour, dash="solid", width=7)

    series = [
        Series("Score", times, values, BLACK, dash="solid", shape="steps"),
        bars("Truth", truth.events[label], TRUTH_HEIGHT, BLUE),
        bars("Detected", output.frames.runs(output.active[label]), DETECTION_HEIGHT, VERMILION),
    ]
    name = f"mistake-{mistake.clip}-{mistake.onset}-{mistake.kind.split()[0]}"
    title = describe_mistake(truth, mistake)
    y_label = f"score of {truth.classes[label]}"
    return Chart(name, title, "seconds", y_label, series, x_range=(start, end), for_paper=False)
