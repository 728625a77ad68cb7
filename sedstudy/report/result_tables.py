"""Tables of what the study found."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from sedstudy.analysis.associations import associations
from sedstudy.analysis.design import design_trials
from sedstudy.analysis.effects import Effect
from sedstudy.analysis.finding import name_trial
from sedstudy.analysis.held_out import describe_use
from sedstudy.analysis.naming import describe_choices, show_verdict
from sedstudy.analysis.study import Study
from sedstudy.report.table import ResultTable
from sedstudy.search.importance import importances

_SEGMENT_COLUMNS = {
    "recall": "segment_recall_micro",
    "precision": "segment_precision_micro",
    "micro F1": "segment_f1_micro",
    "macro F1": "segment_f1",
    "micro ER": "segment_er_micro",
    "macro ER": "segment_er",
}
_CLASS_METRICS = ("psds1", "psds2", "event_f1", "intersection_f1", "segment_f1", "clip_f1")

Runs = Mapping[int, Sequence[Mapping[str, float]]]
"""Each trial's metrics, for one run or for several seeds."""


def _shown_metrics(study: Study) -> list[str]:
    return list(dict.fromkeys([*study.objectives, "psds1", "psds2", "event_f1"]))


def trials_table(study: Study) -> ResultTable:
    columns = [
        "trial",
        "state",
        "on_front",
        *_shown_metrics(study),
        *(axis.name for axis in study.axes),
        "epochs",
        "seconds",
    ]
    note = "Click a column's name to sort. A pruned or running trial shows the scores of its last rung."
    return ResultTable(
        "trials",
        "All trials",
        study.trials[columns].round({"seconds": 0}).astype({"seconds": int}),
        note,
        for_paper=False,
    )


def front_table(study: Study) -> ResultTable:
    rows = [
        {
            "trial": number,
            **{name: study.records[number].metrics[name] for name in _shown_metrics(study)},
            "against the baseline": name_trial(study, number),
        }
        for number in dict.fromkeys([*study.front_numbers, study.baseline_number])
        if study.records and study.records[number].state == "complete"
    ]
    return ResultTable(
        "front",
        "The front and the baseline",
        pd.DataFrame(rows),
        f"On {study.validation_name}, with the search's one seed.",
    )


