"""Reading a study, during or after a launch. It needs neither the audio, torch nor Ray."""

from pathlib import Path
from typing import Any

from sedstudy.analysis.status import status_of
from sedstudy.analysis.study import Study
from sedstudy.store.study_folder import StudyFolder


def load_study(folder: str | Path) -> Study:
    return Study(StudyFolder.open(folder))


def status(folder: str | Path) -> dict[str, Any]:
    return status_of(load_study(folder))
