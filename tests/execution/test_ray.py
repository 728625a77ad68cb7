"""Real studies through Ray, each in a process of its own."""

import os
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request

import optuna
import pandas as pd
import psutil
import pytest
import soak
from examples import save_examples, shell_lines
from studies import write_space
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sedstudy import api
from sedstudy.search.optuna_trials import state_of

SEDSTUDY = [sys.executable, "-m", "sedstudy"]
TROUBLE = """
from dataclasses import dataclass
from sedstudy.models.augmentations import Unchanged

class Trouble(Unchanged):
    @dataclass
    class Options:
        kind: str = "none"

    def forward(self, batch, random):
        in_a_real_batch = len(batch.decibels) > 3
        if in_a_real_batch and self.options.kind == "crash":
            raise RuntimeError("a fault in the plug-in")
        if in_a_real_batch and self.options.kind == "diverge":
            batch.decibels.fill_(float("nan"))
        return batch
"""


def fetch(address, token=None):
    request = urllib.request.Request(
        address, headers={"Authorization": f"Bearer {token}"} if token else {}
    )
    try:
        return (
            urllib.request.build_opener(urllib.request.ProxyHandler({}))
            .open(request, timeout=20)
            .read()
            .decode()
        )
    except urllib.error.HTTPError as error:
        return f"status {error.code}"


@pytest.fixture(scope="module")
def watched_launch(corpus, tmp_path_factory):
    """A two-worker study with a crash and a divergence, and what could be seen of it from outside
    while it ran."""
    folder = tmp_path_factory.mktemp("ray")
    (folder / "trouble.py").write_text(TROUBLE)
    axes = {
        "train.epochs": 8,
        "train.steps_per_epoch": 10,
        "model.activation": "relu",
        "optimizer.lr": {"values": [0.03, 0.02, 0.01, 0.003, 1e-4, 1e-5, 1e-6, 1e-7]},
        "pooling.type": {"values": ["mean", "max"]},
        "augment.custom.type": "trouble:Trouble",
        "augment.custom.kind": {
            "values": ["none", "crash", "diverge"],
            "when": {"optimizer.lr": 0.003, "pooling.type": "max"},
        },
    }
    keys = {
        "sampler": {"type": "grid"},
        "baseline": {"optimizer.lr": 0.02},
        "confirm": {"top": 1, "seeds": 2},
        "resources": {"parallel": 2},
    }
    space = write_space(
        folder, axes, objectives={"psds2": "maximize", "segment_f1_micro": "maximize"}, **keys
    )
    seen = {"addresses": set(), "titles": set()}
    with (
        socket.create_server(("127.0.0.1", 0)) as proxy,
        (folder / "out").open("w") as out,
        (folder / "err").open("w") as err,
    ):
        # Whatever Ray sent over HTTP would come to this proxy. Nothing in the environment helps
        # the launch.
        environment = {
            name: value
            for name, value in os.environ.items()
            if name == "RAY_AUTH_TOKEN_PATH" or not name.startswith("RAY_")
        }
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            environment[name] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment["no_proxy"] = environment["NO_PROXY"] = "127.0.0.1,localhost"
        launch = psutil.Popen(
            [*SEDSTUDY, "launch", "--space", space, "--data", corpus],
            cwd=folder,
            stdout=out,
            stderr=err,
            env=environment,
        )
        processes = set()
        while launch.poll() is None:
            for process in soak.family(launch):
                processes.add(process)
                try:
                    seen["addresses"] |= {
                        one.laddr.ip
                        for one in process.net_connections("tcp")
                        if one.status == "LISTEN"
                    }
                    seen["titles"].add(" ".join(process.cmdline()).strip())
                except psutil.Error:
                    continue
            if "dashboard" not in seen and "Trial 0" in (notes := (folder / "err").read_text()):
                address = notes.split("dashboard: ")[1].split()[0]
                with open(os.environ["RAY_AUTH_TOKEN_PATH"]) as token:
                    seen["dashboard"] = (
                        fetch(f"{address}/api/v0/actors"),
                        fetch(f"{address}/api/v0/actors?detail=1", token.read()),
                    )
            time.sleep(0.5)
        proxy.setblocking(False)
        try:
            seen["sent"] = proxy.accept()[0].recv(200)
        except BlockingIOError:
            seen["sent"] = None
    seen["left"] = [
        process
        for process in psutil.wait_procs(processes, timeout=10)[1]
        if process.status() != "zombie"
    ]
    assert launch.returncode == 0, (folder / "err").read_text()
    return folder, seen


