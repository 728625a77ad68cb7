"""Folders that release 0.4.0 left in every state. `expected.json` is what it made of each."""

import json
import shutil
import sys
import tarfile
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from examples import ROOT
from studies import Quiet, contents, launch_here

from sedstudy import api
from sedstudy.errors import InputError
from sedstudy.store import migration, study_folder
from sedstudy.store.study_folder import StudyFolder

STATES = ["finished", "stopped-in-search", "stopped-in-confirmation", "repeated", "plug-in"]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/stored/format-1-states.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("stored_lab", None)


def expected(lab, name):
    return json.loads((lab / "expected.json").read_text())[name]


def resume(lab, name, *overrides):
    space = lab / ("plugin.yaml" if name == "plug-in" else "plain.yaml")
    return launch_here(space, lab / "corpus", lab / name, overrides, report=False, parallel=1)


def assert_table(table, rows):
    """Columns may have been added since."""
    stored = pd.DataFrame(rows, columns=list(rows[0]) if rows else [])
    assert len(table) == len(stored)
    ours = pd.DataFrame(json.loads(table.to_json(orient="records", double_precision=15)))
    if rows:
        pd.testing.assert_frame_equal(ours[stored.columns], stored, rtol=1e-12)


def assert_tables(study, stored):
    assert study.state == stored["state"]
    for name in ("trials", "curves", "confirmation", "test"):
        assert_table(getattr(study, name), stored[name])
    # Format 1's release gave only the interval over seeds, and its verdict and advice from that.
    over_seeds = study.comparisons.assign(
        low=study.comparisons.seeds_low, high=study.comparisons.seeds_high
    )
    derived = ("verdict", "seeds_needed")
    rows = [{key: row[key] for key in row if key not in derived} for row in stored["comparisons"]]
    for row, margin in zip(rows, over_seeds.high - over_seeds.difference, strict=True):
        if row["low"] == row["high"] == 0:
            # It also gave runs that tie an interval of no width.
            assert margin > 0
            row["low"], row["high"] = -margin, margin
        elif row["low"] is not None:
            row["low"], row["high"] = np.clip([row["low"], row["high"]], -1, 1)
    assert_table(over_seeds, rows)


@pytest.mark.parametrize("name", STATES)
def test_it_gives_the_same_tables_and_reading_changes_nothing(lab, name):
    before = sorted((lab / name).rglob("*")), contents(lab / name)
    assert_tables(api.load_study(lab / name), expected(lab, name))
    api.status(lab / name)
    api.export(lab / name, 0, lab / "model")
    assert (sorted((lab / name).rglob("*")), contents(lab / name)) == before


@pytest.mark.parametrize("name", STATES)
def test_it_resumes_with_its_stored_options_and_no_result_changes(lab, name):
    before = api.load_study(lab / name)
    study = resume(lab, name)
    assert study.state == "finished"
    assert json.loads((lab / name / "study.json").read_text())["format_version"] == 2
    for run in before.ledger:
        if run.state == "complete":
            assert study.ledger[run.name].metrics == run.metrics
    rates = [row["optimizer.lr"] for row in expected(lab, name)["resumed"]["trials"]]
    assert study.trials["optimizer.lr"].tolist() == pytest.approx(rates)
    assert all(run.settings.items() >= migration.LATER_OPTIONS.items() for run in study.ledger)


@pytest.mark.parametrize("name", ["finished", "plug-in"])
def test_its_model_and_a_new_export_predict_as_they_did(lab, name):
    for path in (lab / f"{name}.safetensors", api.export(lab / name, 0, lab / "again")):
        scores = api.load_model(path, allow_plugins=True)(lab / "gap.wav").scores
        np.testing.assert_allclose(scores, expected(lab, name)["scores"], atol=1e-4)


def test_it_is_reported_and_tested(lab):
    assert ">Test split<" in api.report(lab / "finished", Quiet()).read_text()
    assert api.test(lab / "finished", lab / "corpus", Quiet())["uses"] == 1
    assert len(api.test(lab / "repeated", lab / "corpus", Quiet())["runs"]) == 6


def test_a_run_from_train_is_exported_and_known_again(lab):
    before = json.loads((lab / "single-run/result.json").read_text())["metrics"]
    api.export(lab / "single-run", None, lab / "model")
    arguments = (lab / "plain.yaml", lab / "corpus", lab / "single-run", ["optimizer.lr=0.02"])
    assert api.train(*arguments, Quiet())["metrics"] == before


@pytest.mark.parametrize("writes", [0, 3, 12, 13])
def test_a_kill_during_the_migration_loses_nothing(lab, writes):
    folder = StudyFolder(lab / "repeated")
    outcomes = iter([study_folder.write_record] * writes)

    def write_or_die(*arguments):
        next(outcomes)(*arguments)

    with (
        mock.patch.object(study_folder, "write_record", write_or_die),
        pytest.raises(StopIteration),
    ):
        folder.upgrade(*folder.load())
    assert_tables(api.load_study(folder.path), expected(lab, "repeated"))
    folder.upgrade(*folder.load())
    assert_tables(api.load_study(folder.path), expected(lab, "repeated"))


@pytest.mark.parametrize(("kept", "message"), [(0, "is missing"), (20, "of the study's 7 trials")])
def test_a_journal_that_is_cut_or_gone_is_named(lab, kept, message):
    journal = lab / "finished/optuna.journal"
    journal.write_text("".join(journal.read_text().splitlines(True)[:kept]))
    if not kept:
        journal.unlink()
    for use in (lambda: api.status(journal.parent), lambda: resume(lab, "finished")):
        with pytest.raises(InputError, match=f"optuna.journal .*{message}"):
            use()


def test_a_confirmation_run_of_other_settings_is_not_credited(lab):
    finalist = api.load_study(lab / "finished").ledger.confirmation.finalists[0]
    run = lab / f"finished/confirm/{finalist:04d}-seed1"
    shutil.rmtree(run)
    shutil.copytree(lab / "finished/confirm/0000-seed1", run)
    assert len(api.load_study(lab / "finished").confirmation) == 3
    study = resume(lab, "finished")
    assert study.run(finalist, 1).configuration == study.records[finalist].configuration
    assert study.is_confirmed and len(list(run.parent.glob("*.unrecorded-*"))) == 1


def test_it_keeps_its_clips_where_todays_rules_would_choose_others(lab):
    shutil.copy(lab / "corpus/test/0.wav", lab / "corpus/strong/never listed.wav")
    table = lab / "corpus/validation.tsv"
    rows = table.read_text().splitlines()
    table.write_text("\n".join([f"{rows[0]}\tconfidence", *(f"{row}\t0.1" for row in rows[1:])]))
    assert resume(lab, "stopped-in-search").state == "finished"


def test_the_bare_digest_of_an_encoder_stands_for_what_it_could_prove():
    from sedstudy.features.encoder import is_accepted_origin

    stored = {"settings": {}, "embedding_origin": "abc"}
    patterns = migration.migrate_model(stored)["embedding_origins"]
    origins = ["abc-whole", "other-without-mask", "other-whole"]
    assert [is_accepted_origin(origin, patterns) for origin in origins] == [True, True, False]
