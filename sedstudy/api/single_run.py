"""`train`: the space's baseline as one run in this process, without Ray or Optuna."""

import os
from pathlib import Path
from typing import Any

from sedstudy.api import identity
from sedstudy.api.arguments import Overrides
from sedstudy.api.planning import make_plan, read_study
from sedstudy.errors import InputError, Unfinished, some_of
from sedstudy.files import digest_of, read_json, write_json
from sedstudy.progress import Progress
from sedstudy.search.pruning import rung_epochs
from sedstudy.store.run_folder import SINGLE_RUN, RunFolder
from sedstudy.store.study_folder import FORMAT_VERSION, StudyFolder
from sedstudy.training.hardware import keep_freed_pages
from sedstudy.training.trial import Diverged, describe_epoch, run_trial


def train(
    space: str | Path,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Overrides = (),
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Returns the run's result. The same call again resumes it."""
    progress = progress or Progress()
    file, parsed = read_study(space, overrides)
    folder = RunFolder(
        Path(os.path.abspath(Path(out or Path("studies", f"{file.path.stem}-train")).expanduser()))
    )
    stored = read_json(folder.path / SINGLE_RUN) if folder.path.is_dir() else None
    if stored is None:
        identity.refuse_other_contents(folder.path)
    plan = make_plan(file, parsed, data, progress)
    for note in (*plan.dataset.findings, *plan.notes):
        progress.note(str(note))
    settings = plan.space.baseline.settings
    described = {
        "format_version": FORMAT_VERSION,
        "classes": plan.dataset.classes,
        "objectives": plan.study.objectives,
        "data_fingerprint": digest_of(identity.clip_fingerprints(plan.dataset)),
    }
    with StudyFolder(folder.path).exclusive():
        if changed := folder.differences(settings) + [
            name for name in described if (stored or described)[name] != described[name]
        ]:
            raise InputError(
                f"{folder.path} holds a run that differs in {some_of(changed)}. Choose another --out."
            )
        trial_data = plan.trial_data(progress, baseline_only=True)
        write_json(folder.path / SINGLE_RUN, described)
        keep_freed_pages()
        rungs = rung_epochs(
            plan.study.pruning.rungs if plan.study.pruning else [], settings["train.epochs"]
        )
        try:
            for record in run_trial(
                settings, trial_data, folder.claim(settings), list(rungs.values())
            ):
                progress.note(describe_epoch(record, settings, trial_data.objectives).capitalize())
        except Diverged as error:
            raise Unfinished(str(error)) from None
        folder.close()
    return {"folder": str(folder.path), **(folder.result() or {})}
