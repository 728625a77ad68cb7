"""Charts of what fresh seeds showed: means, differences and effects."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from sedstudy.analysis.ablation import Ablated
from sedstudy.analysis.effects import Effect
from sedstudy.analysis.finding import name_trial
from sedstudy.analysis.study import Study
from sedstudy.metrics.names import largest_value
from sedstudy.report.chart import BLACK, COLOURS, GREY, SYMBOLS, VERMILION, Chart, Margins, Series
from sedstudy.stats.comparisons import show_difference
from sedstudy.stats.intervals import CANNOT_TELL, Interval, half_width

MAX_WITH_INTERVALS = 6
"""More crosses than this hide each other."""
MAX_MEANS = 40


def axis_label(study: Study, name: str) -> str:
    """Names an objective, and says which way is better."""
    if name == "trial":
        return name
    return f"{name} ({'higher' if study.objectives[name] == 'maximize' else 'lower'} is better)"


def confirmed_trials(study: Study) -> list[int]:
    """The trials that have a mean over fresh seeds."""
    planned = dict.fromkeys(run.trial for run in study.planned_runs)
    return [number for number in planned if study.configuration_scores(number)[1]]


def mean_points(study: Study, label: str, numbers: Sequence[int], view: tuple[str, str]) -> Series:
    """A point for each trial's means, with their intervals over seeds."""
    (x, x_margin), (y, y_margin) = (_means(study, numbers, name) for name in view)
    hover = []
    for number in numbers:
        means, _ = study.configuration_scores(number)
        scores = [f"mean {name} {means[name]:.4f}" for name in study.objectives]
        hover.append([f"Trial {number}: {name_trial(study, number)}", *scores])
    return Series(label, x, y, x_margin=x_margin, y_margin=y_margin, hover=hover, trials=numbers)


def _means(study: Study, numbers: Sequence[int], name: str) -> tuple[list[float], Margins | None]:
    if name == "trial":
        return list(numbers), None
    means = []
    margins = []
    for number in numbers:
        values = [run.metrics[name] for run in study.fresh_runs(number)]
        mean = statistics.fmean(values)
        margin = half_width(values)
        means.append(mean)
        margins.append((min(margin, mean), min(margin, largest_value(name) - mean)))
    return means, margins


def means_charts(study: Study, view: tuple[str, str]) -> list[Chart]:
    """The confirmed trials' means against each other."""
    confirmed = confirmed_trials(study)
    if not 0 < len(confirmed) <= MAX_MEANS:
        return []
    has_intervals = len(confirmed) <= MAX_WITH_INTERVALS
    series = []
    for index, number in enumerate(confirmed):
        point = mean_points(study, f"{number}: {name_trial(study, number)}", [number], view)
        colour = COLOURS[index % len(COLOURS)]
        point = replace(point, colour=colour, symbol=SYMBOLS[index % len(SYMBOLS)])
        if number == study.baseline_number:
            point = replace(point, colour=BLACK, symbol="star", size=13)
        if not has_intervals:
            point = replace(point, x_margin=None, y_margin=None)
        series.append(replace(point, labels=[str(number)]))
    title = "Means over fresh seeds"
    if has_intervals:
        title += ", each with its own 95% interval"
    x_label, y_label = (axis_label(study, name) for name in view)
    return [Chart("confirmation", title, x_label, y_label, series)]


def difference_charts(study: Study) -> list[Chart]:
    """For each objective, every compared trial's difference from the baseline."""
    charts = []
    for name in study.objectives:
        rows = {}
        for one in study.comparison_records:
            if one.objective == name and one.interval:
                rows[f"{one.trial}: {name_trial(study, one.trial)}"] = one.interval
        title = f"Difference from the baseline in {name}"
        charts += _forest(f"differences-{name}", title, f"difference in {name}", rows)
    return charts


def ablation_charts(study: Study, ablated: Ablated) -> list[Chart]:
    """For each objective, the effect of each of a trial's changes."""
    trial = ablated.plan.trial
    charts = []
    for name in study.objectives:
        rows = {
            change: own[name] for change, own in zip(ablated.names, ablated.effects, strict=False)
        }
        title = f"What each change of trial {trial} does to {name}"
        charts += _forest(f"ablation-{trial}-{name}", title, f"change in {name}", rows)
    return charts


def effect_charts(study: Study, effects: Sequence[Effect]) -> list[Chart]:
    """For each objective, the effects of a balanced design."""
    charts = []
    for name in study.objectives:
        rows = {one.term: one.interval for one in effects if one.objective == name}
        charts += _forest(f"effects-{name}", f"Effects on {name}", f"change in {name}", rows)
    return charts


def _forest(name: str, title: str, x_label: str, rows: dict[str, Interval]) -> list[Chart]:
    """One interval in each row. There is no chart without rows."""
    if not rows:
        return []
    series = []
    for label, is_open, colour, symbol in (
        ("Cannot tell", True, GREY, "circle"),
        ("Clear of zero", False, VERMILION, "diamond"),
    ):
        own = {term: one for term, one in rows.items() if (one.verdict == CANNOT_TELL) == is_open}
        x = [one.difference for one in own.values()]
        y = list(map(list(rows).index, own))
        margins = [(one.difference - one.low, one.high - one.difference) for one in own.values()]
        hover = [
            [term, f"{show_difference(vars(one))}: {one.verdict}"] for term, one in own.items()
        ]
        series.append(Series(label, x, y, colour, symbol, x_margin=margins, hover=hover))
    return [Chart(name, title, x_label, "", series, rows=list(rows), marks=[0])]
