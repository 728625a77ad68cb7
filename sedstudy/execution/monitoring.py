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
from sedstudy.search.jobs import Job
from sedstudy.store.run_folder import Record

STATES = ("running", "complete", "pruned", "failed")


class Monitor:
    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator, self.study = coordinator, coordinator.folder.path.name
        self.trials = Gauge("sedstudy_trials", "Search trials in each state.", ("study", "state"))
        self.epoch = Gauge("sedstudy_epoch", "Epochs that a run has trained.", ("study", "run"))
        self.score = Gauge("sedstudy_score", "A run's latest validation score.", ("study", "run", "metric"))
        self.event_file = f"events.out.tfevents.{int(time.time())}"

    def count_states(self) -> None:
        states = Counter(trial.state for trial in self.coordinator.search.trials)
        for state in STATES:
            self.trials.set(states[state], {"study": self.study, "state": state})

    def on_epoch(self, job: Job, record: Record) -> None:
        tags, metrics = {"study": self.study, "run": str(job.run)}, record.get("metrics", {})
        self.epoch.set(record["epoch"], tags)
        for name in self.coordinator.study.objectives if metrics else ():
            self.score.set(metrics[name], tags | {"metric": name})
        scalars = {f"loss/{name}": value for name, value in record["losses"].items()}
        scalars |= {f"validation/{name}": value for name, value in metrics.items()}
        folder = self.coordinator.folder.path / "tensorboard" / job.writer.folder.path.name
        _append_event(folder / self.event_file, record["epoch"], scalars)


def _append_event(path: Path, step: int, scalars: dict[str, float]) -> None:
    """One TFRecord. A SummaryWriter would keep a thread and a file open for each running trial."""
    summary = Summary(value=[Summary.Value(tag=name, simple_value=value) for name, value in scalars.items()])
    event = Event(wall_time=time.time(), step=step, summary=summary).SerializeToString()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(
            b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (struct.pack("<Q", len(event)), event))
        )