def _comparison_frame(study: Study, comparisons: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    columns = {
        "objective": "objective",
        "mean": "mean",
        "baseline": "baseline_mean",
        "difference": "difference",
        "from": "low",
        "to": "high",
    }
    rows = [
        {
            "trial": one["trial"],
            **{label: one[key] for label, key in columns.items()},
            "verdict": show_verdict(one),
        }
        for one in comparisons
    ]
    return pd.DataFrame(rows)


def _means(
    study: Study, name: str, title: str, runs: Runs, columns: Mapping[str, str], note: str
) -> ResultTable:
    rows = []
    for number, metrics in runs.items():
        row: dict[str, Any] = {"trial": number, "runs": len(metrics)}
        for label, metric in columns.items():
            values = [one[metric] for one in metrics]
            row[label] = statistics.fmean(values)
            row |= (
                {f"{label} sd": statistics.stdev(values)}
                if len(values) > 1 and metric in study.objectives
                else {}
            )
        rows.append(row | {"against the baseline": name_trial(study, number)})
    return ResultTable(name, title, pd.DataFrame(rows), note)


def _mean_tables(study: Study, name: str, where: str, runs: Runs, fresh: bool) -> list[ResultTable]:
    note = (
        "Means over the fresh seeds, with the objectives' standard deviations."
        if fresh
        else "With the search's one seed."
    )
    tables = [
        _means(
            study,
            name,
            f"Scores on {where}",
            runs,
            {metric: metric for metric in _shown_metrics(study)},
            note,
        )
    ]
    if any(objective.startswith("segment") for objective in study.objectives):
        title = f"Segments of {study.manifest.space.option('eval.segment'):g} s on {where}"
        tables.append(
            _means(
                study,
                f"{name}-segments",
                title,
                runs,
                _SEGMENT_COLUMNS,
                f"{note} Recall and precision are micro.",
            )
        )
    return tables


def confirmation_tables(study: Study) -> list[ResultTable]:
    plan, scores = study.ledger.confirmation, study.confirmation_scores
    if not plan:
        complete = {
            trial.trial: [trial.metrics] for trial in study.records if trial.state == "complete"
        }
        return _mean_tables(study, "validation", study.validation_name, complete, fresh=False)[1:]
    runs = {
        number: found
        for number in (plan.baseline, *plan.finalists)
        if (found := [scores[number, seed] for seed in plan.seeds if (number, seed) in scores])
    }
    note = (
        f"Paired t intervals over {len(plan.seeds)} fresh seeds, widened (Bonferroni) so that all hold "
        "together with 95% "
        "confidence. They cover the luck of the seed, not the choice of recordings."
    )
    comparisons = _comparison_frame(study, [vars(one) for one in study.comparison_records])
    return [
        ResultTable("comparisons", "Finalists against the baseline", comparisons, note),
        *_mean_tables(study, "validation", study.validation_name, runs, fresh=True),
    ]


def held_out_tables(study: Study) -> list[ResultTable]:
    tables = []
    for use in (describe_use(study, path) for path in study.test_uses):
        name = "test" if use["use"] == 1 else f"test-use-{use['use']}"
        where = f"{use['split']} (use {use['use']}, frozen {use['frozen']} after {use['search_trials']} trials)"
        fresh = any(run["seed"] is not None for run in use["runs"])
        runs: dict[int, list[Mapping[str, float]]] = {}
        for run in (run for run in use["runs"] if (run["seed"] is not None) == fresh):
            raw = {
                f"{metric} unprocessed": value
                for metric, value in run["without_post_processing"].items()
            }
            runs.setdefault(run["trial"], []).append(run["metrics"] | raw)
        note = (
            "Thresholds and post-processing were frozen on validation. "
            "Paired t intervals over seeds, which all hold together with 95% confidence."
        )
        tables.append(
            ResultTable(
                f"{name}-comparisons",
                f"Finalists against the baseline on {where}",
                _comparison_frame(study, use["comparisons"]),
                note,
            )
        )
        tables += _mean_tables(study, name, where, runs, fresh)
        columns = {
            label: label for label in ("psds1", "psds1 unprocessed", "psds2", "psds2 unprocessed")
        }
        tables.append(
            _means(
                study,
                f"{name}-post-processing",
                f"With and without post-processing, on use {use['use']}",
                runs,
                columns,
                "",
            )
        )
    return tables


def axis_tables(study: Study, effects: Sequence[Effect]) -> list[ResultTable]:
    if effects:
        rows = [
            {
                "term": one.term,
                "objective": one.objective,
                "effect": one.estimate,
                "from": one.low,
                "to": one.high,
                "verdict": one.verdict,
            }
            for one in effects
        ]
        interactions = any(one.is_interaction for one in effects)
        note = (
            "A term with 'with' is an interaction: how much the first effect changes under the second choice."
            if interactions
            else ""
        )
        return [ResultTable("effects", "Effects", pd.DataFrame(rows), note)]
    trials = design_trials(study)
    shares = pd.DataFrame(
        {
            name: importances(trials, study.axes, name, direction)
            for name, direction in study.objectives.items()
        }
    )
    return [
        ResultTable(
            "associations",
            "Associations",
            associations(study),
            "Means of the complete trials. The sampler and pruning chose those, so a difference here need "
            "not be a cause.",
        ),
        ResultTable(
            "importance",
            "Importance",
            shares.rename_axis("axis").reset_index(),
            "PED-ANOVA shares of what sets the best quarter of the complete trials apart. They show association, "
            "not the size of an effect, and have no interval.",
        ),
    ]


def class_table(study: Study, number: int) -> ResultTable:
    result = study.result_of(study.records[number])
    decoding = result.decoding
    rows = [
        {
            "class": name,
            **{metric: result.per_class[metric].get(name) for metric in _CLASS_METRICS},
            "threshold": threshold,
        }
        | ({"post-processing": describe_choices(choice)} if any(decoding.post) else {})
        for name, threshold, choice in zip(
            study.manifest.classes, decoding.thresholds, decoding.post, strict=True
        )
    ]
    tuned = study.settings(number)["eval.thresholds"] == "tuned"
    note = "A class's PSDS is the area under its own curve." + (
        " The thresholds were tuned on these same clips, which flatters the F1s." if tuned else ""
    )
    if any(decoding.post):
        note += (
            " The scores are cross-validated: each fifth of the recordings has the post-processing that the other "
            "four chose. The choices shown were made on all of them and are what an exported model uses, so it "
            "scores differently on these clips."
        )
    return ResultTable(
        "per-class",
        f"Trial {number} by class, on {study.validation_name}",
        pd.DataFrame(rows),
        note,
    )


def post_processing_table(study: Study) -> ResultTable:
    rows = []
    for number in study.front_numbers:
        result, settings = study.result_of(study.records[number]), study.settings(number)
        options = {
            name.removeprefix("post."): value
            for name, value in settings.items()
            if name.startswith("post.")
        }
        row = {
            "trial": number,
            "post-processing": f"{options.pop('type')} ({describe_choices(options)})",
        }
        for name, raw in result.without_post_processing.items():
            row |= {name: result.metrics[name], f"{name} unprocessed": raw}
        rows.append(row)
    note = (
        "Where post-processing is chosen per class, each fifth of the recordings is scored with the choice that "
        "the other four made."
    )
    return ResultTable(
        "post-processing", "The front with and without post-processing", pd.DataFrame(rows), note
    )


def official_table(study: Study) -> ResultTable:
    rows = []
    for number in study.front_numbers:
        opinions = study.folder.opinions(study.records[number].name) or []
        agreeing = [
            one.metric
            for one in opinions
            if one.status == "agrees" and one.metric not in _shown_metrics(study)
        ]
        for one in (one for one in opinions if one.metric not in agreeing):
            status = (
                "FAULT: no rule explains this"
                if one.status == "fault"
                else ": ".join([one.status, "; ".join(one.reasons)]).rstrip(": ")
            )
            rows.append(
                {
                    "trial": number,
                    "metric": one.metric,
                    "sedstudy": one.ours,
                    "official": one.official,
                    "result": status,
                }
            )
        if agreeing or not opinions:
            rows.append(
                {
                    "trial": number,
                    "metric": f"{len(agreeing)} more" if agreeing else "all",
                    "result": "agree" if agreeing else "not checked yet: run 'sedstudy report'",
                }
            )
    note = (
        "psds_eval takes operating points, so both sides use the same 50 thresholds here. "
        "The study's own PSDS uses all thresholds."
    )
    return ResultTable(
        "official",
        "The front, checked with psds_eval and sed_eval",
        pd.DataFrame(rows),
        note,
        for_paper=False,
    )
