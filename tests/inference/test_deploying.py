"""Ensembles, thresholds for a target, ONNX, arrays, label formats and training on all data."""

import dataclasses
import json
import runpy

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import soundfile
import soxr
from examples import save_examples
from studies import Quiet, write_space

from sedstudy import api
from sedstudy.errors import InputError
from sedstudy.store.json_files import write_record
from sedstudy.store.outputs import Decoding
from sedstudy.store.run_folder import RESULT, RunFolder


@pytest.fixture(scope="module")
def finalist(finished_study):
    return api.load_study(finished_study).ledger.confirmation.finalists[0]


@pytest.fixture(scope="module")
def model(finished_study, finalist, tmp_path_factory):
    return api.export(finished_study, finalist, tmp_path_factory.mktemp("model") / "m.safetensors")


def first_clip(corpus):
    return sorted((corpus / "test").iterdir())[0]


def unprocessed(path, *audio):
    model = api.load_model(path)
    model.settings["post.frames"] = 1
    return model(*audio).scores[model.classes].to_numpy()


def assert_onnx_agrees(path, twin, corpus):
    session = onnxruntime.InferenceSession(path)
    described = session.get_modelmeta().custom_metadata_map
    rate = json.loads(described["sample_rate"])
    samples, own_rate = soundfile.read(first_clip(corpus), dtype="float32")
    samples = soxr.resample(samples, own_rate, rate)
    samples[:2000] = 0
    assert json.loads(described["classes"]) == api.load_model(twin).classes
    for length in (json.loads(described["window_samples"]), 12_345, 9_700, 512):
        batch = np.stack([samples[:length], samples[-length:]])
        (scores,) = session.run(["scores"], {"audio": batch})
        np.testing.assert_allclose(scores[0], unprocessed(twin, batch[0], rate), atol=1e-3)
        np.testing.assert_allclose(scores[1], unprocessed(twin, batch[1], rate), atol=1e-3)


def test_an_ensemble_is_the_mean_of_its_runs(finished_study, finalist, corpus, tmp_path):
    paths = [
        api.export(finished_study, finalist, tmp_path / f"{seed}.safetensors", seed)
        for seed in (1, 2)
    ]
    for name in ("all.safetensors", "all.onnx"):
        api.export(finished_study, finalist, tmp_path / name, seeds="all", progress=Quiet())
    mean = np.mean([unprocessed(path, first_clip(corpus)) for path in paths], 0)
    ensemble = tmp_path / "all.safetensors"
    np.testing.assert_allclose(unprocessed(ensemble, first_clip(corpus)), mean, atol=1e-6)
    assert_onnx_agrees(tmp_path / "all.onnx", ensemble, corpus)


@pytest.mark.parametrize(
    "parameters",
    [
        {"input.scaling": "band_mean", "model.activation": "relu"},
        {"input.scaling": "standard", "model.block": "frequency_dynamic"},
        {"input.scaling": "dcase", "model.time_pools": [2, 2]},
    ],
)
def test_every_kind_of_model_exports_as_it_was_scored(corpus, tmp_path, parameters):
    run = api.train(write_space(tmp_path, parameters), corpus, tmp_path / "run", progress=Quiet())
    twin, path = (
        api.export(run["folder"], None, tmp_path / name) for name in ("m.model", "m.onnx")
    )
    assert_onnx_agrees(path, twin, corpus)
    api.predict(twin, corpus / "validation", scores=tmp_path / "scores", progress=Quiet())
    again = api.evaluate(corpus / "validation.tsv", corpus / "validation", tmp_path / "scores")
    assert again.metrics["auc"] == pytest.approx(run["metrics"]["auc"], abs=1e-6)


def test_onnx_holds_all_that_each_classs_post_processing_needs(corpus, tmp_path):
    space = write_space(tmp_path, {"post.type": "tuned"})
    folder = RunFolder(tmp_path / "run")
    api.train(space, corpus, folder.path, progress=Quiet())
    post = [{"median": 1, "tags": True}, *[{"median": 1}] * 3]
    result = dataclasses.replace(folder.result(), decoding=Decoding(post, [0.5] * 4))
    write_record(folder.path / RESULT, result)

    session = onnxruntime.InferenceSession(api.export(folder.path, None, tmp_path / "m.onnx"))
    described = json.loads(session.get_modelmeta().custom_metadata_map["post_processing"])
    assert described[1] == {"type": "tuned", "median": 1, "tags": False} and described[0]["tags"]
    samples = np.sin(np.arange(16_000, dtype=np.float32) ** 2 / 12_000) / 2
    scores, tags = session.run(["scores", "tags"], {"audio": samples[None]})
    scores[0, :, 0] *= tags[0, 0]
    model = api.load_model(api.export(folder.path, None, tmp_path / "m.safetensors"))
    np.testing.assert_allclose(scores[0], model(samples, 8000).scores[model.classes], atol=1e-3)


