"""psds_eval and sed_eval as a second opinion.

Where they differ from us, our rules are applied to their input or their per-class output one after another. A rule
explains a difference only if that makes them give our value. Whatever is left is a fault.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sedstudy.metrics.evaluation import Evaluation
from sedstudy.metrics.events import SECOND, Events, Truth, rows_of
from sedstudy.metrics.frames import FrameScores
from sedstudy.metrics.names import family_and_measure
from sedstudy.metrics.roc import MAX_RATE, SCENARIOS

OPERATING_THRESHOLDS = np.arange(1, 100, 2) / 100
TOLERANCE = 1e-6
NUDGE = 1e-12
MAX_PAIRS = 5_000_000
"""Both tools compare every two events of a clip, and would take hours or all memory past this."""

RULES = {
    "merged": "true events of one class that overlap or touch are merged",
    "one_class": "one class alone has a PSDS",
    "absent": "a class absent from the truth leaves the mean",
    "undetected": "a class that is never detected scores 0 and stays in the mean",
    "decimal": "times compare as the decimals they were written as",
}
Rules = frozenset[str]


@dataclass(frozen=True)
class Opinion:
    metric: str
    ours: float
    official: float | None
    """None where the tool refuses the input or gives no number."""
    status: str
    """`agrees`, `explained`, `unchecked` or `fault`."""
    reasons: list[str]


def operating_points(scores: FrameScores) -> list[Events]:
    return [scores.detect([threshold] * len(scores.values)) for threshold in OPERATING_THRESHOLDS]


def second_opinion(
    truth: Truth, points: Sequence[Events], detections: Events | None, segment: float
) -> list[Opinion]:
    """PSDS on `points`, if there are any, and the other metrics on `detections`."""
    ours, opinions = Evaluation(), []
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        if points:
            ours.add_operating_points(truth, points)
            for name in SCENARIOS:
                opinions += _compare(
                    ours, [name], truth, points, partial(_psds, name, truth, points)
                )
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
    def unchecked(reason: str) -> list[Opinion]:
        return [Opinion(name, ours.metrics[name], None, "unchecked", [reason]) for name in names]

    per_clip = (
        np.bincount(np.concatenate([spans.clips for spans in (*events, *truth.events)]))
        for events in points
    )
    if max(int(counts @ counts) for counts in per_clip) > MAX_PAIRS:
        return unchecked("too many events per clip for the official tool")
    by_psds_eval = names[0].startswith(("psds", "intersection"))
    if by_psds_eval and any(_overlap(events) for events in points):
        return unchecked("psds_eval does not take detections of one class that overlap")

    applicable = {
        "merged": truth.merged_count > 0,
        "one_class": len(truth.present) == 1 and names[0] in SCENARIOS,
        "absent": len(truth.present) < len(truth.classes) and not by_psds_eval,
        "undetected": names[0] not in SCENARIOS,
        "decimal": True,
    }
    rules: Rules = frozenset()
    as_is = tool(rules)
    latest, reasons = dict(as_is), {name: list[str]() for name in names}
    for rule in filter(applicable.get, RULES):
        if unsettled := [name for name in names if not _same(latest[name], ours.metrics[name])]:
            values = tool(rules := rules | {rule})
            for name in unsettled:
                reasons[name] += [] if _same(values[name], latest[name]) else [RULES[rule]]
                latest[name] = values[name]
    return [
        Opinion(
            name,
            ours.metrics[name],
            as_is[name] if math.isfinite(as_is[name]) else None,
            "fault"
            if not _same(latest[name], ours.metrics[name])
            else "explained"
            if reasons[name]
            else "agrees",
            reasons[name],
        )
        for name in names
    ]


def _same(first: float, second: float) -> bool:
    return abs(first - second) <= TOLERANCE or (math.isnan(first) and math.isnan(second))


def _overlap(events: Events) -> bool:
    return any(
        ((spans.clips[1:] == spans.clips[:-1]) & (spans.onsets[1:] < spans.offsets[:-1])).any()
        for spans in events
    )


def _true_events(truth: Truth, rules: Rules) -> Events:
    return truth.events if "merged" in rules else truth.as_written


def _unit(rules: Rules) -> float:
    """Nanoseconds are whole numbers, which floats hold and subtract exactly."""
    return 1.0 if "decimal" in rules else float(SECOND)


def _table(events: Events, rules: Rules) -> pd.DataFrame:
    # A twin of a lone class changes no rate, and gives psds_eval a second class to average over.
    copies = ("", " twin") if "one_class" in rules else ("",)
    rows = [
        (f"clip {clip}", on / _unit(rules), off / _unit(rules), f"class {label}{copy}")
        for clip, on, off, label in rows_of(events)
        for copy in copies
    ]
    return pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"]).astype(
        {"onset": float, "offset": float}
    )


def _psds_evaluator(truth: Truth, criteria: Sequence[float], rules: Rules) -> Any:
    from psds_eval import PSDSEval

    durations = pd.DataFrame(
        {
            "filename": [f"clip {clip}" for clip in range(len(truth.clips))],
            "duration": truth.durations / _unit(rules),
        }
    )
    nudged = [criterion - NUDGE * ("decimal" in rules) for criterion in criteria]
    evaluator = PSDSEval(
        *nudged, ground_truth=_table(_true_events(truth, rules), rules), metadata=durations
    )
    evaluator.nseconds *= SECOND / _unit(rules)
    return evaluator


def _psds(name: str, truth: Truth, points: Sequence[Events], rules: Rules) -> dict[str, float]:
    from psds_eval import PSDSEvalError

    scenario = SCENARIOS[name]
    try:
        evaluator = _psds_evaluator(truth, [float(criterion) for criterion in scenario[:3]], rules)
        for events in points:
            evaluator.add_operating_point(_table(events, rules))
        return {name: float(evaluator.psds(scenario.alpha_ct, scenario.alpha_st, MAX_RATE).value)}
    except PSDSEvalError:
        return {name: math.nan}


def _intersection_f1(truth: Truth, detections: Events, rules: Rules) -> dict[str, float]:
    from psds_eval import PSDSEvalError

    try:
        per_class = _psds_evaluator(truth, [0.5, 0.5, 0.3], rules).compute_macro_f_score(
            _table(detections, rules)
        )[1]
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
        share = 0.2 + NUDGE * ("decimal" in rules)
        tool = sound_event.EventBasedMetrics(
            labels, t_collar=0.2 * second, percentage_of_length=share
        )
    else:
        tool = sound_event.SegmentBasedMetrics(
            labels, time_resolution=round(segment * second, 0 if second > 1 else 9)
        )
    true, found = (
        {clip: rows.to_dict("records") for clip, rows in _table(events, rules).groupby("filename")}
        for events in (_true_events(truth, rules), detections)
    )
    for clip in true.keys() | found.keys():
        tool.evaluate(true.get(clip, []), found.get(clip, []))

    def pick(results: dict[str, Any], measure: str) -> float:
        if measure == "er":
            return float(results["error_rate"]["error_rate"])
        return float(results["f_measure"]["f_measure" if measure == "f1" else measure])

    overall, by_class = tool.results_overall_metrics(), tool.results_class_wise_metrics()
    averaged = [f"class {label}" for label in (truth.present if "absent" in rules else used)]
    values = {}
    for name in names:
        measure = family_and_measure(name)[1]
        parts = [overall] if name.endswith("_micro") else [by_class[label] for label in averaged]
        values[name] = _mean([pick(part, measure) for part in parts], rules)
    return values


def _mean(values: Sequence[float], rules: Rules) -> float:
    """Both tools give NaN for a class without detections, and leave it out."""
    return float(np.mean(np.nan_to_num(values)) if "undetected" in rules else np.nanmean(values))
