"""Kills a launch at seeded moments, moves its folder, launches it again, and checks that nothing
was lost.

python benchmarks/soak.py [--kills 20] [--seed 0] [--only pruned|unpruned]
"""

import argparse
import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from sedstudy import api

KINDS = (
    "worker",
    "driver",
    "worker",
    "everything",
    "worker",
    "SIGINT",
    "worker",
    "driver",
    "everything",
    "SIGTERM",
)
EPOCHS, CONFIRMATION_RUNS = 8, 6


def start(folder, trials, pruning, log):
    overrides = [
        f"budget.trials={trials}",
        "sampler.type=random",
        f"train.epochs={EPOCHS}",
        "confirm={top: 2, seeds: 2}",
        "ablate=null",
        "resources={cpus: 1, parallel: 2}",
    ]
    overrides += [
        "train.steps_per_epoch=8",
        "optimizer.lr={min: 0.01, max: 0.05}",
        *([] if pruning else ["pruning=null"]),
    ]
    line = [sys.executable, "-m", "sedstudy", "launch", "--space", "demo.yaml", "--out", folder]
    with open(log, "w") as output:
        return psutil.Popen(
            line + [part for one in overrides for part in ("--set", one)],
            stdout=output,
            stderr=subprocess.STDOUT,
        )


def family(launch):
    try:
        return [launch, *launch.children(recursive=True)]
    except psutil.Error:
        return []


def runs_done(folder):
    """Counts a run in progress by its share of epochs."""
    done = 0
    for history in folder.glob("*/*/history.json"):
        done += (
            len(json.loads(history.read_text())) / EPOCHS
            if any(history.parent.glob(".writer-*"))
            else 1
        )
    return done


def kill(launch, kind, generator):
    """Returns whether there was anything to kill."""
    processes = family(launch)
    if kind == "worker":
        workers = []
        for process in processes:
            with contextlib.suppress(psutil.Error):
                workers += [process] * " ".join(process.cmdline()).startswith("ray::trial")
        targets = generator.sample(workers, min(len(workers), 1))
    else:
        targets = processes if kind == "everything" else processes[:1]
    for process in targets:
        with contextlib.suppress(psutil.Error):
            process.send_signal(getattr(signal, kind, signal.SIGKILL))
    if kind != "worker":
        launch.wait()
        # Whatever outlives the launch is ours, and would slow the next one.
        for process in psutil.wait_procs(processes[1:], timeout=1)[1]:
            with contextlib.suppress(psutil.Error):
                process.kill()
    return bool(targets)


def soak(scratch, kinds, pruning, trials=14, seed=0):
    generator, faults, kills = random.Random(seed), [], []
    folder, log, total = scratch / "study-0", scratch / "log", trials + CONFIRMATION_RUNS
    moments = [
        (index + generator.random()) / len(kinds) * (total - 2) for index in range(len(kinds))
    ]
    launch = start(folder, trials, pruning, log)
    for kind, moment in zip(kinds, moments, strict=True):
        before = runs_done(folder)
        while launch.poll() is None and runs_done(folder) <= max(moment, before):
            time.sleep(0.05)
        time.sleep(generator.uniform(0, 0.1))
        phase = "confirmation" if (folder / "confirm/plan.json").exists() else "search"
        while launch.poll() is None and not kill(launch, kind, generator):
            time.sleep(0.05)
        if launch.returncode == 0:
            faults.append(f"the study ended before kill {len(kills) + 1}")
            break
        kills.append(f"{kind} during {phase}")
        if kind.startswith("SIG") and (
            launch.returncode != 130
            or "To go on: sedstudy launch" not in log.read_text()
            or "Traceback" in log.read_text()
        ):
            faults.append(f"{kind} did not stop the launch cleanly: {log.read_text()[-2000:]}")
        if kind != "worker":
            folder = folder.rename(scratch / f"study-{len(kills)}")
            launch = start(folder, trials, pruning, log)
    if launch.wait() != 0:
        faults.append(f"the last launch failed: {log.read_text()[-2000:]}")

    study = api.load_study(folder)
    if (
        len({str(trial.chosen) for trial in study.records}) != trials
        or len(study.records) != trials
    ):
        faults.append("a trial was lost or doubled")
    if {trial.state for trial in study.records} != (
        {"complete", "pruned"} if pruning else {"complete"}
    ) or not study.is_confirmed:
        faults.append("a run failed or was left running, or none was pruned")
    if not pruning:
        start(scratch / "undisturbed", trials, pruning, log).wait()
        undisturbed = api.load_study(scratch / "undisturbed")
        if not study.curves.equals(undisturbed.curves):
            faults.append("a loss or score differs from the undisturbed run's")
        for weights in undisturbed.folder.path.glob("*/*/weights.safetensors"):
            if (
                weights.read_bytes()
                != (folder / weights.relative_to(undisturbed.folder.path)).read_bytes()
            ):
                faults.append(
                    f"the weights of {weights.parent.name} differ from the undisturbed run's"
                )
    return {
        "pruning": pruning,
        "kills": kills,
        "states": study.trials.state.value_counts().to_dict(),
        "faults": faults,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["pruned", "unpruned"])
    arguments, failed = parser.parse_args(), False
    for mode in [arguments.only] if arguments.only else ["unpruned", "pruned"]:
        chosen = [KINDS[index % len(KINDS)] for index in range(arguments.kills)]
        random.Random(arguments.seed).shuffle(chosen)
        with tempfile.TemporaryDirectory() as scratch:
            result = soak(Path(scratch), chosen, mode == "pruned", seed=arguments.seed)
        print(json.dumps(result), flush=True)
        failed |= bool(result["faults"])
    sys.exit(failed)
