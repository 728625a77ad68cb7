"""The driver's own CPU time per trial around trial 100 and around trial 1,000, through Ray, with
trivial trials.

python benchmarks/driver.py [--sampler bayes] [--trials 1000]
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

from sedstudy import api
from sedstudy.api import reading
from sedstudy.data.demo import write_corpus
from sedstudy.progress import Progress

WINDOW = 80
TRIVIAL = {
    "model.filters": [2],
    "model.rnn_layers": 0,
    "train.epochs": 1,
    "train.steps_per_epoch": 1,
    "loss.consistency.weight": 0,
}


class Clock(Progress):
    def __init__(self):
        self.finished = []

    def note(self, text):
        if text.startswith("Trial"):
            self.finished.append(
                (time.process_time(), time.perf_counter(), psutil.Process().memory_info().rss)
            )

    def per_trial(self, end):
        first, last = self.finished[end - WINDOW - 1], self.finished[end - 1]
        return {
            "cpu_seconds": (last[0] - first[0]) / WINDOW,
            "wall_seconds": (last[1] - first[1]) / WINDOW,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sampler", default="bayes")
    parser.add_argument("--trials", type=int, default=1000)
    arguments, clock = parser.parse_args(), Clock()
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(reading, "report"):
        os.environ["SEDSTUDY_CACHE"] = scratch
        write_corpus(Path(scratch, "corpus"), {"strong": 4, "weak": 4, "validation": 8})
        overrides = TRIVIAL | {
            "budget.trials": arguments.trials,
            "sampler.type": arguments.sampler,
            "confirm": None,
        }
        api.launch(
            "demo.yaml", Path(scratch, "corpus"), Path(scratch, "study"), overrides, progress=clock
        )
    early, late = clock.per_trial(100), clock.per_trial(arguments.trials)
    peak = max(memory for *_, memory in clock.finished) / 1e9
    print(
        json.dumps(
            {
                "at_100": early,
                f"at_{arguments.trials}": late,
                "ratio": late["cpu_seconds"] / early["cpu_seconds"],
                "peak_gb": peak,
            }
        )
    )
