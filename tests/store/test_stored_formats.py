"""What each format version wrote must keep opening. The files in `stored` are never rewritten."""

import json
import tarfile

import numpy as np
import pytest
import soundfile
from examples import ROOT

from sedstudy import api
from sedstudy.store import manifest, model_file
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study.planning import space_of
from sedstudy.study.space_files import stored_space


@pytest.fixture(params=range(1, max(manifest.FORMAT_VERSION, model_file.FORMAT_VERSION) + 1))
def stored(request, tmp_path):
    with tarfile.open(ROOT / f"tests/stored/format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path, json.loads((tmp_path / "expected.json").read_text())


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
