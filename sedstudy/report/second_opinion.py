"""Has the official tools check the scores of a study's front."""

from sedstudy.analysis.study import Study
from sedstudy.metrics import official
from sedstudy.progress import Progress


def check_front(study: Study, progress: Progress) -> None:
    """Asks psds_eval and sed_eval, once for each trial that comes onto the front or wins."""
    if not study.has_scores:
        return
    front = [study.records[number] for number in study.front_and_recommended]
    unchecked = [trial for trial in front if study.folder.opinions(trial.name) is None]
    if unchecked:
        label = "Checking the front with psds_eval and sed_eval"
        with progress.task(label, len(unchecked)) as advance:
            for trial in unchecked:
                output = study.folder.run(trial.name).validation_output()
                points = official.operating_points(output.scores)
                segment = trial.settings["eval.segment"]
                opinions = official.second_opinion(study.truth, points, output.detections, segment)
                study.folder.save_opinions(trial.name, opinions)
                advance(1)
    for trial in front:
        if faults := study.faulty_metrics(trial.trial):
            progress.note(
                f"FAULT: the official tools differ on trial {trial.trial}'s {', '.join(faults)}, "
                "and no rule explains it."
            )
