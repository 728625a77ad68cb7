"""Times the commands on a small input and on one ten times as large, each in a process of its own.

    python benchmarks/commands.py [--only TEXT]

It gives seconds and peak memory through the command line, and the seconds of the same call from
Python once the libraries are loaded. `data.py` times a first `check`, and `driver.py` a `launch`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scoring import make_system

from sedstudy import api
from sedstudy.data.demo import write_corpus
from sedstudy.metrics.events import SECOND, rows_of

HEADER = "filename\tonset\toffset\tevent_label"
SHORT = ["train.epochs=1", "train.steps_per_epoch=10"]


def write_events(path, truth, events):
    rows = [
        f"{truth.clips[clip]}.wav\t{onset / SECOND}\t{offset / SECOND}\t{truth.classes[label]}"
        for clip, onset, offset, label in rows_of(events)
    ]
    path.write_text("\n".join([HEADER, *rows]))


def write_system(folder, clips, classes, runs=1):
    """Writes the truth and a folder of scores for each run, and returns the truth's options."""
    truth, frames, values = make_system(clips, classes)
    write_events(folder / "truth.tsv", truth, truth.events)
    durations = [f"{name}.wav\t10" for name in truth.clips]
    (folder / "durations.tsv").write_text("\n".join(["filename\tduration", *durations]))
    edges = frames.edges_of(0) / SECOND
    header = "\t".join(["onset", "offset", *truth.classes])
    random = np.random.default_rng(0)
    for run in range(runs):
        (folder / f"run{run}").mkdir()
        own = values * random.uniform(0.8, 1, values.shape)
        for name, scores in zip(truth.clips, own.T.reshape(clips, -1, classes), strict=True):
            table = np.c_[edges[:-1], edges[1:], scores]
            np.savetxt(
                folder / f"run{run}/{name}.tsv", table, "%.6g", "\t", header=header, comments=""
            )
    return ["--truth", folder / "truth.tsv", "--durations", folder / "durations.tsv"]


def evaluate_scores(folder, clips, classes):
    line = ["evaluate", *write_system(folder, clips, classes), "--scores", folder / "run0"]
    return line, lambda: api.evaluate(line[2], line[4], line[6])


def evaluate_days(folder, days):
    rows = [f"{day}.wav\t0\t86400\thum" for day in range(days)]
    (folder / "days.tsv").write_text("\n".join([HEADER, *rows]))
    (folder / "durations.tsv").write_text(
        "\n".join(["filename\tduration", *(f"{day}.wav\t86400" for day in range(days))])
    )
    paths = (folder / "days.tsv", folder / "durations.tsv")
    line = ["evaluate", "--truth", paths[0], "--durations", paths[1], "--detections", paths[0]]
    return [*line, "--segment", "0.01"], lambda: api.evaluate(
        *paths, detections=paths[0], segment=0.01
    )


def compare(folder, clips):
    options = write_system(folder, clips, 10, runs=10)
    systems = {"old": f"{folder}/run[0-4]", "new": f"{folder}/run[5-9]"}
    line = ["compare", *options, *(f"{name}={runs}" for name, runs in systems.items())]
    return line, lambda: api.compare(options[1], options[3], systems)


def corpus_of(folder, size):
    roles = ("strong", "crowd", "weak", "unlabeled", "validation", "test")
    write_corpus(folder / "corpus", dict.fromkeys(roles, size))
    return folder / "corpus"


def train(folder, size):
    data = corpus_of(folder, size)
    line = ["train", "--space", "demo", "--data", data, "--out", folder / "run"]
    line += [word for one in SHORT for word in ("--set", one)]
    return line, lambda: api.train("demo", data, folder / "again", SHORT)


def check_again(folder, size):
    data = corpus_of(folder, size)
    api.check("demo", data)
    return ["check", "--space", "demo", "--data", data], lambda: api.check("demo", data)


def predict(folder, size):
    data = corpus_of(folder, size)
    api.train("demo", data, folder / "run", SHORT)
    model = api.export(folder / "run", None, folder / "model.safetensors")
    return ["predict", model, data, "--out", folder / "events.tsv"], lambda: api.predict(
        model, data
    )


CASES = {
    "evaluate --scores, 117 and 1,168 clips": (
        lambda folder, n: evaluate_scores(folder, n, 10),
        117,
    ),
    "evaluate --scores, an hour with 40 and 400 classes": (
        lambda folder, n: evaluate_scores(folder, 360, n),
        40,
    ),
    "evaluate --segment 0.01, 1 and 10 day-long events": (evaluate_days, 1),
    "compare, 10 runs of 117 and 1,168 clips": (compare, 117),
    "check again, 120 and 1,200 clips": (check_again, 20),
    "train for ten steps, 120 and 1,200 clips": (train, 20),
    "predict, 120 and 1,200 files": (predict, 20),
}


def through_the_command(line):
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # A child's peak memory starts at its parent's, so a small process stands between.
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True); "
    measure += "open(sys.argv[1], 'w').write(str(resource.getrusage(-1).ru_maxrss))"
    with tempfile.NamedTemporaryFile("r") as peak:
        command = [sys.executable, "-m", "sedstudy", *line]
        subprocess.run([sys.executable, "-c", measure, peak.name, *command], check=True, **quiet)
        return {
            "seconds": round(time.perf_counter() - start, 1),
            "GB": round(int(peak.read()) / 1e6, 2),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    for name, (prepare, small) in CASES.items():
        if arguments.only not in name:
            continue
        results = []
        for size in (small, 10 * small):
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["SEDSTUDY_CACHE"] = f"{scratch}/cache"
                line, call = prepare(Path(scratch), size)
                results.append(through_the_command(line))
                start = time.perf_counter()
                call()
                results[-1]["in Python"] = round(time.perf_counter() - start, 1)
        print(f"{name}: {json.dumps(results)}", flush=True)


if __name__ == "__main__":
    main()
