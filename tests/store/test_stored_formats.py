"""What each format version wrote must keep opening. The files in `stored` are never rewritten."""

import json
import tarfile

import numpy as np
import pytest
import soundfile
from examples import ROOT
from studies import launch_here, plan_for

from sedstudy import api
from sedstudy.metrics.resampling import resample_weights
from sedstudy.store import manifest, model_file
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study.planning import space_of
from sedstudy.study.space_files import stored_space


def unpack(name, folder):
    with tarfile.open(ROOT / f"tests/stored/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder, json.loads((folder / "expected.json").read_text())


@pytest.fixture(params=range(1, max(manifest.FORMAT_VERSION, model_file.FORMAT_VERSION) + 1))
def stored(request, tmp_path):
    return unpack(f"format-{request.param}", tmp_path)


@pytest.fixture
def on_folds(tmp_path):
    """A study on folds of groups with tuned post-processing, its corpus, and what came of it."""
    return unpack("format-2-folds", tmp_path)


def test_a_stored_study_opens_whole(stored):
    folder, expected = stored
    study = api.load_study(folder / "study")
    for table in ("trials", "confirmation", "test"):
        assert getattr(study, table).segment_f1_micro.tolist() == pytest.approx(expected[table])
    assert ">Test split<" in api.report(folder / "study").read_text()


def test_a_stored_study_has_every_option_that_it_needs_to_go_on(stored):
    manifest, ledger = StudyFolder.open(stored[0] / "study").load()
    space = space_of(stored_space(manifest, ledger, {}), manifest.space)
    assert space.baseline.settings.keys() == ledger.baseline.settings.keys()


def test_a_stored_model_and_a_new_export_predict_as_they_did(stored):
    folder, expected = stored
    soundfile.write(folder / "sweep.wav", np.sin(np.arange(16_000) ** 2 / 12_000) / 2, 8000)
    for path in (
        folder / "model.safetensors",
        api.export(folder / "study", 0, folder / "again.safetensors"),
    ):
        np.testing.assert_allclose(
            api.load_model(path)(folder / "sweep.wav").scores, expected["scores"], atol=1e-3
        )


def test_a_stored_study_on_folds_goes_on_with_the_same_draws(on_folds):
    folder, expected = on_folds
    study = api.load_study(folder / "study")
    assert study.comparisons.difference.tolist() == pytest.approx(expected["difference"])

    space = folder / "study/report/space.yaml"
    api.report(folder / "study")
    more = ["budget.trials=3", "confirm=null"]
    grown = launch_here(space, folder / "corpus", folder / "study", more, report=False)
    assert grown.trials.state.tolist() == ["complete"] * 3
    validation = plan_for(space, folder / "corpus").dataset.parts["validation"]
    assert resample_weights([clip.unit for clip in validation])[-5:].tolist() == expected["draws"]


def test_a_stored_ensemble_and_a_stored_single_run_predict_as_they_did(on_folds):
    folder, expected = on_folds
    exported = api.export(folder / "study", 1, folder / "new", seeds="all", data=folder / "corpus")
    models = {
        folder / "ensemble.safetensors": "ensemble",
        exported: "ensemble",
        api.export(folder / "all-data", None, folder / "single"): "all-data",
    }
    for path, name in models.items():
        scores = api.load_model(path)(folder / "corpus/audio/0.flac").scores
        np.testing.assert_allclose(scores, expected[name], atol=1e-3)
