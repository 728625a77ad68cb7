"""`launch`: checks, caches features, searches, confirms, and writes the report."""

import os
from pathlib import Path

from sedstudy.analysis.study import Study
from sedstudy.api import identity
from sedstudy.api.arguments import Overrides
from sedstudy.api.checking import local_machine
from sedstudy.api.planning import Plan, check_budget, make_plan, read_study
from sedstudy.api.reading import status
from sedstudy.api.reporting import report
from sedstudy.errors import Interrupted, Unfinished
from sedstudy.execution import cluster
from sedstudy.execution.resources import plan_share
from sedstudy.files import cache_root, read_json
from sedstudy.progress import Progress
from sedstudy.search.coordinator import Coordinator
from sedstudy.store.study_folder import StudyFolder
from sedstudy.training.trial_data import TrialData


def launch(
    space: str | Path,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Overrides = (),
    address: str | None = None,
    progress: Progress | None = None,
) -> Study:
    """The same call again resumes the study, or extends it if its budget has grown."""
    progress = progress or Progress()
    file, parsed = read_study(space, overrides)
    if address is None:
        plan_share(file.study.resources, [local_machine()])
    folder = StudyFolder(
        Path(os.path.abspath(Path(out or Path("studies", file.path.stem)).expanduser()))
    )
    if folder.manifest() is None:
        identity.refuse_other_contents(folder.path)
    plan = make_plan(file, parsed, data, progress, read_json(folder.data_file("split")))
    check_budget(plan)
    for note in (*plan.dataset.findings, *plan.notes):
        progress.note(str(note))
    with folder.exclusive():
        identity.keep_stored_pruning(folder, plan.study)
        identity.refuse_changes(folder, plan)
        identity.keep_used_seeds(folder, plan, progress)
        trial_data = plan.trial_data(progress)
        identity.write_study(folder, plan, trial_data)
        coordinator, stop = Coordinator(folder, plan.space, plan.study, progress), None
        try:
            if coordinator.has_work():
                _run(coordinator, plan, trial_data, address, progress)
            else:
                progress.note("Nothing is left to train. Raise the budget to extend the study.")
            coordinator.end()
        except Unfinished as error:
            stop = error
    # Under the lock, the report would say that the study is still running.
    if stop:
        if not isinstance(stop, Interrupted):
            _report_if_possible(folder, progress)
        raise stop
    report(folder.path, progress)
    study = Study(folder)
    if not study.front_numbers:
        raise Unfinished(
            f"No trial is complete. The last failure was {study.failures[-1]['run']}:\n{study.failures[-1]['text']}"
        )
    if plan.study.confirm and (
        unsettled := [failure for failure in study.failures if failure["unsettled"]]
    ):
        raise Unfinished(
            f"The confirmation is incomplete. The last failure was {unsettled[-1]['run']}:\n{unsettled[-1]['text']}"
        )
    return study


def _report_if_possible(folder: StudyFolder, progress: Progress) -> None:
    """A disk that stopped the launch should not hide the reason behind a second error."""
    try:
        report(folder.path, progress)
    except OSError as error:
        progress.note(f"The report could not be written: {error.strerror}.")


def _run(
    coordinator: Coordinator, plan: Plan, data: TrialData, address: str | None, progress: Progress
) -> None:
    folder, machine = coordinator.folder, local_machine()
    home = "" if address else str(Path.home())
    with cluster.ray_session(address, machine, progress) as scratch:
        from sedstudy.execution import preflight, tuning
        from sedstudy.execution.worker import Work

        nodes = cluster.live_nodes() if address else [machine]
        can_grow = address is not None and cluster.autoscales()
        share = plan_share(plan.study.resources, nodes, can_grow)
        if address:
            shared = {
                "the study folder": folder.path,
                "the feature cache (SEDSTUDY_CACHE)": cache_root(),
            }
            preflight.check_nodes(
                [node for node in nodes if node.cpus],
                shared,
                plan.plugins,
                plan.plugin_folder,
                progress,
            )
        if can_grow and sum(map(share.fits_on, nodes)) < share.parallel:
            progress.note(
                "The cluster autoscales and is not large enough yet, so trials wait for the nodes that it adds."
            )
        plugins = identity.plugin_digests(plan)
        if any(earlier.get("plugins", plugins) != plugins for earlier in coordinator.launches):
            progress.note(
                "A plug-in's file has changed since an earlier launch of this study. The report says so."
            )
        progress.note(f"Running trials in {folder.path}: {share}.")
        progress.note(f"Prometheus metrics: {cluster.metrics_address()}")
        coordinator.begin(
            {
                "started": identity.now(),
                **vars(share),
                "versions": identity.versions(),
                "plugins": plugins,
            }
        )
        with progress.study(lambda: status(folder.path)):
            tuning.run_jobs(coordinator, Work(data, plan.plugin_folder, home), share, scratch)
