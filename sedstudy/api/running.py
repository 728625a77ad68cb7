"""The commands that check, train and test.

In each, `space` is a space file or a shipped space's name, `data` is the dataset if the space
names none, and `overrides` are what `--set` takes, as a mapping or as `KEY=VALUE` texts. Without a
space, `auto.yaml` is used. `within` is a time such as `10m`, which bounds the whole study.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sedstudy.config.space_file import Ablate, Overrides, SpaceFile, load_space_file, shipped_spaces
from sedstudy.errors import InputError, Interrupted, Unfinished
from sedstudy.progress import Progress
from sedstudy.store.run_folder import RunFolder
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study.checking import check_one_plugin, check_study

if TYPE_CHECKING:
    from sedstudy.analysis.study import Study
    from sedstudy.study.launching import Request


def check(
    space: str | Path | None = None,
    data: str | Path | None = None,
    overrides: Overrides = (),
    address: str | None = None,
    progress: Progress | None = None,
    estimate: bool = False,
    within: str | None = None,
) -> dict[str, Any]:
    """Checks a space and its data as a launch would, and returns a summary. Nothing is kept.

    With `estimate`, it times a few steps and gives the study's cost on this machine.
    With `address`, the resources are left for the launch to check against that cluster.
    """
    file = _space_file(space, overrides, within)
    return check_study(file, data, address is not None, estimate, progress or Progress())


def _space_file(space: str | Path | None, overrides: Overrides, within: str | None) -> SpaceFile:
    if within is not None and isinstance(overrides, Mapping):
        overrides = {**overrides, "budget.within": within}
    elif within is not None:
        overrides = [*overrides, f"budget.within={within}"]
    return load_space_file(space or shipped_spaces()["auto.yaml"], overrides)


def check_plugin(key: str, name: str, options: Mapping[str, Any] | None = None) -> None:
    """Runs the contract tests of one class.

    For example: `check_plugin("pooling.type", "my_lab:TopK", {"pooling.k": 3})`.
    """
    check_one_plugin(key, name, options or {})


def launch(
    space: str | Path | None = None,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Overrides = (),
    address: str | None = None,
    progress: Progress | None = None,
    harmless_edit: bool = False,
    reuse: str | Path | Sequence[str | Path] = (),
    within: str | None = None,
) -> "Study":
    """Runs a study in the folder `out`, writes its report, and returns it.

    The same call again resumes the study, or extends it if its budget has grown. `address` is the
    head of a running Ray cluster. `harmless_edit` states that edits of the plug-ins since the last
    launch change no result. `reuse` names studies whose runs are taken where they are the same.
    """
    from sedstudy.study.launching import Request

    file = _space_file(space, overrides, within)
    folder = StudyFolder.at(out or Path("studies", file.path.stem))
    others = [reuse] if isinstance(reuse, str | Path) else reuse
    return _run(folder, file, Request(data, address, harmless_edit, others), progress or Progress())


def ablate(
    folder: str | Path,
    trial: int | None = None,
    runs: int | None = None,
    data: str | Path | None = None,
    address: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Measures each of a trial's changes from the baseline, and returns their effects.

    The trial is by default the recommended one. `runs` bounds the new runs. `data` is for a dataset
    that moved.
    """
    from sedstudy.analysis.ablation import ablations_of, trial_to_ablate
    from sedstudy.api import reading
    from sedstudy.study.launching import Request
    from sedstudy.study.space_files import stored_space

    study = reading.load_study(folder)
    trial = trial_to_ablate(study, trial)
    if runs is not None and not 8 <= runs <= 10_000:
        raise InputError(f"--runs is {runs}. It should be from 8 to 10,000.")
    asked = Ablate(trial=trial) if runs is None else Ablate(trial=trial, runs=runs)
    file = stored_space(study.manifest, study.ledger, ())
    request = Request(data, address, only_ablate=asked)
    study = _run(study.folder, file, request, progress or Progress())
    ablated = next(one for one in ablations_of(study) if one.plan.trial == trial)
    if not ablated.effects:
        raise Unfinished(f"The ablation of trial {trial} has no result: {ablated.problem}")
    return ablated.to_json()


def _run(
    folder: StudyFolder,
    file: SpaceFile,
    request: "Request",
    progress: Progress,
) -> "Study":
    from sedstudy.api import reading
    from sedstudy.study import launching

    try:
        launching.run_study(folder, file, request, progress)
    except Interrupted:
        raise
    except Unfinished:
        try:
            reading.report(folder.path, progress)
        except OSError as error:
            # A disk that stopped the launch should not hide the reason behind a second error.
            progress.note(f"The report could not be written: {error.strerror}.")
        raise
    reading.report(folder.path, progress)
    study = reading.load_study(folder.path)
    launching.check_outcome(study)
    return study


def train(
    space: str | Path,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Overrides = (),
    progress: Progress | None = None,
    all_data: bool = False,
) -> dict[str, Any]:
    """Trains the space's baseline in this process, and returns its result.

    The same call again resumes the run. With `all_data`, `space` is a trial's file from a report,
    and it trains on the validation clips too.
    """
    from sedstudy.study.single_run import train_alone

    file = load_space_file(space, overrides)
    path = StudyFolder.at(out or Path("studies", f"{file.path.stem}-train")).path
    result, coverage = train_alone(RunFolder(path), file, data, all_data, progress or Progress())
    return {
        "folder": str(path),
        "coverage": {"validation": vars(coverage)},
        **dataclasses.asdict(result),
    }


def test(
    folder: str | Path, data: str | Path | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """Freezes a finished study's shortlist, scores it on the test split, and returns the scores.

    A shortlist that was scored before gets its stored result. `data` is for a dataset that moved.
    """
    from sedstudy.analysis.held_out import describe_use
    from sedstudy.api import reading
    from sedstudy.study.final_scoring import score_test_split

    number = score_test_split(StudyFolder.open(folder), data, progress or Progress())
    reading.report(folder, progress)
    study = reading.load_study(folder)
    return describe_use(study, study.test_uses[number - 1])
