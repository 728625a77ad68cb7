"""The commands that read a study, during or after a launch. They need no audio, torch or Ray."""

from pathlib import Path
from typing import Any

from sedstudy.analysis.status import status_of
from sedstudy.analysis.study import Study
from sedstudy.progress import Progress
from sedstudy.store.study_folder import StudyFolder


def load_study(folder: str | Path) -> Study:
    """Opens a study as it stands now, as data frames."""
    return Study(StudyFolder.open(folder))


def status(folder: str | Path) -> dict[str, Any]:
    """Returns a study's progress and results so far, as `status --json` prints them."""
    return status_of(load_study(folder))


def report(folder: str | Path, progress: Progress | None = None) -> Path:
    """Rewrites a study's report from what is on disk, and returns the page's path."""
    from sedstudy.report.second_opinion import check_front
    from sedstudy.report.writing import write_report

    study = load_study(folder)
    check_front(study, progress or Progress())
    return write_report(study)
