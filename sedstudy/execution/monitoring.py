"""Mirrors results to Prometheus gauges and TensorBoard. Neither is a record: both can be deleted."""

import struct
import time
from collections import Counter
from pathlib import Path

from ray.util.metrics import Gauge
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import masked_crc32c

from sedstudy.search.coordinator import Coordinator
from sedstudy.search.jobs import Job, Run
from sedstudy.store.run_folder import Record

STATES = ("running", "complete", "pruned", "failed")
SECONDS_BETWEEN_PUBLISHING = 2
RECENT_RUNS = 20
"""Ended runs keep their gauges for a while, so that a scrape sees their final scores."""


class Monitor:
    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator, self.study = coordinator, coordinator.folder.path.name
        self.trials = Gauge("sedstudy_trials", "Search trials in each state.", ("study", "state"))
        self.epoch = Gauge("sedstudy_epoch", "Epochs that a run has trained.", ("study", "run"))
        self.score = Gauge(
            "sedstudy_score", "A run's latest validation score.", ("study", "run", "metric")
        )
        self._latest: dict[Run, tuple[int, dict[str, float]]] = {}
        self._next_publishing = 0.0
        self.event_file = f"events.out.tfevents.{int(time.time())}"

    def publish(self) -> None:
        """Ray drops a gauge that was not set since its last export, so this sets them all, again and again."""
        if time.monotonic() < self._next_publishing:
            return
        self._next_publishing = time.monotonic() + SECONDS_BETWEEN_PUBLISHING
        states = Counter(trial.state for trial in self.coordinator.search.trials)
        for state in STATES:
            self.trials.set(states[state], {"study": self.study, "state": state})
        recent = list(self._latest)[-RECENT_RUNS:]
        self._latest = {
            run: latest
            for run, latest in self._latest.items()
            if run in self.coordinator.running or run in recent
        }
        for run, (epoch, metrics) in self._latest.items():
            tags = {"study": self.study, "run": str(run)}
            self.epoch.set(epoch, tags)
            for name in self.coordinator.study.objectives if metrics else ():
                self.score.set(metrics[name], tags | {"metric": name})

    def on_epoch(self, job: Job, record: Record) -> None:
        metrics, (_, earlier) = record.get("metrics", {}), self._latest.pop(job.run, (0, {}))
        self._latest[job.run] = (record["epoch"], metrics or earlier)
        scalars = {f"loss/{name}": value for name, value in record["losses"].items()}
        scalars |= {f"validation/{name}": value for name, value in metrics.items()}
        folder = self.coordinator.folder.path / "tensorboard" / job.writer.folder.path.name
        _append_event(folder / self.event_file, record["epoch"], scalars)


def _append_event(path: Path, step: int, scalars: dict[str, float]) -> None:
    """One TFRecord. A SummaryWriter would keep a thread and a file open for each running trial."""
    summary = Summary(
        value=[Summary.Value(tag=name, simple_value=value) for name, value in scalars.items()]
    )
    event = Event(wall_time=time.time(), step=step, summary=summary).SerializeToString()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(
            b"".join(
                part + struct.pack("<I", masked_crc32c(part))
                for part in (struct.pack("<Q", len(event)), event)
            )
        )
