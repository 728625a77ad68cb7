"""Tables of what the study stood on: its data, its annotators, its time and its software."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sedstudy.analysis.naming import show_duration
from sedstudy.analysis.status import worker_seconds
from sedstudy.analysis.study import Study
from sedstudy.files import read_json
from sedstudy.report.table import Table
from sedstudy.search.pareto import best_points, costs_of

LEARNED_MARGIN = 0.15
"""How far from the median annotator a learned probability must be to be pointed out."""


def data_tables(study: Study) -> list[Table]:
    parts = study.data["parts"]
    overview = [
        {
            "part": role,
            **{
                key.replace("_", " "): part[key]
                for key in ("clips", "hours", "events", "active_share", "annotators")
            },
        }
        for role, part in parts.items()
    ]
    labelled = [role for role in parts if role != "unlabeled"]
    classes = [
        {"class": name, **{role: parts[role]["classes"][name]["clips"] for role in labelled}}
        for name in study.data["classes"]
    ]
    return [
        Table("data", "Parts", pd.DataFrame(overview).astype({"events": "Int64"})),
        Table("data-classes", "Clips with each class", pd.DataFrame(classes)),
    ]


def annotator_tables(study: Study) -> list[Table]:
    compared = read_json(study.folder.data_file("annotators"))
    if not compared:
        return []
    rows = [
        {
            "annotator": one["name"],
            **{key: one[key] for key in ("clips", "hours", "events", "agreement")},
            "worth a look": " ".join(map(_habit, one["habits"])),
        }
        for one in compared["annotators"]
    ]
    note = (
        "Agreement is the F1 on 200 ms segments against the others who heard the same clips. "
        "A habit is named where a rate is "
        "clearly above the median annotator's: play those clips back to them, or make the class's description clearer."
    )
    agreement = pd.DataFrame(
        {"class": list(compared["agreement"]), "agreement": list(compared["agreement"].values())}
    ).dropna()
    return [
        Table("annotators", "Who heard what, and how they differ", pd.DataFrame(rows), note),
        Table(
            "agreement",
            "Agreement by class",
            agreement,
            "A low figure for everyone points at the class's definition, not at a person.",
        ),
        *_learned_tables(study),
    ]


def _habit(habit: Mapping[str, Any]) -> str:
    what = (
        f"Marks {habit['class']} as {habit['instead']}"
        if habit["instead"]
        else f"Misses {habit['class']}"
    )
    return (
        f"{what} ({habit['rate']:.0%} of {habit['events']} events; usually {habit['usual']:.0%})."
    )


def _learned_tables(study: Study) -> list[Table]:
    """From the best complete trial that has a crowd layer. A matrix goes first, as only it can show a swap."""
    layered = [
        trial
        for trial in study.records
        if trial.state == "complete"
        and study.settings(trial.number)["crowd.type"] not in ("none", "majority", "soft")
    ]
    layered = [
        trial for trial in layered if study.settings(trial.number)["crowd.type"] == "matrix"
    ] or layered
    best = best_points(
        costs_of([trial.metrics for trial in layered], study.objectives), study.objectives, 1
    )
    learned = study.result(layered[best[0]].number)["annotators"] if best else None
    if not learned or not any(learned.values()):
        return []
    number = layered[best[0]].number
    marks = pd.DataFrame(
        {
            name: {heard: one["marks"] for heard, one in classes.items()}
            for name, classes in learned.items()
        }
    )
    usual, rows = marks.median(axis=1), []
    for name, classes in learned.items():
        remarks = []
        for heard, one in classes.items():
            if one.get("marks_other", 0) > max(one["marks"], 2 * LEARNED_MARGIN):
                remarks.append(f"Would mark {heard} as {one['other']} ({one['marks_other']:.0%}).")
            elif one["marks"] < usual[heard] - LEARNED_MARGIN:
                remarks.append(
                    f"Would mark {heard} only {one['marks']:.0%} of the time (usually {usual[heard]:.0%})."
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
        Table(
            "crowd-layer",
            title,
            pd.DataFrame(rows),
            "For validation frames in which the network hears one class alone. "
            "A layer can fit noise, so act on what the annotations above also show.",
        )
    ]


def time_table(study: Study) -> Table:
    seconds = worker_seconds(study)
    total = sum(seconds.values())
    rows = [
        {"activity": name, "worker time": show_duration(spent), "share": f"{spent / total:.1%}"}
        for name, spent in seconds.items()
        if total
    ]
    return Table("time", "Where the workers' time went", pd.DataFrame(rows), for_paper=False)


def launch_table(study: Study) -> Table:
    rows = [
        {
            "started": launch["started"],
            "took": show_duration(launch["seconds"]),
            "workers": f"{launch['parallel']}, each with {launch['cpus']:g} CPU and {launch['gpus']:g} GPU",
            "software": ", ".join(
                f"{name} {version}"
                for name, version in (launch["versions"] | launch["plugins"]).items()
            ),
        }
        for launch in study.launches
    ]
    changed = any(launch["plugins"] != study.launches[0]["plugins"] for launch in study.launches)
    note = (
        "A plug-in's file changed between launches, so trials from different launches may not be comparable."
        if changed
        else ""
    )
    return Table("launches", "Launches", pd.DataFrame(rows), note, for_paper=False)
