"""Tables of what the study stood on: its data, its annotators, its time and its software."""

import pandas as pd

from sedstudy.analysis.naming import show_duration
from sedstudy.analysis.status import worker_seconds
from sedstudy.analysis.study import Study
from sedstudy.report.table import ResultTable
from sedstudy.search.pareto import best_points, costs_of
from sedstudy.store.data_records import Habit

LEARNED_MARGIN = 0.15
"""How far from the median annotator a learned probability must be to be pointed out."""


def data_tables(study: Study) -> list[ResultTable]:
    parts = study.data.parts
    overview = [
        {
            "part": role,
            "clips": part.clips,
            "hours": part.hours,
            "events": part.events,
            "active share": part.active_share,
            "annotators": part.annotators,
        }
        for role, part in parts.items()
    ]
    labelled = [role for role in parts if role != "unlabeled"]
    classes = [
        {"class": name, **{role: parts[role].classes[name].clips for role in labelled}}
        for name in study.data.classes
    ]
    return [
        ResultTable("data", "Parts", pd.DataFrame(overview).astype({"events": "Int64"})),
        ResultTable("data-classes", "Clips with each class", pd.DataFrame(classes)),
    ]


def annotator_tables(study: Study) -> list[ResultTable]:
    compared = study.folder.annotators()
    if not compared:
        return []
    rows = [
        {
            "annotator": one.name,
            **{key: getattr(one, key) for key in ("clips", "hours", "events", "agreement")},
            "worth a look": " ".join(map(_habit, one.habits)),
        }
        for one in compared.annotators
    ]
    note = (
        "Agreement is the F1 on 200 ms segments against the others who heard the same clips. "
        "A habit is named where a rate is "
        "clearly above the median annotator's: play those clips back to them, or make the class's description clearer."
    )
    agreement = pd.DataFrame(
        {"class": list(compared.agreement), "agreement": list(compared.agreement.values())}
    ).dropna()
    return [
        ResultTable("annotators", "Who heard what, and how they differ", pd.DataFrame(rows), note),
        ResultTable(
            "agreement",
            "Agreement by class",
            agreement,
            "A low figure for everyone points at the class's definition, not at a person.",
        ),
        *_learned_tables(study),
    ]


def _habit(habit: Habit) -> str:
    what = f"Marks {habit.label} as {habit.instead}" if habit.instead else f"Misses {habit.label}"
    return f"{what} ({habit.rate:.0%} of {habit.events} events; usually {habit.usual:.0%})."


def _learned_tables(study: Study) -> list[ResultTable]:
    """From the best complete trial that has a crowd layer. A matrix goes first, as only it can show a swap."""
    layered = [
        trial
        for trial in study.records
        if trial.state == "complete"
        and study.settings(trial.trial)["crowd.type"] not in ("none", "majority", "soft")
    ]
    layered = [
        trial for trial in layered if study.settings(trial.trial)["crowd.type"] == "matrix"
    ] or layered
    best = best_points(
        costs_of([trial.metrics for trial in layered], study.objectives), study.objectives, 1
    )
    learned = study.result_of(layered[best[0]]).annotators if best else None
    if not learned or not any(learned.values()):
        return []
    number = layered[best[0]].trial
    marks = pd.DataFrame(
        {
            name: {heard: one.marks for heard, one in classes.items()}
            for name, classes in learned.items()
        }
    )
    usual, rows = marks.median(axis=1), []
    for name, classes in learned.items():
        remarks = []
        for heard, one in classes.items():
            if one.marks_other > max(one.marks, 2 * LEARNED_MARGIN):
                remarks.append(f"Would mark {heard} as {one.other} ({one.marks_other:.0%}).")
            elif one.marks < usual[heard] - LEARNED_MARGIN:
                remarks.append(
                    f"Would mark {heard} only {one.marks:.0%} of the time (usually {usual[heard]:.0%})."
                )
        rows.append(
            {
                "annotator": name,
                "chance of marking what is there": marks[name].mean(),
                "the layer expects": " ".join(remarks),
            }
        )
    title = f"What the {study.settings(number)['crowd.type']} layer of trial {number} learned"
    return [
        ResultTable(
            "crowd-layer",
            title,
            pd.DataFrame(rows),
            "For validation frames in which the network hears one class alone. "
            "A layer can fit noise, so act on what the annotations above also show.",
        )
    ]


def time_table(study: Study) -> ResultTable:
    seconds = worker_seconds(study)
    total = sum(seconds.values())
    rows = [
        {"activity": name, "worker time": show_duration(spent), "share": f"{spent / total:.1%}"}
        for name, spent in seconds.items()
        if total
    ]
    return ResultTable("time", "Where the workers' time went", pd.DataFrame(rows), for_paper=False)


def launch_table(study: Study) -> ResultTable:
    rows = [
        {
            "started": launch.started,
            "took": show_duration(launch.seconds),
            "workers": f"{launch.parallel}, each with {launch.cpus:g} CPU and {launch.gpus:g} GPU",
            "software": ", ".join(
                f"{name} {version}" for name, version in (launch.versions | launch.plugins).items()
            ),
        }
        for launch in study.ledger.launches
    ]
    changed = any(
        launch.plugins != study.ledger.launches[0].plugins for launch in study.ledger.launches
    )
    note = "A plug-in's file changed between launches." if changed else ""
    return ResultTable("launches", "Launches", pd.DataFrame(rows), note, for_paper=False)