def test_optuna_the_table_and_brute_force_agree_on_the_front(watched_launch):
    study = watched_launch[0] / "studies/space"
    trials = pd.read_parquet(study / "report/trials.parquet")
    assert len(trials) == 18 and set(trials.state) == {"complete", "pruned", "failed"}
    points = {
        row.trial: (row.psds2, row.segment_f1_micro)
        for row in trials.itertuples()
        if row.state == "complete"
    }
    front = [
        trial
        for trial, own in points.items()
        if not any(
            other != own and other[0] >= own[0] and other[1] >= own[1] for other in points.values()
        )
    ]
    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend(str(study / "optuna.journal"))
    )
    assert [
        trial.number for trial in optuna.load_study(study_name=None, storage=storage).best_trials
    ] == front
    assert pd.read_csv(study / "report/pareto.csv").trial.tolist() == front


def test_a_crash_and_a_divergence_each_cost_one_trial(watched_launch):
    study = api.load_study(watched_launch[0] / "studies/space")
    failed = {
        trial.chosen["augment.custom.kind"]: state_of(trial).name
        for trial in study.records
        if trial.state == "failed"
    }
    assert failed == {"crash": "FAIL", "diverge": "PRUNED"}
    assert "a fault in the plug-in" in (study.folder.path / "report/index.html").read_text()
    assert study.is_confirmed and study.ledger.launches[0].parallel == 2


def test_ray_listens_on_loopback_only_sends_nothing_and_is_gone_afterwards(watched_launch):
    seen = watched_launch[1]
    assert seen["addresses"] and seen["addresses"] <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert (seen["sent"], seen["left"]) == (None, [])


def test_the_dashboard_needs_the_token_and_the_workers_name_their_trials(watched_launch):
    folder, seen = watched_launch
    assert seen["dashboard"][0] == "status 401" and "sedstudy worker" in seen["dashboard"][1]
    assert any(title.startswith("ray::trial") for title in seen["titles"])
    assert os.environ["RAY_AUTH_TOKEN_PATH"] in (folder / "err").read_text()
    assert (folder / "out").read_text().startswith("space is finished")


def test_tensorboard_reads_the_curves(watched_launch):
    study = api.load_study(watched_launch[0] / "studies/space")
    events = EventAccumulator(str(study.folder.path / "tensorboard/0000")).Reload()
    assert [event.step for event in events.Scalars("loss/strong")] == list(range(1, 9))
    assert events.Scalars("validation/psds2")[-1].value == pytest.approx(
        study.records[0].metrics["psds2"]
    )


def test_the_plug_in_examples_are_searched_exported_and_used(corpus, tmp_path, monkeypatch):
    save_examples("plugins.md", tmp_path)
    shutil.copytree(corpus / "test", tmp_path / "recordings")
    for line in shell_lines("plugins.md"):
        done = subprocess.run(
            [*SEDSTUDY, *shlex.split(line)[1:]], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert api.load_study(tmp_path / "studies/my_space").trials["pooling.k"].nunique() > 1
    assert pd.read_csv(tmp_path / "events.tsv", sep="\t").filename.nunique() == 10
    monkeypatch.syspath_prepend(tmp_path)
    runpy.run_path(str(tmp_path / "test_my_lab.py"))


def test_kills_and_a_move_change_no_score(tmp_path):
    result = soak.soak(tmp_path, ["worker", "SIGTERM", "everything"], pruning=False, trials=4)
    assert (result["faults"], len(result["kills"])) == ([], 3)


def test_an_address_where_nothing_answers_is_refused_at_once(command, corpus, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        code, _, err = command(
            "launch",
            "--space",
            write_space(tmp_path),
            "--data",
            corpus,
            "--out",
            tmp_path / "study",
            "--address",
            f"127.0.0.1:{unused.getsockname()[1]}",
        )
    assert code == 2 and "no Ray cluster answers" in err


@pytest.mark.parametrize("space", ["lab.yaml", "script.yaml"])
def test_the_own_trainer_examples_survive_a_kill_and_end_in_a_verdict(space, corpus, tmp_path):
    save_examples("own-trainer.md", tmp_path)
    line = [*SEDSTUDY, "launch", "--space", space, "--data", corpus, "--out", "study"]
    launch = psutil.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL)
    while launch.poll() is None and len(list(tmp_path.glob("study/trials/*/history.json"))) < 2:
        time.sleep(0.02)
    assert soak.kill(launch, "everything", None)
    assert api.status(tmp_path / "study")["state"] == "stopped"

    for words in (line, [*SEDSTUDY, "test", "study"]):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    study = api.load_study(tmp_path / "study")
    assert study.comparisons.low.notna().all() and len(study.comparisons) == 2
    assert study.test.psds2.max() > 0 and not study.failed_runs
