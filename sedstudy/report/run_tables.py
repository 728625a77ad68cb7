"""Tables of single runs: by class, without post-processing, and beside the official tools."""

from typing import Any

import pandas as pd

from sedstudy.analysis.naming import describe_choices
from sedstudy.analysis.study import Study
from sedstudy.metrics.opinion import Opinion
from sedstudy.report.result_tables import shown_metrics
from sedstudy.report.table import ResultTable
from sedstudy.store.runs import RunRecord

_CLASS_METRICS = ("psds1", "psds2", "event_f1", "intersection_f1", "segment_f1", "clip_f1")


def class_table(study: Study, run: RunRecord) -> ResultTable:
    """A row for each class, with its scores and how they were decoded."""
    result = study.result_of(run)
    decoding = result.decoding
    rows = []
    for label, name in enumerate(study.manifest.classes):
        row: dict[str, Any] = {"class": name}
        row |= {metric: result.per_class[metric].get(name) for metric in _CLASS_METRICS}
        row["threshold"] = decoding.thresholds[label]
        if any(decoding.post):
            row["post-processing"] = describe_choices(decoding.post[label])
        rows.append(row)

    note = "A class's PSDS is the area under its own curve."
    crossed = ["post-processing"] if any(decoding.post) else []
    if run.settings["eval.thresholds"] == "tuned":
        if run.settings["eval.cross_validate_thresholds"]:
            crossed.append("thresholds")
        else:
            note += " The thresholds were tuned on these same clips, which flatters the F1s."
    if crossed:
        note += (
            " The scores are cross-validated: each fifth of the recordings has the "
            f"{' and '.join(crossed)} that the other four chose. The choices shown were made on "
            "all of them and are what an exported model uses, so it scores differently here."
        )
    title = f"{str(run.name).capitalize()} by class, on {study.validation_name}"
    return ResultTable("per-class", title, pd.DataFrame(rows), note)


def post_processing_table(study: Study) -> ResultTable:
    """The PSDS of the front's search runs, before and after post-processing."""
    rows = []
    for number in study.front_numbers:
        result = study.result_of(study.records[number])
        options = {
            name.removeprefix("post."): value
            for name, value in study.settings(number).items()
            if name.startswith("post.")
        }
        kind = options.pop("type")
        row = {"trial": number, "post-processing": f"{kind} ({describe_choices(options)})"}
        for name, raw in result.without_post_processing.items():
            row |= {name: result.metrics[name], f"{name} unprocessed": raw}
        rows.append(row)
    note = (
        "Where post-processing is chosen per class, each fifth of the recordings is scored with "
        "the choice that the other four made."
    )
    title = "The front with and without post-processing"
    return ResultTable("post-processing", title, pd.DataFrame(rows), note)


def official_table(study: Study) -> ResultTable:
    """What psds_eval and sed_eval make of the front. Lesser metrics that agree share a row."""
    rows: list[dict[str, Any]] = []
    for number in study.front_and_recommended:
        opinions = study.folder.opinions(study.records[number].name) or []
        lesser = [one for one in opinions if one.metric not in shown_metrics(study)]
        agreeing = [one for one in lesser if one.status == "agrees"]
        rows += [{"trial": number} | _opinion_row(one) for one in opinions if one not in agreeing]
        if agreeing:
            rows.append({"trial": number, "metric": f"{len(agreeing)} more", "result": "agree"})
        elif not opinions:
            result = "not checked yet: run 'sedstudy report'"
            rows.append({"trial": number, "metric": "all", "result": result})
    note = (
        "psds_eval takes operating points, so both sides use the same 50 thresholds here. "
        "The study's own PSDS uses all thresholds."
    )
    title = "The front, checked with psds_eval and sed_eval"
    return ResultTable("official", title, pd.DataFrame(rows), note, for_paper=False)


def _opinion_row(opinion: Opinion) -> dict[str, Any]:
    result: str = opinion.status
    if opinion.status == "fault":
        result = "FAULT: no rule explains this"
    elif opinion.reasons:
        result += f": {'; '.join(opinion.reasons)}"
    return {
        "metric": opinion.metric,
        "sedstudy": opinion.ours,
        "official": opinion.official,
        "result": result,
    }
