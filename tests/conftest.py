import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The tests run in two processes, whose thread pools would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEDSTUDY_CACHE", str(folder / "cache"))
        patch.setenv("RAY_AUTH_TOKEN_PATH", str(folder / "token"))
        patch.delenv("SEDSTUDY_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real audio, labels and system outputs."""
    if not os.environ.get("SEDSTUDY_TEST_DATA"):
        pytest.skip("SEDSTUDY_TEST_DATA is not set")
    return Path(os.environ["SEDSTUDY_TEST_DATA"])


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    from sedstudy.data.demo import write_corpus

    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(
        folder, {"strong": 8, "crowd": 8, "weak": 8, "unlabeled": 8, "validation": 10, "test": 10}
    )
    return folder


@pytest.fixture
def own_corpus(corpus, tmp_path):
    """A copy that a test may change."""
    return Path(shutil.copytree(corpus, tmp_path / "corpus"))


@pytest.fixture(scope="session")
def finished_study(corpus, tmp_path_factory):
    """A confirmed study of eight real trials, run without Ray. Copy it before changing it."""
    from studies import launch_here, write_space

    folder = tmp_path_factory.mktemp("finished")
    axes = {
        "pooling.type": {"values": ["mean", "max", "auto"]},
        "optimizer.lr": {"min": 0.005, "max": 0.05, "log": True},
    }
    space = write_space(
        folder,
        axes | {"train.epochs": 4, "train.steps_per_epoch": 8, "crowd.type": "matrix"},
        budget={"trials": 8},
        confirm={"top": 2, "seeds": 2},
    )
    return launch_here(space, corpus, folder / "study").folder.path


@pytest.fixture
def own_study(finished_study, tmp_path):
    return Path(shutil.copytree(finished_study, tmp_path / "moved study"))


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command line in this process, and returns its exit code, output and errors."""
    from sedstudy.cli.app import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sedstudy", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of an untrained Audio Spectrogram Transformer."""
    from encoders import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"), "ast")


@pytest.fixture
def folder(tmp_path, command):
    """An empty folder, with helpers that write recordings and labels there and run commands."""
    from recordings import Folder

    return Folder(tmp_path, command)
