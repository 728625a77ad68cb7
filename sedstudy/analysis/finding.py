"""What a study found, in a few plain sentences."""

from collections.abc import Sequence

from sedstudy.analysis.ablation import Ablated, ablations_of
from sedstudy.analysis.design import choices_of
from sedstudy.analysis.held_out import comparisons_of, current_use, name_of_split
from sedstudy.analysis.naming import describe_choices
from sedstudy.analysis.study import Study
from sedstudy.errors import count, some_of
from sedstudy.metrics.names import better_direction
from sedstudy.search.judging import Comparison, best_by_means, winners
from sedstudy.stats.comparisons import show_bound, show_difference, show_verdict
from sedstudy.stats.intervals import BETTER, WORSE

WATCHED_METRICS = ("psds1", "psds2", "event_f1", "intersection_f1", "segment_f1")
NOTICEABLE_FALL = 0.02
_UNFINISHED = {
    "running": "The study is still running.",
    "stopped": "The study stopped before its end. Launch it again to go on.",
}


def name_trial(study: Study, number: int) -> str:
    """Names a trial by how it differs from the baseline."""
    if study.records[number].is_baseline:
        return "baseline"
    trial = study.records[number]
    changes = describe_choices(choices_of(study, trial), study.manifest.search.baseline)
    if trial.label:
        return f"{trial.label} ({changes})"
    return changes or "the fixed settings"


def finding(study: Study) -> list[str]:
    """Gives the answer, and then all that a reader must know to rely on it."""
    unfinished = [_UNFINISHED[study.state]] if study.state in _UNFINISHED else []
    if study.recommended is None:
        failed = count(len(study.failed_runs), "trial has", "trials have")
        return [*unfinished, f"No trial is complete, so there is no front. {failed} failed."]
    return [*unfinished, *answer(study), *_warnings(study), *_on_test(study)]


def answer(study: Study) -> list[str]:
    """Says which configuration to use, how sure that is, and which change did it."""
    trial = study.recommended
    if trial is None:
        return []
    sentences = _faults(study)
    if study.is_confirmed and study.comparison_records:
        sentences += _confirmed(study, trial)
    else:
        sentences += _provisional(study, trial)
    for ablated in ablations_of(study):
        sentences += _ablated(ablated)
    return sentences


def _faults(study: Study) -> list[str]:
    faulty = [str(number) for number in study.front_and_recommended if study.faulty_metrics(number)]
    if not faulty:
        return []
    return [
        f"FAULT: the official tools disagree with the scores of trial {some_of(faulty)}, "
        "and no rule explains it. Do not publish them."
    ]


def _provisional(study: Study, number: int) -> list[str]:
    trial = study.records[number]
    baseline = study.ledger.baseline
    scores = []
    for name in study.objectives:
        score = f"{name} {trial.metrics[name]:.3f}"
        if baseline.state == "complete" and trial is not baseline:
            score += (
                f" against the baseline's {study.typical_run(baseline.trial).metrics[name]:.3f}"
            )
        scores.append(score)
    trials = count(len(study.ledger.distinct_trials), "trial")
    return [
        f"The best of {trials} so far is trial {number} ({name_trial(study, number)}), "
        f"with {', and '.join(scores)} on {study.validation_name}.",
        "That is provisional: each score is from one seed, and the best of many trials is partly "
        "luck. Only confirmation on fresh seeds can say whether one is really better.",
    ]


def _confirmed(study: Study, recommended: int) -> list[str]:
    comparisons = study.comparison_records
    judged = list(dict.fromkeys(one.trial for one in comparisons if one.interval))
    unjudged = list(dict.fromkeys(str(one.trial) for one in comparisons if not one.interval))
    if not judged:
        return [
            "No finalist can be compared with the baseline, because runs of theirs "
            "or of the baseline failed."
        ]
    if recommended in judged:
        shown = recommended
        sentences = [f"Use trial {shown}: {name_trial(study, shown)}."]
    else:
        shown = best_by_means(comparisons, judged, study.objectives)
        sentences = [
            f"Keep the baseline (trial {study.baseline_number}): no finalist is shown to beat it "
            f"without a loss. The closest is trial {shown}: {name_trial(study, shown)}."
        ]
    sentences.append(_verdicts(comparisons, shown, study.validation_name))
    sentences += _falls(study, shown)
    if others := [str(trial) for trial in winners(comparisons) if trial != shown]:
        sentences.append(f"Also better than the baseline: trial {some_of(others)}.")
    worse = [one.trial for one in comparisons if one.outcome.verdict == WORSE]
    if others := [str(trial) for trial in dict.fromkeys(worse) if trial != shown]:
        sentences.append(f"Worse than the baseline on some objective: trial {some_of(others)}.")
    if unjudged:
        sentences.append(f"No verdict, because a seed failed: trial {some_of(unjudged)}.")
    return sentences


