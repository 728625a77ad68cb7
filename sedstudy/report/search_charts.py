"""Charts of the search: its front, its learning curves and its progress."""

import itertools
import math
from dataclasses import replace
from typing import Any

from sedstudy.analysis.naming import show_value
from sedstudy.analysis.study import Study
from sedstudy.report import result_charts
from sedstudy.report.chart import BLACK, BLUE, GREEN, GREY, SKY, VERMILION, Chart, Series
from sedstudy.search.pareto import costs_of, hypervolume, reference_point
from sedstudy.store.runs import RunRecord

MAX_PAIRS = 10
MAX_LABELLED = 20
MAX_CURVES = 300
MAX_RUNGS = 12
UNDER_THE_BASELINE = 0.025
"""A point within this share of both axes lies under the baseline's star."""

_STOPPED = "Pruned or running, at its last rung"
_STYLES: dict[str, dict[str, Any]] = {
    _STOPPED: {"colour": GREY, "symbol": "x", "size": 7},
    "Complete": {"colour": SKY, "symbol": "circle", "size": 9},
    "On the front": {"colour": VERMILION, "symbol": "diamond", "size": 11},
    "Baseline": {"colour": BLACK, "symbol": "star", "size": 13},
}
_LINES: dict[str, dict[str, Any]] = {
    _STOPPED: {"dash": "dot", "width": 1, "size": 4},
    "Complete": {"dash": "solid", "width": 1, "size": 4},
    "On the front": {"dash": "solid", "width": 2, "size": 6},
    "Baseline": {"dash": "dash", "width": 2, "size": 8},
}


def views(study: Study) -> list[tuple[str, str]]:
    """The pairs of objectives to plot against each other. A lone one goes against the trial."""
    names = list(study.objectives)
    return list(itertools.combinations(names, 2))[:MAX_PAIRS] or [("trial", names[0])]


def _group(study: Study, trial: RunRecord) -> str:
    if trial.is_baseline:
        return "Baseline"
    if trial.trial in study.front_numbers:
        return "On the front"
    return "Complete" if trial.state == "complete" else _STOPPED


def front_charts(study: Study) -> list[Chart]:
    """Every trial's scores, with the confirmed means beside them."""
    scores: dict[int, dict[str, float]] = {}
    for trial in study.records:
        shown = study.typical_run(trial.trial) if trial in study.collapsed_runs else trial
        if metrics := study.latest_metrics(shown):
            scores[trial.trial] = {"trial": trial.trial, **metrics}
    if not scores:
        return []
    confirmed = result_charts.confirmed_trials(study)
    if len(confirmed) > result_charts.MAX_WITH_INTERVALS:
        confirmed = []
    charts = []
    for index, view in enumerate(views(study)):
        series = [_points(study, scores, view, group) for group in _STYLES]
        label = "Mean over fresh seeds, 95% interval"
        means = result_charts.mean_points(study, label, confirmed, view)
        series.insert(2, replace(means, colour=GREEN, symbol="square", size=7))
        name = "front" if index == 0 else f"front-{view[0]}-{view[1]}"
        x_label, y_label = (result_charts.axis_label(study, own) for own in view)
        title = "Validation scores of the search"
        charts.append(Chart(name, title, x_label, y_label, _baseline_on_top(series)))
    return charts


def _points(
    study: Study, scores: dict[int, dict[str, float]], view: tuple[str, str], group: str
) -> Series:
    trials = [study.records[number] for number in scores]
    trials = [trial for trial in trials if _group(study, trial) == group]
    hover = []
    for trial in trials:
        lines = [f"Trial {trial.trial}, {'the baseline' if trial.is_baseline else trial.state}"]
        if trial in study.collapsed_runs:
            lines.append("Its search run collapsed, so this is its middle run.")
        lines += [f"{name} {scores[trial.trial][name]:.4f}" for name in study.objectives]
        lines += [f"{name}: {show_value(value)}" for name, value in trial.parameters.items()]
        hover.append(lines)
    numbers = [trial.trial for trial in trials]
    is_labelled = group == "On the front" and len(trials) <= MAX_LABELLED
    x, y = ([scores[number][name] for number in numbers] for name in view)
    labels = list(map(str, numbers)) if is_labelled else None
    return Series(group, x, y, hover=hover, labels=labels, trials=numbers, **_STYLES[group])


