"""`report`: rewrites a study's report from what is on disk."""

import dataclasses
from pathlib import Path

from sedstudy.analysis.study import Study
from sedstudy.api.reading import load_study
from sedstudy.files import write_json
from sedstudy.metrics import official
from sedstudy.progress import Progress
from sedstudy.report.writing import write_report
from sedstudy.store.run_folder import OFFICIAL


def report(folder: str | Path, progress: Progress | None = None) -> Path:
    """Returns the page's path."""
    progress, study = progress or Progress(), load_study(folder)
    _ask_official_tools(study, progress)
    for number in study.front_numbers:
        if faults := [
            opinion["metric"]
            for opinion in study.official(number) or ()
            if opinion["status"] == "fault"
        ]:
            progress.note(
                f"FAULT: the official tools differ on trial {number}'s {', '.join(faults)}, and no rule explains it."
            )
    return write_report(study)


def _ask_official_tools(study: Study, progress: Progress) -> None:
    """Once for each trial that comes onto the front."""
    if not (
        unchecked := [number for number in study.front_numbers if study.official(number) is None]
    ):
        return
    with progress.task("Checking the front with psds_eval and sed_eval", len(unchecked)) as advance:
        for number in unchecked:
            run = study.folder.trial(number)
            scores, detections = run.scores(), run.detections()
            segment = study.settings(number)["eval.segment"]
            opinions = official.second_opinion(
                study.truth, official.operating_points(scores), detections, segment
            )
            write_json(run.path / OFFICIAL, [dataclasses.asdict(opinion) for opinion in opinions])
            advance(1)
