"""psds_eval and sed_eval as a second opinion.

Where they differ from us, our rules are applied to their input or their per-class output one after
another. A rule explains a difference only if that makes them give our value. Whatever is left is a
fault.
"""

import dataclasses
import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sedstudy.metrics.evaluation import Evaluation
from sedstudy.metrics.events import SECOND, Events, Truth, merged, rows_of
from sedstudy.metrics.frames import FrameScores
from sedstudy.metrics.names import family_and_measure
from sedstudy.metrics.opinion import Opinion
from sedstudy.metrics.roc import MAX_RATE, SCENARIOS

OPERATING_THRESHOLDS = np.arange(1, 100, 2) / 100
TOLERANCE = 1e-6
NUDGE = 1e-12
MAX_PAIRS = 5_000_000
"""Both tools compare every two events of a clip, and would take hours or all memory past this."""

RULES = {
    "merged": "events of one class that overlap or touch are merged",
    "one_class": "one class alone has a PSDS",
    "absent": "a class absent from the truth leaves the mean",
    "undetected": "a class that is never detected scores 0 and stays in the mean",
    "decimal": "times compare as the decimals they were written as",
}
Rules = frozenset[str]


def operating_points(scores: FrameScores) -> list[Events]:
    """The detections at each of `OPERATING_THRESHOLDS`, which is the input that psds_eval takes."""
    class_count = len(scores.values)
    return [scores.detect([threshold] * class_count) for threshold in OPERATING_THRESHOLDS]


def second_opinion(
    truth: Truth, points: Sequence[Events], detections: Events | None, segment: float
) -> list[Opinion]:
    """Compares each of our metrics with the official tool's value.

    Args:
        truth: What the detections are scored against.
        points: The detections at several thresholds. If there are none, PSDS is left out.
        detections: The detections for the other metrics. If None, those are left out.
        segment: A segment's length in seconds.
    """
    # The official tools know of no unknown stretches, so both sides do without.
    truth = dataclasses.replace(truth, unknown=None)
    ours = Evaluation()
    opinions = []
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        if points:
            ours.add_operating_points(truth, points)
            for name in SCENARIOS:
                tool = partial(_psds, name, truth, points)
                opinions += _compare(ours, [name], truth, points, tool)
        if detections is not None:
            ours.add_detections(truth, detections, segment)
            tool = partial(_intersection_f1, truth, detections)
            opinions += _compare(ours, ["intersection_f1"], truth, [detections], tool)
            for family in ("event", "segment"):
                names = [name for name in ours.metrics if name.startswith(family)]
                tool = partial(_sed_eval, names, truth, detections, segment)
                opinions += _compare(ours, names, truth, [detections], tool)
    return opinions


def _compare(
    ours: Evaluation,
    names: list[str],
    truth: Truth,
    points: Sequence[Events],
    tool: Callable[[Rules], dict[str, float]],
) -> list[Opinion]:
    """Runs `tool` as it is, then with more and more of our rules, until it gives our values."""
    obstacle = _why_unchecked(names[0], truth, points)
    if obstacle:
        return [Opinion(name, ours.metrics[name], None, "unchecked", [obstacle]) for name in names]

    rules: Rules = frozenset()
    as_is = tool(rules)
    latest = dict(as_is)
    reasons: dict[str, list[str]] = {name: [] for name in names}
    for rule in _applicable_rules(names[0], truth, points):
        unsettled = [name for name in names if not _same(latest[name], ours.metrics[name])]
        if not unsettled:
            break
        rules |= {rule}
        values = tool(rules)
        for name in unsettled:
            if not _same(values[name], latest[name]):
                reasons[name].append(RULES[rule])
            latest[name] = values[name]

    opinions = []
    for name in names:
        if not _same(latest[name], ours.metrics[name]):
            status = "fault"
        elif reasons[name]:
            status = "explained"
        else:
            status = "agrees"
        official = as_is[name] if math.isfinite(as_is[name]) else None
        opinions.append(Opinion(name, ours.metrics[name], official, status, reasons[name]))
    return opinions


def _by_psds_eval(metric: str) -> bool:
    return metric.startswith(("psds", "intersection"))


def _why_unchecked(metric: str, truth: Truth, points: Sequence[Events]) -> str | None:
    """The reason why the official tool cannot be run on this input, if there is one."""
    for events in points:
        clips = np.concatenate([spans.clips for spans in (*events, *truth.events)])
        per_clip = np.bincount(clips)
        if int(per_clip @ per_clip) > MAX_PAIRS:
            return "too many events per clip for the official tool"
    return None


def _applicable_rules(metric: str, truth: Truth, points: Sequence[Events]) -> list[str]:
    applicable = {
        "merged": _merges(truth, points),
        "one_class": len(truth.present) == 1 and metric in SCENARIOS,
        "absent": len(truth.present) < len(truth.classes) and not _by_psds_eval(metric),
        "undetected": metric not in SCENARIOS,
        "decimal": True,
    }
    return [rule for rule in RULES if applicable[rule]]


