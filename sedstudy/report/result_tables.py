"""Tables of what the study found."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from sedstudy.analysis.ablation import Ablated
from sedstudy.analysis.associations import associations
from sedstudy.analysis.design import design_trials
from sedstudy.analysis.effects import Effect
from sedstudy.analysis.finding import name_trial
from sedstudy.analysis.held_out import comparisons_of, name_of_split
from sedstudy.analysis.study import Study
from sedstudy.report.table import ResultTable
from sedstudy.search.importance import importances
from sedstudy.search.judging import Comparison
from sedstudy.stats.comparisons import show_bound, show_verdict
from sedstudy.stats.intervals import CANNOT_TELL, Interval
from sedstudy.store.held_out import Use
from sedstudy.store.ledger import ConfirmationPlan

_SEGMENT_COLUMNS = {
    "recall": "segment_recall_micro",
    "precision": "segment_precision_micro",
    "micro F1": "segment_f1_micro",
    "macro F1": "segment_f1",
    "micro ER": "segment_er_micro",
    "macro ER": "segment_er",
}
_SEEDS_ONLY = "The seeds-only interval is for these very recordings, as on a fixed benchmark."

Runs = Mapping[int, Sequence[Mapping[str, float]]]
"""Each trial's metrics, for one run or for several seeds."""


def shown_metrics(study: Study) -> list[str]:
    """The objectives, and the metrics that the field always reports."""
    usual = ["psds1", "psds2", "event_f1"] if study.has_scores else []
    return list(dict.fromkeys([*study.objectives, *usual]))


def trials_table(study: Study) -> ResultTable:
    """A row for each search trial."""
    axes = [axis.name for axis in study.axes]
    columns = ["trial", "state", "on_front", *shown_metrics(study), *axes, "epochs", "seconds"]
    frame = study.trials[columns].round({"seconds": 0}).astype({"seconds": int})
    frame.insert(2, "role", [_role(study, trial) for trial in frame["trial"]])
    note = "Each score is of one run. A pruned or running trial shows its last rung."
    return ResultTable("trials", "All trials", frame, note, for_paper=False)


def _role(study: Study, trial: int) -> str:
    plan = study.ledger.confirmation
    roles = {
        "recommended": trial == study.recommended,
        "baseline": study.records[trial].is_baseline,
        "finalist": plan is not None and trial in plan.finalists,
        "collapsed run": study.records[trial] in study.collapsed_runs,
    }
    return ", ".join(role for role, holds in roles.items() if holds)


def front_table(study: Study) -> ResultTable:
    """The front, any winner and the baseline, by their confirmed means wherever those exist."""
    rows = []
    for number in dict.fromkeys([*study.front_and_recommended, study.baseline_number]):
        if study.records and study.records[number].state == "complete":
            scores, seeds = study.configuration_scores(number)
            shown = {name: scores[name] for name in shown_metrics(study)}
            changes = {"against the baseline": name_trial(study, number)}
            rows.append({"trial": number, "fresh seeds": seeds} | shown | changes)
    note = (
        f"On {study.validation_name}. A score is the mean over the fresh seeds, "
        "or without any, that of the search's one run."
    )
    return ResultTable("front", "The front and the baseline", pd.DataFrame(rows), note)


def _interval_columns(interval: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "from": interval["low"],
        "to": interval["high"],
        "seeds only from": interval["seeds_low"],
        "seeds only to": interval["seeds_high"],
    }


def _comparison_frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    rows = []
    for one in comparisons:
        outcome = one.outcome
        row = {
            "trial": one.trial,
            "objective": one.objective,
            "verdict": show_verdict(vars(outcome), one.objective),
            "mean": outcome.mean,
            "baseline": outcome.baseline_mean,
            "difference": outcome.difference,
        }
        rows.append(row | _interval_columns(vars(outcome)))
    return pd.DataFrame(rows)


def _comparison_note(plan: ConfirmationPlan, comparisons: Sequence[Comparison]) -> str:
    covers = "the luck of the seeds"
    if any(one.outcome.recordings for one in comparisons):
        covers += " and of the recordings"
    promise = "All hold together with 95% confidence."
    if plan.method == "sequential":
        promise = (
            "Seeds were added until each comparison was settled, and the chance of any false "
            "'better' is at most 5%."
        )
    return f"The intervals cover {covers}. {promise} {_SEEDS_ONLY}"


def _means(
    study: Study, name: str, title: str, runs: Runs, columns: Mapping[str, str], note: str
) -> ResultTable:
    rows = []
    for number, metrics in runs.items():
        row: dict[str, Any] = {"trial": number, "runs": len(metrics)}
        for label, metric in columns.items():
            values = [one[metric] for one in metrics]
            row[label] = statistics.fmean(values)
            if len(values) > 1 and metric in study.objectives:
                row[f"{label} sd"] = statistics.stdev(values)
        rows.append(row | {"against the baseline": name_trial(study, number)})
    return ResultTable(name, title, pd.DataFrame(rows), note)


