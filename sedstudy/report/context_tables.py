"""Tables of what the study stood on: its data, its annotators, its time and its software."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import pandas as pd

from sedstudy.analysis.naming import show_duration
from sedstudy.analysis.status import worker_seconds
from sedstudy.analysis.study import Study
from sedstudy.report.table import Quantity, ResultTable
from sedstudy.search.pareto import best_points, costs_of
from sedstudy.store.data_records import Habit
from sedstudy.store.outputs import LearnedHabit


def data_tables(study: Study) -> list[ResultTable]:
    """The size of each part, and its clips by class."""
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
    """How the crowd's annotators differ, and what a crowd layer made of them."""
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
        "A habit is named where a rate is clearly above the median annotator's: play those clips "
        "back to them, or make the class's description clearer."
    )
    agreement = pd.DataFrame(compared.agreement.items(), columns=["class", "agreement"]).dropna()
    return [
        ResultTable("annotators", "Who heard what, and how they differ", pd.DataFrame(rows), note),
        ResultTable(
            "agreement",
            "Agreement by class",
            agreement,
            "A low figure for everyone points at the class's definition, not at a person.",
        ),
        *_learned_tables(study, {one.name: one.habits for one in compared.annotators}),
    ]


def _habit(habit: Habit) -> str:
    what = f"Marks {habit.label} as {habit.instead}" if habit.instead else f"Misses {habit.label}"
    return f"{what} ({habit.rate:.0%} of {habit.events} events; usually {habit.usual:.0%})."


def _learned_tables(study: Study, habits: Mapping[str, Sequence[Habit]]) -> list[ResultTable]:
    """From the best trial with a crowd layer. A matrix goes first, as only it can show a swap."""
    layered = [
        trial
        for trial in study.ledger.complete_trials
        if trial.settings.get("crowd.type", "none") not in ("none", "majority", "soft")
    ]
    layered = [trial for trial in layered if trial.settings["crowd.type"] == "matrix"] or layered
    costs = costs_of([trial.metrics for trial in layered], study.objectives)
    best = [layered[place] for place in best_points(costs, study.objectives, 1)]
    learned = study.result_of(best[0]).annotators if best else None
    if not learned or not any(learned.values()):
        return []
    rows = [
        {
            "annotator": name,
            "chance of marking what is there": fmean(one.marks for one in classes.values()),
            "the layer expects": " ".join(_expected(classes, habits.get(name, ()))),
        }
        for name, classes in learned.items()
    ]
    title = f"What the {best[0].settings['crowd.type']} layer of trial {best[0].trial} learned"
    note = (
        "For validation frames in which the network hears one class alone. A layer can fit noise, "
        "so a habit is named only if the annotations show it too."
    )
    return [ResultTable("crowd-layer", title, pd.DataFrame(rows), note)]


def _expected(learned: Mapping[str, LearnedHabit], habits: Sequence[Habit]) -> Iterator[str]:
    for habit in habits:
        own = learned.get(habit.label)
        if own and not habit.instead:
            yield f"Would mark {habit.label} {own.marks:.0%} of the time."
        elif own and own.other == habit.instead:
            yield f"Would mark {habit.label} as {own.other} ({own.marks_other:.0%})."


def time_table(study: Study) -> ResultTable:
    """The workers' time by activity."""
    seconds = worker_seconds(study)
    total = sum(seconds.values())
    rows = [
        {
            "activity": name,
            "worker time": Quantity.of(show_duration(spent), spent),
            "share": Quantity.of(f"{spent / total:.1%}", spent),
        }
        for name, spent in seconds.items()
        if total
    ]
    return ResultTable("time", "Where the workers' time went", pd.DataFrame(rows), for_paper=False)


def launch_table(study: Study) -> ResultTable:
    """Each launch's time, workers and software."""
    launches = study.ledger.launches
    rows = []
    for launch in launches:
        software = launch.versions | launch.plugins
        row = {
            "started": launch.started,
            "took": Quantity.of(show_duration(launch.seconds), launch.seconds),
            "workers": f"{launch.parallel}, each with {launch.cpus:g} CPU and {launch.gpus:g} GPU",
            "software": ", ".join(f"{name} {version}" for name, version in software.items()),
        }
        rows.append(row)
    changed = any(launch.plugins != launches[0].plugins for launch in launches)
    note = "A plug-in's file changed between launches." if changed else ""
    return ResultTable("launches", "Launches", pd.DataFrame(rows), note, for_paper=False)
