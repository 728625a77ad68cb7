"""Real Ray nodes whose GPUs are only declared, and a real autoscaler."""

import errno
import os
import subprocess
import sys

import clusters
import pytest
import torch
from studies import write_space

from sedstudy import api
from sedstudy.errors import InputError
from sedstudy.execution import cluster
from sedstudy.store import layout, locking
from sedstudy.training import card_check

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available(), reason="it needs a machine without cards"
)

PRETENDING = """
import os, sys
if "sedstudy.training.card_check" in sys.orig_argv:
    os.write(1, b"fp32")
    os._exit(0)
if os.environ.get("RAY_JOB_ID") or "default_worker.py" in " ".join(sys.orig_argv):
    import importlib.abc, importlib.machinery

    class Pretend(importlib.abc.MetaPathFinder):
        def find_spec(self, name, path, target=None):
            if name == "sedstudy.training.trial":
                sys.modules["sedstudy.training.hardware"].has_card = lambda: True

    sys.meta_path.insert(0, Pretend())
"""
FAULTY = """
import os, pathlib, time
from sedstudy.models.pooling import Mean

FAILED = pathlib.Path(__file__).with_name("failed")

class Faulty(Mean):
    def forward(self, probabilities, weights):
        card = os.environ.get("CUDA_VISIBLE_DEVICES")
        # The good card would otherwise finish every trial before the bad one has started.
        while card == "0" and not FAILED.exists():
            time.sleep(0.1)
        if card == "1":
            FAILED.touch()
            raise RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")
        return super().forward(probabilities, weights)
"""
BLIND_ONCE = """
import pathlib, sys

MARK = pathlib.Path(__file__).with_name("was blind")

def deny_the_first_recording(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".wav") and not MARK.exists():
        MARK.touch()
        raise FileNotFoundError(arguments[0])

if "default_worker.py" in " ".join(sys.orig_argv):
    sys.addaudithook(deny_the_first_recording)
"""
RATES = {"optimizer.lr": {"min": 0.001, "max": 0.1}}


def launch(space, corpus, address, environment, *more):
    line = [sys.executable, "-m", "sedstudy", "launch", "--space", space, "--data", corpus]
    line += ["--out", space.parent / "study", "--address", address, *more]
    return subprocess.run(line, env=environment, capture_output=True, text=True, timeout=120)


def with_site(folder):
    """A PYTHONPATH on which every process finds the folder's site/sitecustomize.py."""
    return os.pathsep.join([str(folder / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])


def test_cards_that_torch_cannot_use_are_refused_unless_none_is_wanted(corpus, tmp_path):
    space = write_space(tmp_path)
    with clusters.head(tmp_path, "--num-cpus=2", "--num-gpus=2") as joining:
        refused = launch(space, corpus, *joining)
        assert refused.returncode == 2 and not list(tmp_path.glob("study/trials/*"))
        assert all(word in refused.stderr for word in ("On node", "card 0", "wheel"))
        assert launch(space, corpus, *joining, "--set", "resources.gpus=0").returncode == 0


def test_with_one_bad_card_of_two_all_trials_complete(corpus, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(PRETENDING)
    (tmp_path / "faulty.py").write_text(FAULTY)
    parameters = RATES | {"pooling.type": "faulty:Faulty"}
    space = write_space(tmp_path, parameters, budget={"trials": 12}, pruning=None)
    path = with_site(tmp_path)
    with clusters.head(tmp_path, "--num-cpus=2", "--num-gpus=2", PYTHONPATH=path) as joining:
        done = launch(space, corpus, *joining)
    assert done.returncode == 0 and done.stderr.count("Retired card 1") == 1, done.stderr
    assert api.load_study(tmp_path / "study").trials.state.tolist() == ["complete"] * 12


def test_an_autoscaler_adds_the_node_that_a_study_needs(corpus, tmp_path):
    with clusters.autoscaling_head(tmp_path) as joining:
        done = launch(write_space(tmp_path), corpus, *joining)
    assert done.returncode == 0 and "autoscales" in done.stderr, done.stderr


def test_the_nodes_compute_the_features_and_the_launch_what_they_cannot_read(
    corpus, tiny_encoder, tmp_path
):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(BLIND_ONCE)
    space = write_space(tmp_path, {"embeddings.source": tiny_encoder})
    variables = {"SEDSTUDY_CACHE": str(tmp_path / "cache"), "PYTHONPATH": with_site(tmp_path)}
    with clusters.head(tmp_path, "--num-cpus=1", **variables) as joining:
        done = launch(space, corpus, *joining)
    assert done.returncode == 0 and done.stderr.count("could not do its part") == 1, done.stderr
    tasks = [line.partition(":")[0] for line in done.stderr.splitlines() if line.endswith("to do")]
    assert [task for task in tasks if task.startswith(("Computing", "Encoding"))] == [
        "Computing features on Ray",
        "Computing features",
        f"Encoding with {tiny_encoder} on Ray",
    ]


def test_the_cards_check_repeats_itself_on_the_cpu():
    first, second = (card_check.losses_on(torch.device("cpu")) for _ in range(2))
    assert first == second and len(set(first)) == card_check.STEPS


def test_a_token_file_does_not_override_disabled_authentication(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("left by a local launch")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    assert cluster._token(create=False) == ({}, None)


def test_without_file_locks_a_live_holder_excludes_and_a_dead_one_lapses(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr(locking, "TOUCH_SECONDS", 0.05)
    monkeypatch.setattr(locking, "LAPSE_SECONDS", 0.5)
    with locking.exclusive(tmp_path):
        assert locking.is_locked(tmp_path)
        with pytest.raises(InputError, match="in use"), locking.exclusive(tmp_path):
            pass
    (tmp_path / layout.LEASE).touch()
    with locking.exclusive(tmp_path):
        pass
    assert not locking.is_locked(tmp_path)