def _same(first: float, second: float) -> bool:
    return abs(first - second) <= TOLERANCE or (math.isnan(first) and math.isnan(second))


def _merges(truth: Truth, points: Sequence[Events]) -> bool:
    every = [spans for events in points for spans in events]
    return truth.merged_count > 0 or any(spans.merged().size < spans.size for spans in every)


def _unit(rules: Rules) -> float:
    """How many nanoseconds make one unit of the times that a tool is given.

    The decimal rule gives it nanoseconds: whole numbers, which floats hold and subtract exactly.
    """
    return 1.0 if "decimal" in rules else float(SECOND)


def _nudge(rules: Rules) -> float:
    """How far to loosen a criterion, so that a value exactly on it passes despite rounding."""
    return NUDGE if "decimal" in rules else 0.0


def _table(events: Events, rules: Rules) -> pd.DataFrame:
    # A twin of a lone class changes no rate, and gives psds_eval a second class to average over.
    copies = ("", " twin") if "one_class" in rules else ("",)
    unit = _unit(rules)
    rows = []
    for clip, onset, offset, label in rows_of(merged(events) if "merged" in rules else events):
        for copy in copies:
            rows.append((f"clip {clip}", onset / unit, offset / unit, f"class {label}{copy}"))
    table = pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])
    return table.astype({"onset": float, "offset": float})


def _records_by_clip(events: Events, rules: Rules) -> dict[Any, Any]:
    by_clip = _table(events, rules).groupby("filename")
    return {clip: rows.to_dict("records") for clip, rows in by_clip}


def _psds_evaluator(truth: Truth, criteria: Sequence[float], rules: Rules) -> Any:
    from psds_eval import PSDSEval

    durations = pd.DataFrame(
        {
            "filename": [f"clip {clip}" for clip in range(len(truth.clips))],
            "duration": truth.durations / _unit(rules),
        }
    )
    nudged = [criterion - _nudge(rules) for criterion in criteria]
    ground_truth = _table(truth.as_written, rules)
    evaluator = PSDSEval(*nudged, ground_truth=ground_truth, metadata=durations)
    evaluator.nseconds *= SECOND / _unit(rules)
    return evaluator


def _psds(name: str, truth: Truth, points: Sequence[Events], rules: Rules) -> dict[str, float]:
    from psds_eval import PSDSEvalError

    scenario = SCENARIOS[name]
    criteria = [float(scenario.dtc), float(scenario.gtc), float(scenario.cttc)]
    try:
        evaluator = _psds_evaluator(truth, criteria, rules)
        for events in points:
            evaluator.add_operating_point(_table(events, rules))
        return {name: float(evaluator.psds(scenario.alpha_ct, scenario.alpha_st, MAX_RATE).value)}
    except PSDSEvalError:
        return {name: math.nan}


def _intersection_f1(truth: Truth, detections: Events, rules: Rules) -> dict[str, float]:
    from psds_eval import PSDSEvalError

    try:
        evaluator = _psds_evaluator(truth, [0.5, 0.5, 0.3], rules)
        _, per_class = evaluator.compute_macro_f_score(_table(detections, rules))
    except PSDSEvalError:
        return {"intersection_f1": math.nan}
    return {"intersection_f1": _mean(list(per_class.values()), rules)}


def _sed_eval(
    names: Sequence[str], truth: Truth, detections: Events, segment: float, rules: Rules
) -> dict[str, float]:
    from sed_eval import sound_event

    second = SECOND / _unit(rules)
    used = [label for label, spans in enumerate(detections) if spans.size or label in truth.present]
    labels = [f"class {label}" for label in used]
    if names[0].startswith("event"):
        share = 0.2 + _nudge(rules)
        tool = sound_event.EventBasedMetrics(
            labels, t_collar=0.2 * second, percentage_of_length=share
        )
    else:
        decimals = 0 if "decimal" in rules else 9
        resolution = round(segment * second, decimals)
        tool = sound_event.SegmentBasedMetrics(labels, time_resolution=resolution)
    true = _records_by_clip(truth.as_written, rules)
    found = _records_by_clip(detections, rules)
    for clip in true.keys() | found.keys():
        tool.evaluate(true.get(clip, []), found.get(clip, []))

    def pick(results: dict[str, Any], measure: str) -> float:
        if measure == "er":
            return float(results["error_rate"]["error_rate"])
        return float(results["f_measure"]["f_measure" if measure == "f1" else measure])

    overall = tool.results_overall_metrics()
    by_class = tool.results_class_wise_metrics()
    averaged = truth.present if "absent" in rules else used
    class_results = [by_class[f"class {label}"] for label in averaged]
    values = {}
    for name in names:
        _, measure = family_and_measure(name)
        parts = [overall] if name.endswith("_micro") else class_results
        values[name] = _mean([pick(part, measure) for part in parts], rules)
    return values


def _mean(values: Sequence[float], rules: Rules) -> float:
    """The mean over classes. Both tools give NaN for an undetected class, and leave it out."""
    if "undetected" in rules:
        return float(np.mean(np.nan_to_num(values)))
    return float(np.nanmean(values))
