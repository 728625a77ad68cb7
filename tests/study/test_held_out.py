"""When `test` scores the test split, and which results the report calls current."""

import json
import shutil
from dataclasses import replace
from unittest import mock

import pytest
from studies import launch_here, launch_scripted, write_space

from sedstudy import api
from sedstudy.analysis.finding import finding
from sedstudy.api import reading
from sedstudy.errors import InputError
from sedstudy.store.study_folder import StudyFolder
from sedstudy.study.workplace import Workplace


def test_the_test_split_is_scored_once_and_each_new_use_is_logged(
    command, finished_study, own_study, corpus
):
    first = json.loads(command("test", own_study, "--json")[1])
    assert (len(first["runs"]), len(first["comparisons"])) == (9, 4)
    _, again, err = command("test", own_study, "--json")
    assert json.loads(again) == first and "stored result" in err
    launch_here(
        finished_study.parent / "space.yaml", corpus, own_study, ["confirm.seeds=3"], report=False
    )
    assert "use 2 of 2" in command("test", own_study)[1]
    assert "has been used 2 times" in (own_study / "report/index.html").read_text()
    assert api.load_study(own_study).test.groupby("use").size().tolist() == [9, 12]


def test_the_test_split_must_be_the_studys(command, own_study, own_corpus):
    (own_corpus / "test/0.wav").unlink()
    code, _, err = command("test", own_study, "--data", own_corpus)
    assert code == 2 and "test clips have changed" in err and not (own_study / "test").exists()


def test_an_unfinished_study_does_not_spend_the_test_split(command, own_study):
    shutil.rmtree(own_study / "confirm/0000-seed1")
    assert "is unfinished" in command("test", own_study)[2] and not (own_study / "test").exists()


@pytest.mark.parametrize(
    "extension", [["budget.trials=12", "confirm=null"], ["confirm.seeds=3"]], ids=str
)
def test_an_extension_that_stops_before_ray_is_up_is_unfinished(
    finished_study, own_study, corpus, extension
):
    with (
        mock.patch.object(Workplace, "run_jobs", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        api.launch(finished_study.parent / "space.yaml", corpus, own_study, extension)
    assert api.status(own_study)["state"] == "stopped"
    with pytest.raises(InputError, match="is unfinished"):
        api.test(own_study)


def test_test_results_are_current_as_long_as_their_shortlist_is(finished_study, own_study, corpus):
    def headline_of_study():
        return " ".join(finding(api.load_study(own_study)))

    api.test(own_study)
    space, plan = (
        finished_study.parent / "space.yaml",
        api.load_study(own_study).ledger.confirmation,
    )
    launch_scripted(space, corpus, own_study, lambda *_: 0.0, ["budget.trials=9"])
    extended = api.load_study(own_study).ledger.confirmation
    StudyFolder(own_study).save_confirmation(replace(extended, finalists=plan.finalists[::-1]))
    assert "on the test split" in headline_of_study() and api.test(own_study)["uses"] == 1

    launch_scripted(space, corpus, own_study, lambda *_: 0.0, ["budget.trials=10", "confirm=null"])
    assert "an earlier shortlist" in headline_of_study()
    shutil.rmtree(own_study / "test")
    with mock.patch.object(reading, "report"):
        api.test(own_study)
    assert "an earlier shortlist" not in headline_of_study()


def test_a_shorter_shortlist_does_not_narrow_the_intervals(finished_study, own_study, corpus):
    first = api.test(own_study)["comparisons"]
    launch_here(
        finished_study.parent / "space.yaml", corpus, own_study, ["confirm.top=1"], report=False
    )
    assert api.test(own_study)["comparisons"] == first[:2]


def test_a_score_on_part_of_the_listed_clips_says_so_wherever_it_is_shown(
    command, own_corpus, tmp_path
):
    for index in range(5):
        (own_corpus / f"test/{index}.wav").unlink()
    (own_corpus / "validation/0.wav").unlink()
    space = write_space(tmp_path)
    study = launch_here(space, own_corpus, tmp_path / "study", report=False).folder.path
    assert "5 of 10 clips" in command("test", study)[1]
    status = command("status", study)[1]
    assert "5 of 10 clips" in status and "9 of 10 clips" in status
    page = (study / "report/index.html").read_text()
    assert "Scores on the test split (5 of 10 clips)" in page
    assert "On validation (9 of 10 clips)" in page
    line = ("train", "--space", space, "--data", own_corpus, "--out", tmp_path / "run")
    assert "9 of 10 clips" in command(*line)[1]


def test_the_exported_ensemble_is_the_one_that_was_tested(own_study, tmp_path):
    folder = StudyFolder.open(own_study)
    plan = folder.read_ledger().confirmation
    launch_here(own_study / "report/space.yaml", None, own_study, ["confirm.seeds=3"], report=False)
    # As when the time ends in the middle of a look: the third seed has run, and does not count.
    folder.save_confirmation(plan)
    tested = api.test(own_study)["ensembles"][0]
    path = api.export(own_study, tested["trial"], tmp_path / "all.safetensors", seeds="all")
    model = api.load_model(path)
    assert model.description.members == [1, 2]
    assert vars(model.description.decoding) == tested["decoding"]