def test_the_manuals_onnx_example(finished_study, finalist, corpus, tmp_path, monkeypatch, capsys):
    save_examples("models.md", tmp_path)
    api.export(finished_study, finalist, tmp_path / "model.onnx")
    samples, rate = soundfile.read(first_clip(corpus))
    soundfile.write(tmp_path / "recording.wav", soxr.resample(samples, rate, 8000), 8000)
    monkeypatch.chdir(tmp_path)
    runpy.run_path("deployed.py")
    assert len(capsys.readouterr().out.splitlines()) == 4


def test_best_is_the_recommended_trial(finished_study, command, tmp_path):
    recommended = api.status(finished_study)["recommended"]
    assert command("export", finished_study, "--trial", "best", "--out", tmp_path / "best")[0] == 0
    same = api.export(finished_study, recommended, tmp_path / "same")
    assert same.read_bytes() == (tmp_path / "best").read_bytes()


def test_thresholds_reach_a_recall_or_name_the_class(finished_study, finalist, corpus, tmp_path):
    progress = Quiet()
    path = api.export(finished_study, finalist, tmp_path / "m", recall=0.9, progress=progress)
    events = api.predict(path, corpus / "validation", progress=Quiet()).events
    truth = pd.read_csv(corpus / "validation.tsv", sep="\t").dropna()
    for label, own in truth.groupby("event_label"):
        pairs = own.merge(events.dropna(), on=["filename", "event_label"])
        overlap = np.minimum(pairs.offset_x, pairs.offset_y) - np.maximum(
            pairs.onset_x, pairs.onset_y
        )
        share_met = pairs[overlap > 0].groupby(["filename", "onset_x"]).ngroups / len(own)
        assert share_met >= 0.9 or f"{label} (" in " ".join(progress.notes)
    with pytest.raises(InputError, match="only one"):
        api.export(finished_study, finalist, tmp_path / "n", recall=0.9, precision=0.9)


def test_samples_in_memory_give_what_their_file_gives(model, corpus):
    loaded = api.load_model(model)
    samples, rate = soundfile.read(first_clip(corpus))
    expected = loaded(first_clip(corpus)).scores
    for form in (samples, np.stack([samples, samples]), np.stack([samples, samples], 1)):
        pd.testing.assert_frame_equal(loaded(form, rate).scores, expected)
    with pytest.raises(InputError, match="floats"):
        loaded((samples * 2**15).astype(np.int16), rate)
    with pytest.raises(InputError, match="rate"):
        loaded(samples)
    with pytest.raises(InputError, match="not finite"):
        loaded(np.append(samples, np.nan), rate)


def test_samples_in_memory_get_a_files_notes_and_are_taken_in_blocks(model, corpus, monkeypatch):
    loaded = api.load_model(model)
    samples, rate = soundfile.read(first_clip(corpus))
    whole = loaded(samples, rate)
    assert whole.notes == []
    assert "full scale" in loaded(samples * 2**15, rate).notes[0]
    assert "cancel" in loaded(np.stack([samples, -samples]), rate).notes[0]
    monkeypatch.setattr("sedstudy.inference.model.BLOCK_VALUES", 5000)
    pd.testing.assert_frame_equal(loaded(samples, rate).scores, whole.scores, atol=1e-4)


@pytest.mark.parametrize("form", ["raven", "audacity"])
@pytest.mark.parametrize("quantile", [0.7, 0.999])
def test_each_format_reads_back_to_the_same_scores(
    model, corpus, command, tmp_path, form, quantile
):
    scores = api.load_model(model)(first_clip(corpus)).scores.iloc[:, 2:]
    line = (
        "predict",
        model,
        corpus / "test",
        "--threshold",
        np.quantile(scores, quantile).round(4),
    )
    assert command(*line, "--out", tmp_path / "events.tsv")[0] == 0
    assert command(*line, "--out", tmp_path / form, "--format", form)[0] == 0
    table = pd.read_csv(tmp_path / "events.tsv", sep="\t").dropna()
    assert len(table) and (table.confidence >= line[-1]).all()
    first, second = (
        api.evaluate(corpus / "test.tsv", corpus / "test", detections=tmp_path / name).metrics
        for name in ("events.tsv", form)
    )
    assert first == second


def test_training_on_all_data_keeps_the_studys_thresholds_and_claims_no_score(
    finished_study, finalist, corpus, command, tmp_path
):
    space = finished_study / f"report/finalists/trial-{finalist:04d}.yaml"
    code, out, _ = command("train", "--space", space, "--all-data", "--out", tmp_path / "all")
    assert code == 0 and "no validation score" in out
    final = api.load_model(api.export(tmp_path / "all", None, tmp_path / "all.safetensors"))
    assert final.description.validation == {}
    assert (
        final.thresholds
        == api.load_study(finished_study).result(finalist)["decoding"]["thresholds"]
    )
    single = (
        api.load_study(finished_study).folder.path / f"trials/{finalist:04d}/weights.safetensors"
    )
    assert single.read_bytes() != (tmp_path / "all/weights.safetensors").read_bytes()
    with pytest.raises(InputError, match="report/finalists"):
        api.train(write_space(tmp_path), corpus, tmp_path / "other", all_data=True)