def _verdicts(comparisons: Sequence[Comparison], trial: int, where: str) -> str:
    own = [one for one in comparisons if one.trial == trial and one.interval]
    if not own:
        return f"On {where}, trial {trial} has no verdict, because a run failed."
    basis = count(own[0].outcome.seeds, "fresh seed")
    if recordings := own[0].outcome.recordings:
        basis += f" and {count(recordings, 'recording')}"
    parts = [f"Trial {trial} against the baseline on {where}, over {basis}:"]
    for one in own:
        outcome = vars(one.outcome)
        parts.append(
            f"{one.objective} is {outcome['mean']:.3f} against {outcome['baseline_mean']:.3f}, "
            f"{show_difference(outcome)}, {show_verdict(outcome, one.objective)}."
        )
    return " ".join(parts)


def _falls(study: Study, trial: int) -> list[str]:
    """What a trial loses on the usual metrics that are no objective."""
    own, _ = study.configuration_scores(trial)
    baseline, _ = study.configuration_scores(study.baseline_number)
    falls = [
        f"{name} ({own[name]:.3f} against {baseline[name]:.3f})"
        for name in WATCHED_METRICS
        if name not in study.objectives
        and own.get(name, 1) < baseline.get(name, 0) - NOTICEABLE_FALL
    ]
    return [f"Its mean is lower than the baseline's in {' and '.join(falls)}."] if falls else []


def _ablated(ablated: Ablated) -> list[str]:
    trial = ablated.plan.trial
    if ablated.problem:
        return [f"The ablation of trial {trial} has no result: {ablated.problem}"]
    sentences = []
    for verdict, lead in ((BETTER, "What helps in"), (WORSE, "What hurts in")):
        found = []
        for name, effects in zip(ablated.names, ablated.effects, strict=True):
            clear = [
                f"{objective} {show_difference(vars(interval))}"
                for objective, interval in effects.items()
                if interval.verdict == verdict
            ]
            if clear:
                found.append(f"{name}, by {' and '.join(clear)}")
        if found:
            sentences.append(f"{lead} trial {trial}: {'; '.join(found)}.")
    runs = len(ablated.plan.design)
    if not any(ablated.kept):
        sentences.append(f"In {runs} runs, no change of trial {trial} is shown to help by itself.")
    elif ablated.rest:
        bounds = [
            f"{show_bound(interval.low, interval.high, name)} in {name}"
            for name, interval in ablated.rest.items()
        ]
        sentences.append(
            "The simplest configuration that is as good is the baseline with "
            f"{describe_choices(ablated.simplest)}. From the other changes together, "
            f"{', and '.join(bounds)}."
        )
    return sentences


def _warnings(study: Study) -> list[str]:
    sentences = []
    maximised = [name for name in study.objectives if better_direction(name) == "maximize"]
    front = [study.records[number].metrics for number in study.front_numbers]
    if {metrics[name] for metrics in front for name in maximised} == {0}:
        sentences.append(
            f"The best {' and '.join(maximised)} of any trial is 0. "
            "The usual cause is too little training."
        )
    if collapsed := [str(run.name) for run in study.collapsed_runs]:
        sentences.append(
            f"Collapsed, with far lower scores than the same settings gave on other seeds: "
            f"{some_of(collapsed)}. Means over fresh seeds include such runs."
        )
    return sentences


def _on_test(study: Study) -> list[str]:
    uses = study.test_uses
    if not uses:
        if "test" not in study.data.parts:
            return []
        return [
            "The test split has not been scored. "
            "These scores were chosen on validation, which flatters them."
        ]
    sentences = []
    use = current_use(study)
    if use is None:
        sentences.append(
            "The test split was scored before the study last changed, "
            "so its results below are of an earlier shortlist."
        )
    elif comparisons := comparisons_of(study, use):
        trials = list(dict.fromkeys(one.trial for one in comparisons))
        shown = study.recommended
        if shown is None or shown not in trials:
            shown = best_by_means(study.comparison_records, trials, study.objectives)
        sentences.append(_verdicts(comparisons, shown, name_of_split(use)))
    if len(uses) > 1:
        sentences.append(
            f"The test split has been used {len(uses)} times, "
            "so only its first use is untouched by what it showed."
        )
    return sentences
