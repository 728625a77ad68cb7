"""Times `check` and the feature cache on 2,000 and on 20,000 clips, each in a process of its own.

    python benchmarks/data.py [--json] [--seconds 10] [--skip-features]

The clips are 16 kHz WAV files of independent noise, which take 0.32 MB each. Linux only, for its
memory figures.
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
import soundfile

SIZES, RATE = (2000, 20_000), 16_000
FEATURES = """
import sys
from sedstudy.config.space_file import load_space_file
from sedstudy.progress import Progress
from sedstudy.study.planning import join_data, space_of
file = load_space_file("dcase_full.yaml")
join_data(file, space_of(file), sys.argv[1], Progress()).trial_data(Progress())
"""


def write_corpus(folder, seconds):
    random = np.random.default_rng(0)
    (folder / "audio").mkdir()
    for index in range(max(SIZES)):
        noise = random.integers(-3000, 3000, seconds * RATE, dtype=np.int16)
        soundfile.write(folder / f"audio/{index}.wav", noise, RATE)
    for size in SIZES:
        for name, clips in (("train", range(size // 10, size)), ("validation", range(size // 10))):
            rows = (
                f"{clip}.wav\t{event / 4}\t{event / 4 + 0.2}\tclass {(clip + event) % 10}\n"
                for clip in clips
                for event in range(3)
            )
            (folder / f"{name}{size}.tsv").write_text(
                "filename\tonset\toffset\tevent_label\n" + "".join(rows)
            )
        (folder / f"{size}.yaml").write_text(
            f"train: {{strong: {{audio: audio, labels: train{size}.tsv, heard: listed}}}}\n"
            f"validation: "
            f"{{audio: audio, labels: validation{size}.tsv, heard: listed}}"
        )


def run(arguments, cache):
    """Seconds, and the peak of all resident memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"SEDSTUDY_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return round(time.perf_counter() - start, 2), round(usage.ru_maxrss * 1024 / 1e9, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--skip-features", action="store_true")
    arguments, result = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_corpus(folder, arguments.seconds)
        for size in SIZES:
            check = [
                "-m",
                "sedstudy",
                "check",
                "--space",
                "dcase_full.yaml",
                "--data",
                folder / f"{size}.yaml",
            ]
            lines = {"first_check": check, "second_check": check}
            lines |= (
                {}
                if arguments.skip_features
                else {"features": ["-c", FEATURES, folder / f"{size}.yaml"]}
            )
            for name, line in lines.items():
                result[f"{name}_{size}_seconds"], result[f"{name}_{size}_peak_gb"] = run(
                    line, folder / f"cache{size}"
                )
    small, large = SIZES
    for name in [name for name in lines if name != "second_check"]:
        result[f"{name}_growth"] = round(
            result[f"{name}_{large}_seconds"] / result[f"{name}_{small}_seconds"], 2
        )
    result["second_check_speedup"] = round(
        result[f"first_check_{large}_seconds"] / result[f"second_check_{large}_seconds"], 2
    )
    print(
        json.dumps(result)
        if arguments.json
        else "\n".join(f"{name}: {value}" for name, value in result.items())
    )
