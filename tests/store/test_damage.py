"""A study folder with files missing, as an interrupted copy leaves it."""

import shutil

import optuna
import pytest
from studies import launch_here

from sedstudy import api


@pytest.fixture
def relaunch(finished_study, own_study, corpus):
    space = finished_study.parent / "space.yaml"
    return lambda *overrides: launch_here(space, corpus, own_study, overrides, report=False)


@pytest.mark.parametrize("kept", [0, 0.4, 0.999])
def test_a_cut_journal_changes_no_result_and_is_written_anew(own_study, relaunch, command, kept):
    before = api.load_study(own_study)
    tables = before.trials, before.comparisons
    status = command("status", own_study)
    journal = own_study / "optuna.journal"
    journal.write_bytes(journal.read_bytes()[: int(kept * journal.stat().st_size)])
    if not kept:
        journal.unlink()
    assert command("status", own_study) == status
    after = relaunch()
    assert after.trials.equals(tables[0]) and after.comparisons.equals(tables[1])
    backend = optuna.storages.journal.JournalFileBackend(str(journal))
    copy = optuna.load_study(study_name=None, storage=optuna.storages.JournalStorage(backend))
    assert [trial.number for trial in copy.best_trials] == before.front_numbers


@pytest.mark.parametrize(
    "name",
    [
        "trials/0000/result.json",
        "trials/0003/record.json",
        "trials/0007/record.json",
        "confirm/0000-seed1/history.json",
        "data/summary.json",
        "data/validation.json",
    ],
)
@pytest.mark.parametrize("verb", ["status", "report"])
def test_a_missing_file_is_named(command, own_study, name, verb):
    (own_study / name).unlink()
    code, _, err = command(verb, own_study)
    assert code == 2 and f"{name} is missing" in err


def test_a_record_of_the_wrong_form_is_named(command, own_study):
    (own_study / "trials/0001/record.json").write_text('{"trial": "one"}')
    code, _, err = command("status", own_study)
    assert code == 2 and "0001/record.json is damaged (trial:" in err


def test_a_launch_trains_again_the_run_whose_result_is_gone(own_study, relaunch):
    before = api.load_study(own_study).records[0].metrics
    (own_study / "trials/0000/result.json").unlink()
    assert relaunch().result(0)["metrics"] == before


def test_a_run_is_never_credited_to_a_trial_with_other_settings(command, own_study):
    finalist = api.load_study(own_study).ledger.confirmation.finalists[0]
    record = own_study / f"confirm/{finalist:04d}-seed1/record.json"
    record.write_text(record.read_text().replace('"model.dropout": 0.1', '"model.dropout": 0.2'))
    assert "is a run of other settings" in command("status", own_study)[2]
    shutil.rmtree(record.parent)
    assert command("status", own_study)[0] == 0
