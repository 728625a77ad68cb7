"""The commands that read a study, during or after a launch. They need no torch or Ray."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sedstudy.analysis import comparing
from sedstudy.analysis.status import status_of
from sedstudy.analysis.study import Study
from sedstudy.progress import Progress
from sedstudy.stats.systems import Compared
from sedstudy.store.study_folder import StudyFolder


def load_study(folder: str | Path) -> Study:
    """Opens a study as it stands now, as data frames."""
    return Study(StudyFolder.open(folder))


def status(folder: str | Path) -> dict[str, Any]:
    """Returns a study's progress and results so far, as `status --json` prints them."""
    return status_of(load_study(folder))


def report(
    folder: str | Path,
    progress: Progress | None = None,
    listen: bool = False,
    data: str | Path | None = None,
) -> Path:
    """Rewrites a study's report from what is on disk, and returns the page's path.

    With `listen` it also writes a page with excerpts of the audio, and returns that one. `data` is
    for a dataset that moved.
    """
    from sedstudy.report.second_opinion import check_front
    from sedstudy.report.writing import write_report

    progress = progress or Progress()
    study = load_study(folder)
    check_front(study, progress)
    page = write_report(study)
    if not listen:
        return page
    from sedstudy.report.listening import write_listening_page
    from sedstudy.study.identity import reload_dataset

    return write_listening_page(study, reload_dataset(study.folder, study.manifest, data, progress))


def compare_trials(
    folder: str | Path, trials: Sequence[int], metrics: Sequence[str] | None = None
) -> Compared:
    """Compares each of a study's `trials` with the first of them."""
    return comparing.compare_trials(load_study(folder), trials, metrics)
