"""Mirrors results to Prometheus gauges and TensorBoard. Neither is a record."""

import time
from collections import Counter
from typing import get_args

from ray.util.metrics import Gauge
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from sedstudy.search.coordinator import Coordinator
from sedstudy.store.outputs import Epoch
from sedstudy.store.runs import RunName, State

SECONDS_BETWEEN_PUBLISHING = 2
RECENT_RUNS = 20
"""Ended runs keep their gauges for a while, so that a scrape sees their final scores."""


class Monitor:
    """Shows a launch's progress to outside tools."""

    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator = coordinator
        self.study = coordinator.folder.path.name
        self.trials = Gauge("sedstudy_trials", "Search trials in each state.", ("study", "state"))
        self.epoch = Gauge("sedstudy_epoch", "Epochs that a run has trained.", ("study", "run"))
        self.score = Gauge(
            "sedstudy_score", "A run's latest validation score.", ("study", "run", "metric")
        )
        self._latest: dict[RunName, tuple[int, dict[str, float]]] = {}
        self._writers: dict[RunName, EventsWriter] = {}
        self._next_publishing = 0.0

    def publish(self) -> None:
        """Sets every gauge, since Ray drops one that was not set since its last export."""
        if time.monotonic() < self._next_publishing:
            return
        self._next_publishing = time.monotonic() + SECONDS_BETWEEN_PUBLISHING
        states = Counter(trial.state for trial in self.coordinator.ledger.trials)
        for state in get_args(State):
            self.trials.set(states[state], {"study": self.study, "state": state})
        for run in list(self._latest)[:-RECENT_RUNS]:
            if run not in self.coordinator.running:
                del self._latest[run]
        for run, (epoch, metrics) in self._latest.items():
            tags = {"study": self.study, "run": str(run)}
            self.epoch.set(epoch, tags)
            for name in metrics.keys() & self.coordinator.objectives.keys():
                self.score.set(metrics[name], tags | {"metric": name})
        for writer in self._writers.values():
            writer.flush()

    def on_epoch(self, run: RunName, epoch: Epoch) -> None:
        """Takes in a finished epoch."""
        metrics = epoch.metrics or {}
        _, earlier_metrics = self._latest.pop(run, (0, {}))
        self._latest[run] = (epoch.epoch, metrics or earlier_metrics)

        scalars = {f"loss/{name}": value for name, value in epoch.losses.items()}
        scalars |= {f"validation/{name}": value for name, value in metrics.items()}
        values = [Summary.Value(tag=name, simple_value=value) for name, value in scalars.items()]
        if run not in self._writers:
            folder = self.coordinator.folder.tensorboard(run)
            folder.mkdir(parents=True, exist_ok=True)
            # A SummaryWriter would start a thread and a queue for each run.
            self._writers[run] = EventsWriter(str(folder / "events"))
        event = Event(wall_time=time.time(), step=epoch.epoch, summary=Summary(value=values))
        self._writers[run].write_event(event)

    def on_end(self, run: RunName) -> None:
        """Closes the file of a run that has lost its worker, for whatever reason."""
        if run in self._writers:
            self._writers.pop(run).close()
