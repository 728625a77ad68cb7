"""All that needs a card, in one command of under 8 minutes. Without a card it runs on the CPU.

    python benchmarks/gpu.py

It needs torch, numpy, scipy, pandas, numba and safetensors, and no Ray. Each result is printed as
a line of JSON as soon as it is known, and a part that fails or overruns does not stop the others.
On a CPU, only the plain and the ordinary step are of full size.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
import training

from sedstudy.models.base import Sizes
from sedstudy.training import hardware
from sedstudy.training.step import MeanTeacher

DEVICE = hardware.best_device()
ON_CARD = DEVICE.type == "cuda"
SHAPE = training.FULL if ON_CARD else training.LAPTOP
STEPS = 5 if ON_CARD else 1
SHARED_SECONDS = 3
SECONDS_FOR = {"cuda_tests": 40, "steps": 110, "compiled": 170, "sharing": 90, "short_run": 65}
TOLERANCE = 0.01


def cuda_tests():
    tests = Path(__file__).parents[1] / "tests/cuda"
    line = [sys.executable, "-m", "unittest", "discover", "-s", tests]
    done = subprocess.run(line, cwd=tests.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {"outcome": done.stderr.splitlines()[-1]}


def steps():
    plain = training.time_plain(DEVICE, STEPS)
    hardware.keep_freed_pages()
    ours = training.time_ours(DEVICE, STEPS, training.FULL)
    return {"plain_seconds": plain, "seconds": ours, "speedup": plain / ours}


def compiled():
    """Whether the compiled step gives the same gradients, and how long each step takes."""
    hardware.keep_freed_pages()
    shape = SHAPE._replace(settings=SHAPE.settings | {"train.compile": True})
    start = time.perf_counter()
    step = training.our_step(DEVICE, shape)
    step(1)
    compiling = time.perf_counter() - start
    timed_steps = STEPS if ON_CARD else 40
    seconds = training.median_seconds(step, timed_steps, DEVICE)
    ordinary = training.time_ours(DEVICE, timed_steps, SHAPE)
    result = {"compiling_seconds": compiling, "seconds": seconds, "ordinary_seconds": ordinary}
    print(json.dumps(result), flush=True)
    error = gradient_error()
    return {"gradient_error": error, "agrees": error < TOLERANCE}


def gradient_error():
    """As a share of the gradient's length. Dropout is off, since the two draw it differently."""
    exact = {"model.dropout": 0.0, "train.precision": "fp32", "train.compile": True}
    small = training.LAPTOP._replace(settings=training.LAPTOP.settings | exact)
    model = MeanTeacher(small.settings, Sizes(training.CLASSES, small.mels), DEVICE)
    batch = training.batch_maker(DEVICE, small, padded=True)()
    gradients = []
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for losses in (model.losses, model.compiled_losses):
            own = torch.autograd.grad(losses(batch, 1.0).sum(), list(model.student.parameters()))
            gradients.append(torch.cat([one.flatten() for one in own]))
    return ((gradients[1] - gradients[0]).norm() / gradients[0].norm()).item()


def sharing():
    """Steps a second on the whole device, with one to four processes training at once."""
    line = [sys.executable, __file__, "one_of_several"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    trials = [subprocess.Popen(line, **pipes) for _ in range(4)]
    for trial in trials:
        trial.stdout.readline()
    rates = {}
    for count in range(1, 5):
        for trial in trials[:count]:
            trial.stdin.write("go\n")
        rates[count] = sum(float(trial.stdout.readline()) for trial in trials[:count])
    for trial in trials:
        trial.communicate()
    return {"steps_per_second": rates}


def one_of_several():
    torch.set_num_threads(1)
    hardware.keep_freed_pages()
    step = training.our_step(DEVICE, SHAPE)
    step(1).cpu()
    print("ready", flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        losses = []
        while time.perf_counter() - start < SHARED_SECONDS:
            losses.append(step(2))
        assert np.isfinite(losses[-1].cpu().numpy()).all()
        print(len(losses) / (time.perf_counter() - start), flush=True)


def short_run():
    import short_run

    return short_run.train_resume_and_score(training.LAPTOP.settings)


def main():
    start = time.perf_counter()
    print(json.dumps({"device": hardware.device_name(DEVICE), "torch": torch.__version__}))
    failed = []
    for part, seconds in SECONDS_FOR.items():
        print(f"{part}:", flush=True)
        line = ["timeout", str(seconds), sys.executable, __file__, part]
        if subprocess.run(line).returncode:
            failed.append(part)
    print(json.dumps({"failed": failed, "seconds": round(time.perf_counter() - start)}))
    sys.exit(bool(failed))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    elif result := globals()[sys.argv[1]]():
        print(json.dumps(result), flush=True)
        sys.exit(result.get("agrees") is False)
