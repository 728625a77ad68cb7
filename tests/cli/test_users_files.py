"""No command replaces, removes or misnames what is the user's."""

import errno
import os
import stat
import threading

import pytest
from recordings import HEADER
from studies import write_space

from sedstudy import api
from sedstudy.data import demo


@pytest.fixture(scope="module")
def model(finished_study, tmp_path_factory):
    return api.export(finished_study, 0, tmp_path_factory.mktemp("model") / "model.safetensors")


@pytest.fixture
def predict(command, model, corpus):
    return lambda *more: command("predict", model, corpus / "test", *more)


def test_clearing_the_cache_removes_only_what_sedstudy_wrote(command, folder, monkeypatch):
    monkeypatch.setenv("SEDSTUDY_CACHE", str(folder.path / "scratch"))
    monkeypatch.setattr(demo, "CLIPS", {"strong": 4, "validation": 4})
    names = ["features/beats/a.npy", "features/b.shard", "demo/v1/dataset.yaml", "probes/c.npz"]
    mine = {folder.text(f"scratch/{name}", "mine") for name in names}
    command("train", "--space", write_space(folder.path, data="demo"), "--out", folder.path / "run")
    assert all(api.cache_size().values())
    assert command("cache", "--clear")[0] == 0
    assert {path for path in (folder.path / "scratch").rglob("*") if path.is_file()} == mine


def test_predict_writes_through_a_link(predict, folder):
    target = folder.text("real.tsv", "old")
    (folder.path / "link.tsv").symlink_to(target)
    assert predict("--out", folder.path / "link.tsv", "--overwrite")[0] == 0
    assert (folder.path / "link.tsv").is_symlink() and target.read_text().startswith(HEADER)


def test_predict_writes_into_a_pipe_and_leaves_it_one(predict, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    assert predict("--out", pipe)[0] == 0
    reader.join(10)
    assert stat.S_ISFIFO(pipe.stat().st_mode) and received[0].startswith(HEADER)


def test_predict_needs_one_output_and_prints_a_dash(predict, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Give --out" in predict()[2]
    assert predict("--scores", "scores")[:2] == (0, "scores\n")
    assert predict("--out", "-")[1].startswith(HEADER) and os.listdir() == ["scores"]


@pytest.mark.parametrize("option", ["--out", "--scores"])
def test_an_unwritable_target_is_found_before_the_work(predict, folder, option):
    code, _, err = predict(option, folder.text("a file", "") / "below")
    assert code == 2 and "Predicting" not in err


def test_the_same_line_works_after_a_full_disk(predict, tmp_path, monkeypatch):
    line = ("--out", tmp_path / "events.tsv", "--scores", tmp_path / "scores")
    room = iter(range(4))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "run the same line again" in predict(*line)[2]
    assert predict(*line)[0] == 0 and len(os.listdir(tmp_path / "scores")) == 10


def test_an_option_given_twice_is_refused(command, finished_study, tmp_path):
    line = ("export", finished_study, "--trial", 0, "--out", tmp_path / "m")
    code, _, err = command(*line, "--seed", 1, "--seed=2")
    assert (code, "--seed is given 2 times" in err, os.listdir(tmp_path)) == (2, True, [])
    twice = ("--set", "budget.trials=2", "--set", "budget.trials=3")
    assert "given twice" in command("check", "--space", "demo.yaml", *twice)[2]


@pytest.mark.parametrize("name", ["m.pt", "m.TFLite"])
def test_a_model_is_not_written_under_another_formats_name(command, finished_study, tmp_path, name):
    code, _, err = command("export", finished_study, "--trial", 0, "--out", tmp_path / name)
    assert (code, "m.safetensors" in err, os.listdir(tmp_path)) == (2, True, [])
