"""Charts of the search and its confirmation."""

import itertools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import shorten
from typing import Any

from sedstudy.analysis.effects import Effect
from sedstudy.analysis.finding import name_trial
from sedstudy.analysis.intervals import CANNOT_TELL, half_width
from sedstudy.analysis.naming import show_value
from sedstudy.analysis.study import Study
from sedstudy.report.chart import (
    BLACK,
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    SKY,
    SYMBOLS,
    VERMILION,
    Chart,
    Series,
)
from sedstudy.search.pareto import costs_of, hypervolume, reference_point
from sedstudy.store.runs import RunRecord

MAX_PAIRS = 10
MAX_LABELLED = 20
MAX_WITH_INTERVALS = 6
"""More crosses than this hide each other."""
MAX_CURVES = 300


def _axis_label(study: Study, name: str) -> str:
    return (
        name
        if name == "trial"
        else f"{name} ({'higher' if study.objectives[name] == 'maximize' else 'lower'} is better)"
    )


def _views(study: Study) -> list[tuple[str, str]]:
    names = list(study.objectives)
    return list(itertools.combinations(names, 2))[:MAX_PAIRS] or [("trial", names[0])]


def _seed_values(study: Study, number: int, name: str) -> list[float]:
    planned = [run for run in study.confirmation_runs if run.name in study.planned_runs]
    runs = [run for run in planned if run.trial == number]
    return [number if name == "trial" else run.metrics[name] for run in runs]


def _confirmed(study: Study) -> list[int]:
    whole = dict.fromkeys(
        run.trial for run in study.planned_runs if run.trial not in study.lost_a_seed
    )
    return [number for number in whole if len(_seed_values(study, number, "trial")) > 1]


def _means(
    study: Study, label: str, numbers: Sequence[int], view: tuple[str, str], **style: Any
) -> Series:
    x, y = ([_seed_values(study, number, name) for number in numbers] for name in view)
    hover = [
        [
            f"Trial {number}: {name_trial(study, number)}",
            *(
                f"mean {name} {statistics.fmean(_seed_values(study, number, name)):.4f}"
                for name in study.objectives
            ),
        ]
        for number in numbers
    ]
    return Series(
        label,
        [*map(statistics.fmean, x)],
        [*map(statistics.fmean, y)],
        x_margin=[*map(half_width, x)],
        y_margin=[*map(half_width, y)],
        hover=hover,
        **style,
    )


def front_charts(study: Study) -> list[Chart]:
    scored = {
        trial.trial: {"trial": trial.trial, **metrics}
        for trial in study.records
        if (metrics := study.latest_metrics(trial))
    }

    def points(
        label: str,
        view: tuple[str, str],
        keep: Callable[[RunRecord], bool],
        labelled: bool = False,
        **style: Any,
    ) -> Series:
        trials = [trial for trial in study.records if trial.trial in scored and keep(trial)]
        hover = [
            [
                f"Trial {trial.trial}, {trial.state}",
                *(f"{name} {scored[trial.trial][name]:.4f}" for name in study.objectives),
                *(f"{name}: {show_value(value)}" for name, value in trial.parameters.items()),
            ]
            for trial in trials
        ]
        labels = (
            [str(trial.trial) for trial in trials]
            if labelled and len(trials) <= MAX_LABELLED
            else None
        )
        x, y = ([scored[trial.trial][name] for trial in trials] for name in view)
        return Series(label, x, y, hover=hover, labels=labels, **style)

    front, confirmed = set(study.front_numbers), _confirmed(study)
    return [
        Chart(
            "front" if index == 0 else f"front-{view[0]}-{view[1]}",
            "Validation scores of the search",
            *(_axis_label(study, name) for name in view),  # type: ignore[arg-type]
            series=[  # type: ignore[misc]
                points(
                    "Pruned or running, at its last rung",
                    view,
                    lambda trial: trial.state != "complete",
                    colour=GREY,
                    symbol="x",
                    size=7,
                ),
                points(
                    "Complete",
                    view,
                    lambda trial: trial.state == "complete" and trial.trial not in front,
                    colour=SKY,
                    symbol="circle",
                ),
                _means(
                    study,
                    "Mean over fresh seeds, 95% interval",
                    confirmed if len(confirmed) <= MAX_WITH_INTERVALS else [],
                    view,
                    colour=GREEN,
                    symbol="square",
                    size=7,
                ),
                points(
                    "On the front",
                    view,
                    lambda trial: trial.trial in front,
                    True,
                    colour=VERMILION,
                    symbol="diamond",
                    size=11,
                ),
                points(
                    "Baseline",
                    view,
                    lambda trial: trial.is_baseline,
                    colour=BLACK,
                    symbol="star",
                    size=13,
                ),
            ],
        )
        for index, view in enumerate(_views(study) if scored else [])
    ]


