"""Launches `dcase_full.yaml`, a step per trial, on a full-size DESED root with placeholder audio.

    python benchmarks/desed.py TABLES FOLDER [--set KEY=VALUE]...

TABLES has DESED's `train/weak.tsv`, `train/unlabel_in_domain.tsv` and `validation/validation.tsv`.
The synthetic parts' tables come only with their audio, so they are made up, at the real sizes. The
audio is noise. FOLDER takes 15 GB with the cache, and is kept. Linux only, for the memory figures.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import soundfile
from data import FEATURES, RATE, run

from sedstudy import api
from sedstudy.data.desed import DESED_CLASSES

SYNTHETIC = {
    "train/synthetic21_train/soundscapes": 10_000,
    "validation/synthetic21_validation/soundscapes": 2500,
}
REAL = ("train/weak", "train/unlabel_in_domain", "validation/validation")
ONE_STEP = ["train.epochs=1", "train.steps_per_epoch=1"]


def write_root(tables, root):
    random = np.random.default_rng(0)
    for part in (*REAL, *SYNTHETIC):
        table = root / "metadata" / f"{part}.tsv"
        table.parent.mkdir(parents=True, exist_ok=True)
        if part in REAL:
            shutil.copy(tables / f"{part}.tsv", table)
        else:
            made_up_events(SYNTHETIC[part], random).to_csv(table, sep="\t", index=False)
        (root / "audio" / part).mkdir(parents=True)
        for name in pd.read_table(table).filename.unique():
            noise = random.integers(-3000, 3000, 10 * RATE, dtype=np.int16)
            soundfile.write(root / "audio" / part / name, noise, RATE)


def made_up_events(clips, random):
    onsets = random.uniform(0, 7, 3 * clips).round(3)
    return pd.DataFrame(
        {
            "filename": [f"{row // 3}.wav" for row in range(len(onsets))],
            "onset": onsets,
            "offset": (onsets + random.uniform(0.25, 3, len(onsets))).round(3),
            "event_label": random.choice(DESED_CLASSES, len(onsets)),
        }
    )


def launch(root, study, overrides):
    """Returns the seconds, and the most memory that a worker had to itself."""
    line = [sys.executable, "-m", "sedstudy", "launch", "--space", "dcase_full.yaml"]
    line += ["--data", root, "--out", study, *(f"--set={one}" for one in overrides)]
    start = time.perf_counter()
    process = psutil.Popen(line, stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        time.sleep(1)
        peak = max([peak, *private_memory_of_workers(process)])
    assert process.returncode == 0
    return round(time.perf_counter() - start), round(peak / 1e9, 2)


def private_memory_of_workers(process):
    try:
        children = process.children(recursive=True)
        sizes = [own.memory_info() for own in children if own.name().startswith("ray::")]
    except psutil.Error:
        return []
    return [size.rss - size.shared for size in sizes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    root = arguments.folder / "desed"
    cache = arguments.folder / "cache"
    os.environ["SEDSTUDY_CACHE"] = str(cache)
    if not root.exists():
        write_root(arguments.tables, root)
    check = ["-m", "sedstudy", "check", "--space", "dcase_full.yaml", "--data", root]
    for name, line in {"check": check, "features": ["-c", FEATURES, root]}.items():
        print(json.dumps({f"{name}: seconds and GB": run(line, cache)}), flush=True)

    folder = arguments.folder / f"study-{time.time():.0f}"
    seconds, worker_gb = launch(root, folder, [*ONE_STEP, *arguments.set])
    study = api.load_study(folder)
    runs = list(study.ledger)
    parts = [study.folder.run(run.name).history()[0].seconds for run in runs]
    result = {
        "launch_seconds": seconds,
        "before_the_first_trial": study.ledger.launches[0].preparing_seconds,
        "complete_runs": f"{sum(run.state == 'complete' for run in runs)} of {len(runs)}",
        "first_run_seconds": parts[0],
        "last_run_seconds": parts[-1],
        "worker_gb": worker_gb,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
