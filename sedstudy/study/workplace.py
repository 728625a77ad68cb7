"""Where a launch's work runs: a cluster that it joins, or a Ray of its own on this machine."""

import dataclasses
import functools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from sedstudy.analysis.status import status_of
from sedstudy.analysis.study import Study
from sedstudy.cache import cache_root
from sedstudy.execution import cluster
from sedstudy.execution.cards import Report, inspect_hardware, refuse_faults
from sedstudy.execution.resources import Node, Share, plan_share
from sedstudy.features.cache import Recipe, Shards
from sedstudy.progress import Progress
from sedstudy.search.coordinator import Coordinator
from sedstudy.study.checking import local_machine
from sedstudy.study.planning import Plan
from sedstudy.training.trial_data import TrialData


@dataclasses.dataclass(frozen=True)
class _Session:
    """A running Ray whose nodes have passed the checks."""

    scratch: Path
    nodes: list[Node]
    share: Share
    can_grow: bool
    reports: list[Report]


class Workplace(ExitStack):
    """Starts or joins Ray when there is first work for it, and leaves it at the block's end."""

    def __init__(self, folder: Path, plan: Plan, address: str | None, progress: Progress) -> None:
        super().__init__()
        self.folder = folder
        self.plan = plan
        self.address = address
        self.progress = progress
        self.machine = local_machine()
        self._home = "" if address else str(Path.home())

    def build_features(self, shards: Shards, recipe: Recipe) -> None:
        """Has Ray build shards, unless this process can do it as well."""
        if not (self.address or (recipe.wants_card and self.machine.gpus)):
            return
        session = self._session
        # Ray reads its environment on import, and the session has only now set that.
        from sedstudy.execution.feature_tasks import build_on_nodes

        share = session.share
        if recipe.wants_card:
            build_on_nodes(shards, recipe, share.parallel, share.cpus, share.gpus, self.progress)
        else:
            cores = max(int(sum(node.cpus for node in session.nodes)), share.parallel)
            build_on_nodes(shards, recipe, cores, 1, 0, self.progress)

    def run_jobs(self, coordinator: Coordinator, data: TrialData) -> None:
        """Runs the coordinator's jobs until it has none left."""
        session = self._session
        from sedstudy.execution import tuning
        from sedstudy.execution.worker import Work

        precision = _precision(coordinator, session.reports)
        data = dataclasses.replace(data, precision=precision)
        self.progress.note(f"Running trials in {self.folder}: {session.share}.")
        self.progress.note(f"Prometheus metrics: {cluster.metrics_address()}")
        coordinator.launch = dataclasses.replace(
            coordinator.launch, precision=precision, **vars(session.share)
        )
        coordinator.begin()
        work = Work(data, self.plan.plugin_folder, self._home)
        with self.progress.study(lambda: status_of(Study(coordinator.folder))):
            tuning.run_jobs(coordinator, work, session.share, session.can_grow, session.scratch)

    @functools.cached_property
    def _session(self) -> _Session:
        scratch = self.enter_context(cluster.ray_session(self.address, self.machine, self.progress))
        if self.address:
            return self._checked_cluster(scratch)
        share = plan_share(self.plan.spec.resources, [self.machine])
        reports = [inspect_hardware(int(self.machine.gpus) if share.gpus else 0)]
        refuse_faults([self.machine], reports)
        return _Session(scratch, [self.machine], share, False, reports)

    def _checked_cluster(self, scratch: Path) -> _Session:
        from sedstudy.execution import preflight

        plan = self.plan
        nodes = cluster.live_nodes()
        can_grow = cluster.autoscales()
        share = plan_share(plan.spec.resources, nodes, can_grow)
        shared = {
            "the study folder": self.folder,
            "the feature cache (SEDSTUDY_CACHE)": cache_root(),
        }
        working = [node for node in nodes if node.cpus]
        preflight.check_nodes(working, shared, plan.plugins, plan.plugin_folder, self.progress)
        if can_grow and sum(map(share.fits_on, nodes)) < share.parallel:
            self.progress.note(
                "The cluster autoscales and is not large enough yet, so trials wait for the "
                "nodes that it adds."
            )
        used = [node for node in nodes if share.fits_on(node)]
        reports = preflight.inspect_nodes(used, share.gpus > 0)
        refuse_faults(used, reports)
        return _Session(scratch, nodes, share, can_grow, reports)


def _precision(coordinator: Coordinator, reports: Sequence[Report]) -> str:
    """What `train.precision: auto` stands for. It is one for a whole study, on any hardware."""
    ledger = coordinator.ledger
    for launch in ledger.launches:
        if launch.precision:
            return launch.precision
    for trial in ledger.complete_trials:
        if trial.settings.get("train.precision") == "auto":
            return coordinator.folder.run(trial.name).result().precision
    return "bf16" if reports and all(report.has_bf16 for report in reports) else "fp32"