def confirmation_charts(study: Study) -> list[Chart]:
    confirmed, view, charts = _confirmed(study), _views(study)[0], []
    series = []
    for index, number in enumerate(confirmed):
        style: dict[str, Any] = {
            "colour": COLOURS[index % len(COLOURS)],
            "symbol": SYMBOLS[index % len(SYMBOLS)],
        }
        if number == study.baseline_number:
            style = {"colour": BLACK, "symbol": "star", "size": 13}
        means = _means(
            study,
            f"{number}: {name_trial(study, number)}",
            [number],
            view,
            labels=[str(number)],
            **style,
        )
        series.append(
            means
            if len(confirmed) <= MAX_WITH_INTERVALS
            else replace(means, x_margin=None, y_margin=None)
        )
    if 0 < len(series) <= 2 * MAX_LABELLED:
        title = "Means over fresh seeds" + ", each with its own 95% interval" * (
            len(series) <= MAX_WITH_INTERVALS
        )
        charts.append(
            Chart(
                "confirmation",
                title,
                _axis_label(study, view[0]),
                _axis_label(study, view[1]),
                series,
            )
        )
    for name in study.objectives:
        if own := [
            one for one in study.comparison_records if one.objective == name and one.low is not None
        ]:
            rows = [
                (
                    shorten(f"{one.trial}: {name_trial(study, one.trial)}", 60),
                    one.difference,
                    one.high,
                    one.verdict,
                )
                for one in own
            ]
            charts.append(
                _forest(
                    f"differences-{name}",
                    f"Paired difference from the baseline in {name}",
                    f"difference in {name}",
                    rows,
                )
            )
    return charts


def effect_charts(study: Study, effects: Sequence[Effect]) -> list[Chart]:
    return [
        _forest(
            f"effects-{name}",
            f"Effects on {name}",
            f"change in {name}",
            [
                (one.term, one.estimate, one.high, one.verdict)
                for one in effects
                if one.objective == name
            ],
        )
        for name in (study.objectives if effects else ())
    ]


def _forest(
    name: str, title: str, x_label: str, rows: Sequence[tuple[str, Any, Any, str]]
) -> Chart:
    """Rows of (label, estimate, upper end, verdict)."""
    series = []
    for label, undecided, colour, symbol in (
        ("Cannot tell", True, GREY, "circle"),
        ("Clear of zero", False, VERMILION, "diamond"),
    ):
        own = [
            (index, *row) for index, row in enumerate(rows) if (row[3] == CANNOT_TELL) == undecided
        ]
        hover = [
            [term, f"{estimate:+.4f} ± {high - estimate:.4f}: {verdict}"]
            for _, term, estimate, high, verdict in own
        ]
        series.append(
            Series(
                label,
                [row[2] for row in own],
                [row[0] for row in own],
                colour,
                symbol,
                x_margin=[row[3] - row[2] for row in own],
                hover=hover,
            )
        )
    return Chart(name, title, x_label, "", series, rows=[row[0] for row in rows], marks=[0])


def curve_charts(study: Study) -> list[Chart]:
    def group(trial: RunRecord) -> str:
        return (
            "Baseline"
            if trial.is_baseline
            else "On the front"
            if trial.trial in study.front_numbers
            else "Complete"
            if trial.state == "complete"
            else "Stopped or running"
        )

    styles: dict[str, dict[str, Any]] = {
        "Stopped or running": {"colour": GREY, "dash": "dot", "width": 1, "symbol": "x", "size": 4},
        "Complete": {"colour": SKY, "dash": "solid", "width": 1, "symbol": "circle", "size": 4},
        "On the front": {
            "colour": VERMILION,
            "dash": "solid",
            "width": 2,
            "symbol": "diamond",
            "size": 6,
        },
        "Baseline": {"colour": BLACK, "dash": "dash", "width": 2, "symbol": "star", "size": 8},
    }
    every = -(-len(study.records) // MAX_CURVES)
    shown = [
        trial
        for trial in study.records
        if trial.trial % every == 0 or group(trial) in ("Baseline", "On the front")
    ]
    rungs = sorted({rung.epoch for trial in study.records for rung in trial.rungs.values()})
    charts = []
    for name in study.objectives:
        series = []
        for label, style in styles.items():
            points: list[tuple[Any, Any, list[str]]] = []
            for trial in (trial for trial in shown if group(trial) == label):
                scored = [
                    (record.epoch, record.metrics[name])
                    for record in study.history(trial)
                    if record.metrics
                ]
                points += (
                    [
                        *(
                            (epoch, round(value, 4), [f"Trial {trial.trial}: {value:.4f}"])
                            for epoch, value in scored
                        ),
                        (None, None, []),
                    ]
                    if scored
                    else []
                )
            series.append(
                Series(
                    label,
                    [point[0] for point in points],
                    [point[1] for point in points],
                    hover=[point[2] for point in points],
                    **style,
                )
            )
        title = f"{name} while training" + (f", for one trial in {every}" if every > 1 else "")
        charts.append(
            Chart(
                f"curves-{name}",
                title,
                "epoch" + (" (vertical lines are rungs)" if rungs else ""),
                name,
                series,
                marks=rungs[:12],
            )
        )
    return [chart for chart in charts if chart.drawn]


def hypervolume_charts(study: Study) -> list[Chart]:
    ended = sorted(
        (trial for trial in study.records if trial.state != "running"),
        key=lambda trial: trial.ended,
    )
    complete = [trial.trial for trial in ended if trial.state == "complete"]
    if not complete:
        return []
    costs = costs_of([study.records[number].metrics for number in complete], study.objectives)
    reference, minutes, volumes, found = reference_point(costs, study.objectives), [0.0], [0.0], 0
    for trial in ended:
        found += trial.state == "complete"
        minutes.append(minutes[-1] + study.seconds(trial) / 60)
        volumes.append(
            hypervolume(costs[:found], reference) if trial.state == "complete" else volumes[-1]
        )
    series = [Series("Hypervolume", minutes, volumes, BLUE, dash="solid", shape="steps", width=2)]
    return [
        Chart(
            "hypervolume",
            "Hypervolume of the front against compute",
            "worker minutes",
            "hypervolume",
            series,
        )
    ]