def _mean_tables(study: Study, name: str, where: str, runs: Runs, fresh: bool) -> list[ResultTable]:
    note = "With the search's one seed."
    if fresh:
        note = "Means over the fresh seeds, with the objectives' standard deviations."
    columns = {metric: metric for metric in shown_metrics(study)}
    tables = [_means(study, name, f"Scores on {where}", runs, columns, note)]
    if study.has_scores and any(objective.startswith("segment") for objective in study.objectives):
        title = f"Segments of {study.manifest.space.option('eval.segment'):g} s on {where}"
        note += " Recall and precision are micro."
        tables.append(_means(study, f"{name}-segments", title, runs, _SEGMENT_COLUMNS, note))
    return tables


def confirmation_tables(study: Study) -> list[ResultTable]:
    """The comparisons on validation, and the means behind them."""
    plan = study.ledger.confirmation
    where = study.validation_name
    if not plan:
        complete = {trial.trial: [trial.metrics] for trial in study.ledger.complete_trials}
        return _mean_tables(study, "validation", where, complete, fresh=False)[1:]
    runs = {}
    for number in (plan.baseline, *plan.compared):
        if fresh := study.fresh_runs(number):
            runs[number] = [run.metrics for run in fresh]
    comparisons = study.comparison_records
    title = "Finalists against the baseline"
    note = _comparison_note(plan, comparisons)
    return [
        ResultTable("comparisons", title, _comparison_frame(comparisons), note),
        *_mean_tables(study, "validation", where, runs, fresh=True),
    ]


def held_out_tables(study: Study, use: Use) -> list[ResultTable]:
    """The same for one use of the test split."""
    shortlist = use.shortlist
    name = "test" if use.number == 1 else f"test-use-{use.number}"
    where = (
        f"{name_of_split(use)} (use {use.number}, frozen {shortlist.frozen} "
        f"after {shortlist.search_trials} trials)"
    )
    fresh = any(run.seed is not None for run in use.results)
    runs: dict[int, list[Mapping[str, float]]] = {}
    for run in use.results:
        if (run.seed is not None) == fresh:
            raw = {f"{key} unprocessed": own for key, own in run.without_post_processing.items()}
            runs.setdefault(run.trial, []).append(run.metrics | raw)

    tables = _mean_tables(study, name, where, runs, fresh)
    if shortlist.confirmation:
        comparisons = comparisons_of(study, use)
        note = "Thresholds and post-processing were frozen on validation. "
        note += _comparison_note(shortlist.confirmation, comparisons)
        title = f"Finalists against the baseline on {where}"
        frame = _comparison_frame(comparisons)
        tables.insert(0, ResultTable(f"{name}-comparisons", title, frame, note))
    ensembles = {run.trial: [run.metrics] for run in use.ensembles}
    title = f"Each trial's confirmation runs as one ensemble, on use {use.number}"
    shown = {metric: metric for metric in shown_metrics(study)}
    tables.append(_means(study, f"{name}-ensembles", title, ensembles, shown, ""))
    labels = ("psds1", "psds1 unprocessed", "psds2", "psds2 unprocessed")
    title = f"With and without post-processing, on use {use.number}"
    columns = {label: label for label in labels}
    return [*tables, _means(study, f"{name}-post-processing", title, runs, columns, "")]


def _effect_row(objective: str, interval: Interval) -> dict[str, Any]:
    verdict = interval.verdict
    if verdict == CANNOT_TELL:
        verdict += f": {show_bound(interval.low, interval.high, objective)}"
    row = {"objective": objective, "verdict": verdict, "effect": interval.difference}
    return row | _interval_columns(vars(interval))


def ablation_table(ablated: Ablated) -> ResultTable:
    """Each change's own effect."""
    rows = [
        {"change": name} | _effect_row(objective, interval)
        for name, effects in zip(ablated.names, ablated.effects, strict=False)
        for objective, interval in effects.items()
    ]
    trial = ablated.plan.trial
    note = (
        f"From {len(ablated.plan.design)} runs that mix the changes. An effect is a mean over "
        "having and lacking the other changes. All intervals hold together with 95% confidence."
    )
    title = f"Each change of trial {trial}"
    return ResultTable(f"ablation-{trial}", title, pd.DataFrame(rows), note)


def effects_table(effects: Sequence[Effect]) -> ResultTable:
    """Each axis's effect, in a balanced design."""
    rows = [{"term": one.term} | _effect_row(one.objective, one.interval) for one in effects]
    note = _SEEDS_ONLY
    if any(one.is_interaction for one in effects):
        note += (
            " A term with 'with' is an interaction: "
            "how much the first effect changes under the second choice."
        )
    return ResultTable("effects", "Effects", pd.DataFrame(rows), note)


def association_tables(study: Study) -> list[ResultTable]:
    """What goes with good scores, where the design cannot tell what causes them."""
    trials = design_trials(study)
    shares = {
        name: importances(trials, study.axes, name, direction)
        for name, direction in study.objectives.items()
    }
    return [
        ResultTable(
            "associations",
            "Associations",
            associations(study),
            "Means of the complete trials. The sampler and pruning chose those, "
            "so a difference here need not be a cause.",
        ),
        ResultTable(
            "importance",
            "Importance",
            pd.DataFrame(shares).rename_axis("axis").reset_index(),
            "PED-ANOVA shares of what sets the best quarter of the complete trials apart. "
            "They show association, not the size of an effect, and have no interval.",
        ),
    ]
