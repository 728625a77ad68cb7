"""What a study found, in a few plain sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

from sedstudy.analysis.design import choices_of
from sedstudy.analysis.held_out import current_use, describe_use, name_of_split
from sedstudy.analysis.intervals import BETTER, CANNOT_TELL, WORSE
from sedstudy.analysis.naming import describe_choices, show_difference
from sedstudy.analysis.study import Study
from sedstudy.errors import count, some_of


def name_trial(study: Study, number: int) -> str:
    """By how it differs from the baseline."""
    if study.records[number].is_baseline:
        return "baseline"
    choices = choices_of(study, study.records[number])
    return describe_choices(choices, study.manifest.search.baseline) or "the fixed settings"


def finding(study: Study) -> list[str]:
    unfinished = {
        "running": ["The study is still running."],
        "stopped": ["The study stopped before its end. Launch it again to go on."],
    }
    sentences = unfinished.get(study.state, [])
    if not study.front_numbers:
        return [
            *sentences,
            "No trial is complete, so there is no front. "
            f"{count(len(study.failed_runs), 'trial has', 'trials have')} failed.",
        ]
    if faulty := [str(number) for number in study.front_numbers if study.faulty_metrics(number)]:
        sentences.append(
            f"FAULT: the official tools disagree with the scores of trial {some_of(faulty)}, and no rule explains "
            "it. Do not publish them."
        )
    maximised = [name for name, direction in study.objectives.items() if direction == "maximize"]
    if {
        study.records[number].metrics[name] for number in study.front_numbers for name in maximised
    } == {0}:
        sentences.append(
            f"The best {' and '.join(maximised)} of any trial is 0. The usual cause is too little training."
        )
    if study.ledger.confirmation and study.is_confirmed and study.comparison_records:
        seeds = len(study.ledger.confirmation.seeds)
        sentences += _verdicts(
            study,
            [vars(one) for one in study.comparison_records],
            f"On {study.validation_name}, over {seeds} fresh seeds",
        )
    else:
        sentences += _provisional(study)
    if uses := study.test_uses:
        if (use := current_use(study)) is None:
            sentences.append(
                "The test split was scored before the study last changed, so its results below are of an earlier "
                "shortlist."
            )
        elif comparisons := describe_use(study, use)["comparisons"]:
            sentences += _verdicts(study, comparisons, f"On {name_of_split(use)}", brief=True)
        if len(uses) > 1:
            sentences.append(
                f"The test split has been used {len(uses)} times, so only its first use is untouched by what it showed."
            )
    elif "test" in study.data.parts:
        sentences.append(
            "The test split has not been scored. These scores were chosen on validation, which flatters them."
        )
    return sentences


def _provisional(study: Study) -> list[str]:
    complete = [trial for trial in study.records if trial.state == "complete"]
    baseline, bests = study.records[study.baseline_number], []
    for name, direction in study.objectives.items():
        best = (max if direction == "maximize" else min)(
            complete, key=lambda trial: trial.metrics[name]
        )
        against = (
            f", against the baseline's {baseline.metrics[name]:.3f}"
            if baseline.state == "complete" and best is not baseline
            else ""
        )
        bests.append(
            f"The best {name} on {study.validation_name} is {best.metrics[name]:.3f} "
            f"({'the baseline' if best is baseline else f'trial {best.trial}'}){against}."
        )
    return [
        f"Of {count(len(study.ledger.distinct_trials), 'trial')}, {len(complete)} ran to the end and "
        f"{len(study.front_numbers)} of those make the front.",
        *bests,
        "The front is provisional: each point is one seed, and the best of many trials is partly luck. "
        "Only confirmation on fresh seeds can say whether one is really better.",
    ]


def _verdicts(
    study: Study, comparisons: Sequence[Mapping[str, Any]], where: str, brief: bool = False
) -> list[str]:
    finalists = {one["trial"] for one in comparisons}
    sentences, unjudged = [], {one["trial"] for one in comparisons if one["missing_seeds"]}
    for objective, direction in study.objectives.items():
        own = [
            one for one in comparisons if one["objective"] == objective and not one["missing_seeds"]
        ]
        if not own:
            sentences.append(
                f"{where}, no finalist can be compared with the baseline on {objective}, because runs of theirs "
                "or of the baseline failed."
            )
            continue
        better = [one for one in own if one["verdict"] == BETTER]
        best = (max if direction == "maximize" else min)(
            better or own, key=lambda one: one["difference"]
        )
        scores = f"{best['mean']:.3f} against {best['baseline_mean']:.3f}, a difference of {show_difference(best)}"
        if better:
            others = (
                f" So {'is' if len(better) == 2 else 'are'} {count(len(better) - 1, 'other')} of the "
                f"{len(finalists)} finalists."
                if len(better) > 1
                else ""
            )
            choices = "" if brief else f" ({name_trial(study, best['trial'])})"
            sentences.append(
                f"{where}, trial {best['trial']}{choices} is better than the baseline on {objective}: {scores}.{others}"
            )
        else:
            needed = best["seeds_needed"] if best["verdict"] == CANNOT_TELL and not brief else None
            advice = f" About {needed} seeds would settle that." if needed else ""
            sentences.append(
                f"{where}, no finalist is shown to beat the baseline on {objective}. "
                f"Trial {best['trial']} has the best mean{' of those with a verdict' * bool(unjudged)}: "
                f"{scores}.{advice}"
            )
        if worse := [str(one["trial"]) for one in own if one["verdict"] == WORSE]:
            sentences[-1] += f" Worse than the baseline: trial {some_of(worse)}."
    if unjudged and unjudged != finalists and not brief:
        sentences.append(
            f"No verdict, because a seed failed: trial {some_of(list(map(str, sorted(unjudged))))}."
        )
    return sentences
