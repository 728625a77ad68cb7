import dataclasses
import json
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import soundfile
from examples import save_examples
from studies import launch_here, write_space

from sedstudy import api
from sedstudy.report.run_tables import class_table
from sedstudy.store.model_file import read_description


@pytest.fixture(scope="module")
def model(finished_study, tmp_path_factory):
    return api.export(finished_study, 0, tmp_path_factory.mktemp("model") / "model.safetensors")


def rewritten(model, path, **changes):
    description = dataclasses.asdict(read_description(model))
    description |= {
        key: description[key] | value if isinstance(value, dict) else value
        for key, value in changes.items()
    }
    safetensors.torch.save_file(
        safetensors.torch.load_file(model), path, {"sedstudy": json.dumps(description)}
    )
    return path


@pytest.mark.parametrize("kind", ["tuned post-processing", "encoder", "arrays"])
def test_predict_then_evaluate_gives_what_test_recorded(kind, own_corpus, tmp_path, tiny_encoder):
    parameters = {
        "tuned post-processing": {"post.type": "tuned"},
        "encoder": {"embeddings.source": tiny_encoder},
        "arrays": {"embeddings.source": "arrays"},
    }[kind]
    if kind == "arrays":
        for path in own_corpus.rglob("*.wav"):
            np.save(
                path.with_suffix(".npy"),
                np.abs(np.fft.rfft(soundfile.read(path)[0].reshape(50, -1, 16))).mean(1),
            )
        text = (own_corpus / "dataset.yaml").read_text()
        (own_corpus / "dataset.yaml").write_text(
            "".join(
                line.replace("}", f", embeddings: {line.split(':')[0].strip()}}}")
                for line in text.splitlines(True)
            )
        )
    study = launch_here(
        write_space(
            tmp_path, parameters | {"train.steps_per_epoch": 40, "model.activation": "relu"}
        ),
        own_corpus,
        tmp_path / "study",
        report=False,
    )
    (recorded,) = api.test(study.folder.path)["runs"]
    exported = api.export(study.folder.path, 0, tmp_path / "model")
    api.predict(
        exported,
        own_corpus / "test",
        tmp_path / "events.tsv",
        tmp_path / "scores",
        own_corpus / "test" if kind == "arrays" else None,
    )
    reference = (own_corpus / "test.tsv", {f"{index}.wav": 4 for index in range(10)})
    from_scores, from_events = (
        api.evaluate(*reference, tmp_path / "scores"),
        api.evaluate(*reference, detections=tmp_path / "events.tsv"),
    )
    for name in ("psds1", "psds2"):
        assert from_scores.per_class[name] == pytest.approx(recorded["per_class"][name], abs=1e-4)
    assert from_events.metrics == pytest.approx(
        {name: recorded["metrics"][name] for name in from_events.metrics}
    )
    assert max(recorded["per_class"]["psds2"].values()) > 0
    assert ("cross-validated" in class_table(study, study.records[0]).note) == (
        kind == "tuned post-processing"
    )


def test_any_rate_channels_and_length_and_an_unreadable_file(command, model, tmp_path):
    (tmp_path / "in/site 1").mkdir(parents=True)
    soundfile.write(
        tmp_path / "in/site 1/long.v2.flac",
        np.random.default_rng(0).uniform(-0.1, 0.1, (44100 * 31 + 7, 2)),
        44100,
    )
    soundfile.write(tmp_path / "in/blip.wav", np.zeros(3), 96000)
    (tmp_path / "in/broken.mp3").write_text("not audio")
    code, _, err = command(
        "predict",
        model,
        tmp_path / "in",
        "--out",
        tmp_path / "events.tsv",
        "--scores",
        tmp_path / "scores",
    )
    assert code == 2 and "broken.mp3" in err
    assert set(pd.read_csv(tmp_path / "events.tsv", sep="\t").filename) == {
        "blip.wav",
        "site 1/long.v2.flac",
    }
    scores = pd.read_csv(tmp_path / "scores/site 1/long.v2.tsv", sep="\t")
    assert (len(scores), scores.offset.iloc[-1]) == (310, pytest.approx(31 + 7 / 44100))


def test_predict_imports_neither_ray_nor_optuna(model, corpus, tmp_path):
    script = (
        "import sys, atexit; atexit.register(lambda: print({'ray', 'optuna'} & set(sys.modules))); "
        "import sedstudy.__main__"
    )
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            script,
            "predict",
            model,
            corpus / "test/0.wav",
            "--out",
            tmp_path / "e.tsv",
        ],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and done.stdout.endswith("set()\n")


def test_a_model_imports_no_module_unless_allowed(command, model, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "named_by_a_model.py").write_text("from sedstudy.models.pooling import Mean")
    line = (
        "predict",
        rewritten(model, tmp_path / "m", settings={"pooling.type": "named_by_a_model:Mean"}),
        corpus / "test/0.wav",
        "--out",
        tmp_path / "e.tsv",
    )
    code, _, err = command(*line)
    assert code == 2 and "--allow-plugins" in err and "named_by_a_model" not in sys.modules
    assert command(*line, "--allow-plugins")[0] == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({"settings": {"features.hop": -1}}, "features.hop"),
        ({"settings": {"model.rnn_size": 9}}, "do not fit"),
        ({"decoding": None}, "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(command, model, corpus, tmp_path, changes, message):
    code, _, err = command(
        "predict",
        rewritten(model, tmp_path / "m", **changes),
        corpus / "test",
        "--out",
        tmp_path / "e.tsv",
    )
    assert code == 2 and message in err


def test_two_inputs_with_one_name_are_refused(command, model, corpus, tmp_path):
    assert (
        "under one name"
        in command("predict", model, corpus / "test", corpus / "weak", "--out", tmp_path / "e.tsv")[
            2
        ]
    )


def test_export_takes_a_confirmation_seed_and_overwrites_nothing(
    command, finished_study, model, tmp_path
):
    assert read_description(api.export(finished_study, 0, tmp_path / "m", seed=2)).seed == 2
    assert "exists" in command("export", finished_study, "--trial", 0, "--out", tmp_path / "m")[2]
    assert (
        "Its seeds: 1, 2"
        in command("export", finished_study, "--trial", 0, "--seed", 7, "--out", tmp_path / "n")[2]
    )
    assert (
        "On the front"
        in command("export", finished_study, "--trial", 99, "--out", tmp_path / "n")[2]
    )


def test_the_python_examples(finished_study, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(finished_study, "studies/demo")
    shutil.copytree(corpus / "test", "recordings")
    save_examples("python.md", tmp_path)
    assert runpy.run_path("example.py")["prediction"].scores.shape == (40, 6)
    assert runpy.run_path("scoring.py")["result"].metrics["psds1"] == 1


@pytest.mark.parametrize("taken", ["events.tsv", "scores/0.tsv"])
def test_no_file_is_replaced_unless_asked(command, model, corpus, tmp_path, taken):
    (tmp_path / "scores").mkdir()
    (tmp_path / taken).write_text("my labels")
    line = [
        "predict",
        model,
        corpus / "test/0.wav",
        "--out",
        tmp_path / "events.tsv",
        "--scores",
        tmp_path / "scores",
    ]
    code, _, error = command(*line)
    assert (code, "--overwrite" in error) == (2, True)
    assert [path.read_text() for path in tmp_path.rglob("*.tsv")] == ["my labels"]
    assert command(*line, "--overwrite")[0] == 0
    assert "onset" in (tmp_path / taken).read_text()