def _baseline_on_top(series: list[Series]) -> list[Series]:
    """Plotly prefers the smaller of two symbols, so those under the baseline speak for it."""
    *others, baseline = series
    if not (baseline.points and baseline.hover and baseline.trials):
        return series
    every = [point for own in series for point in own.points]
    reach = [UNDER_THE_BASELINE * (max(axis) - min(axis)) for axis in zip(*every, strict=True)]
    x, y = baseline.points[-1]
    changed = []
    for own in others:
        hover = list(own.hover or ())
        trials = list(own.trials or ())
        for index, (own_x, own_y) in enumerate(own.points):
            if abs(own_x - x) <= reach[0] and abs(own_y - y) <= reach[1]:
                hover[index] = [*baseline.hover[-1], f"Beneath it: {hover[index][0]}"]
                trials[index] = baseline.trials[-1]
        changed.append(replace(own, hover=hover, trials=trials))
    return [*changed, baseline]


def curve_charts(study: Study) -> list[Chart]:
    """Each objective against the epoch, for the search's trials."""
    every = math.ceil(len(study.records) / MAX_CURVES)
    shown: dict[str, list[RunRecord]] = {group: [] for group in _STYLES}
    for trial in study.records:
        group = _group(study, trial)
        if trial.trial % every == 0 or group in ("Baseline", "On the front"):
            shown[group].append(trial)
    rungs = sorted({rung.epoch for trial in study.records for rung in trial.rungs.values()})
    x_label = "epoch (vertical lines are rungs)" if rungs else "epoch"
    charts = []
    for name in study.objectives:
        series = [_curves(study, name, group, trials) for group, trials in shown.items()]
        title = f"{name} while training"
        if every > 1:
            title += f", for one trial in {every}"
        charts.append(
            Chart(f"curves-{name}", title, x_label, name, series, marks=rungs[:MAX_RUNGS])
        )
    return [chart for chart in charts if chart.drawn]


def _curves(study: Study, name: str, group: str, trials: list[RunRecord]) -> Series:
    epochs: list[int | None] = []
    values: list[float | None] = []
    hover: list[list[str]] = []
    for trial in trials:
        scored = {one.epoch: one.metrics[name] for one in study.history(trial) if one.metrics}
        if scored:
            # The None breaks the line between two trials.
            epochs += [*scored, None]
            values += [*(round(value, 4) for value in scored.values()), None]
            hover += [*([f"Trial {trial.trial}: {value:.4f}"] for value in scored.values()), []]
    return Series(group, epochs, values, hover=hover, **_STYLES[group] | _LINES[group])


def hypervolume_charts(study: Study) -> list[Chart]:
    """How the front grew with the compute spent on the search."""
    ended = [trial for trial in study.records if trial.state != "running"]
    ended.sort(key=lambda trial: trial.ended)
    complete = [trial.metrics for trial in ended if trial.state == "complete"]
    if not complete:
        return []
    costs = costs_of(complete, study.objectives)
    reference = reference_point(costs, study.objectives)
    minutes = [0.0]
    volumes = [0.0]
    found = 0
    for trial in ended:
        minutes.append(minutes[-1] + study.seconds(trial) / 60)
        if trial.state == "complete":
            found += 1
            volumes.append(hypervolume(costs[:found], reference))
        else:
            volumes.append(volumes[-1])
    series = [Series("Hypervolume", minutes, volumes, BLUE, dash="solid", shape="steps", width=2)]
    title = "Hypervolume of the front against compute"
    return [Chart("hypervolume", title, "worker minutes", "hypervolume", series)]
