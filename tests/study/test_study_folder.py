"""What a launch does with a folder that exists."""

import contextlib
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from studies import contents, launch_here, launch_scripted, write_space

from sedstudy import api
from sedstudy.analysis.finding import finding
from sedstudy.cli.study_views import headline
from sedstudy.errors import InputError, Unfinished
from sedstudy.metrics.names import METRICS
from sedstudy.store.layout import MANIFEST
from sedstudy.store.locking import exclusive
from sedstudy.store.runs import Failure


@pytest.fixture
def relaunch(command, finished_study, own_study, corpus):
    return lambda *more, data=corpus: command(
        "launch",
        "--space",
        finished_study.parent / "space.yaml",
        "--data",
        data,
        "--out",
        own_study,
        *more,
    )


def test_the_tables_of_a_finished_study(finished_study):
    trials, front = (
        pd.read_parquet(finished_study / "report/trials.parquet"),
        pd.read_csv(finished_study / "report/pareto.csv"),
    )
    assert {
        "trial",
        "state",
        "epochs",
        "seed",
        "seconds",
        "on_front",
        "pooling.type",
        "optimizer.lr",
        *METRICS,
    } <= set(trials)
    assert trials.trial.tolist() == list(range(8)) and (trials.seconds > 0).all()
    assert front.trial.tolist() == trials.trial[trials.on_front].tolist() and set(front.state) == {
        "complete"
    }
    assert not list(finished_study.rglob("checkpoint-*")) and not list(
        finished_study.rglob(".writer-*")
    )
    assert not (finished_study / "test").exists()


def test_the_same_line_on_a_moved_study_with_moved_data_trains_nothing(
    relaunch, own_study, own_corpus
):
    before = contents(own_study / "trials")
    code, out, err = relaunch("--set", "resources.parallel=1", data=own_corpus)
    assert (code, "Nothing is left to train" in err, "8 of 8 trials" in out) == (0, True, True)
    assert contents(own_study / "trials") == before


@pytest.mark.parametrize(
    ("override", "shown"),
    [
        ("train.epochs=5", "train.epochs was 4 and is now 5"),
        ("loss.weak.weight=2", "loss.weak.weight was 1.0 and is now 2.0"),
        ("pruning=null", "pruning was"),
        ("sampler.seed=1", "sampler was"),
        ("baseline.pooling.type=max", 'baseline.pooling.type was "mean" and is now "max"'),
    ],
)
def test_a_changed_space_is_refused_with_the_difference(relaunch, own_study, override, shown):
    before = contents(own_study)
    code, _, err = relaunch("--set", override)
    assert code == 2 and shown in err
    assert contents(own_study) == before


def test_a_study_begun_under_other_pruning_defaults_resumes_with_its_own(relaunch, own_study):
    manifest = json.loads((own_study / MANIFEST).read_text())
    manifest["space"]["pruning"] = {"rungs": [0.2, 0.3, 0.7], "keep": 0.25}
    (own_study / MANIFEST).write_text(json.dumps(manifest))
    assert relaunch()[0] == 0
    assert json.loads((own_study / MANIFEST).read_text())["space"]["pruning"]["keep"] == 0.25
    assert [
        relaunch("--set", f"pruning.{change}")[0] for change in ("cautious=false", "keep=0.33")
    ] == [2, 2]


def test_a_study_begun_under_other_option_defaults_resumes_with_its_own(
    finished_study, own_study, corpus
):
    manifest = json.loads((own_study / MANIFEST).read_text())
    manifest["space"]["defaults"]["optimizer.warmup"] = 0.5
    manifest["space"]["type_defaults"]["matrix"]["crowd.lr_scale"] = 3.0
    (own_study / MANIFEST).write_text(json.dumps(manifest))
    space = finished_study.parent / "space.yaml"
    study = launch_here(space, corpus, own_study, ["budget.trials=9", "confirm=null"], report=False)
    assert [study.settings(8)[name] for name in ("optimizer.warmup", "crowd.lr_scale")] == [0.5, 3]


@pytest.mark.parametrize("content", ['{"epochs": 3}', '{"format_version": 1}', "[]", "no JSON"])
def test_train_leaves_a_folder_with_another_programs_run_json_alone(
    command, corpus, tmp_path, content
):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/run.json").write_text(content)
    (tmp_path / "mine/weights.safetensors").write_text("mine")
    before = contents(tmp_path / "mine")
    line = ("--space", write_space(tmp_path), "--data", corpus, "--out", tmp_path / "mine")
    code, _, err = command("train", *line)
    assert (code, "holds other files" in err, contents(tmp_path / "mine")) == (2, True, before)


def test_changed_data_is_refused_with_the_clips(relaunch, own_corpus):
    (own_corpus / "validation/4.wav").unlink()
    (own_corpus / "strong.tsv").write_text(
        (own_corpus / "strong.tsv").read_text() + "2.wav\t3.97\t3.99\tbeep\n"
    )
    code, _, err = relaunch(data=own_corpus)
    assert (
        code == 2
        and "1 with other audio or labels (2.wav)" in err
        and "validation clips have changed: 1 gone (4.wav)" in err
    )


def test_a_second_launch_on_a_live_folder_is_refused(relaunch, own_study):
    with exclusive(own_study):
        code, _, err = relaunch()
    assert code == 2 and "in use by another" in err


@pytest.mark.parametrize("verb", ["launch", "train"])
def test_a_folder_of_other_files_is_never_used(command, corpus, tmp_path, verb):
    (tmp_path / "mine/data").mkdir(parents=True)
    code, _, err = command(
        verb, "--space", write_space(tmp_path), "--data", corpus, "--out", tmp_path / "mine"
    )
    assert code == 2 and "holds other files" in err
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["data"]


def test_a_study_from_a_later_release_is_refused(command, own_study):
    (own_study / "study.json").write_text(json.dumps({"format_version": 99}))
    assert "Upgrade sedstudy" in command("status", own_study)[2]


def test_status_and_report_need_neither_audio_torch_nor_ray(own_study):
    manifest = json.loads((own_study / "study.json").read_text())
    (own_study / "study.json").write_text(json.dumps(manifest | {"data": "/gone"}))
    shutil.rmtree(own_study / "report")
    script = (
        "import sys; from sedstudy import api; api.report(sys.argv[1]); "
        "print(api.status(sys.argv[1])['state'], {'torch', 'ray'} & set(sys.modules))"
    )
    assert (
        subprocess.run(
            [sys.executable, "-c", script, own_study], capture_output=True, text=True
        ).stdout
        == "finished set()\n"
    )
    assert api.export(own_study, 0, own_study / "model").exists()
    with pytest.raises(InputError, match="no longer at /gone"):
        api.test(own_study)


def test_status(command, finished_study):
    status = json.loads(command("status", finished_study, "--json")[1])
    assert (
        status["state"],
        sum(status["trials"].values()),
        status["confirmation"],
        status["provisional"],
    ) == (
        "finished",
        8,
        {"done": 6, "planned": 6},
        False,
    )
    assert command("status", finished_study, "--watch")[1] == command("status", finished_study)[1]


def test_a_study_in_which_every_trial_diverges_says_so(corpus, tmp_path):
    with pytest.raises(Unfinished, match=r"(?s)No trial is complete.*stopped being finite"):
        launch_here(
            write_space(
                tmp_path,
                {"optimizer.lr": {"values": [1e30, 1e31]}},
                baseline={"optimizer.lr": 1e30},
                sampler={"type": "grid"},
            ),
            corpus,
            tmp_path / "study",
        )
    assert "No trial is complete" in (tmp_path / "study/report/index.html").read_text()


def test_a_finalists_space_file_trains_that_trial_again(command, finished_study, tmp_path):
    study = api.load_study(finished_study)
    number = study.ledger.confirmation.finalists[0]
    line = (
        "train",
        "--space",
        finished_study / f"report/finalists/trial-{number:04d}.yaml",
        "--out",
        tmp_path / "run",
    )
    assert json.loads(command(*line, "--json")[1])["metrics"] == study.records[number].metrics
    assert "differs in train.epochs" in command(*line, "--set", "train.epochs=9")[2]
    assert command("export", tmp_path / "run", "--out", tmp_path / "model")[0] == 0


def test_the_reports_space_file_is_the_same_study(command, own_study):
    assert (
        "Nothing is left to train"
        in command("launch", "--space", own_study / "report/space.yaml", "--out", own_study)[2]
    )


def test_the_report_of_a_launch_that_gave_up_says_that_it_stopped(corpus, tmp_path):
    space = write_space(
        tmp_path, {"optimizer.lr": {"min": 0.001, "max": 0.1}}, budget={"trials": 9}
    )
    with pytest.raises(Unfinished, match="in a row"):
        launch_scripted(
            space,
            corpus,
            tmp_path / "study",
            lambda *_: Failure("crashed", "No driver."),
            report=True,
        )
    assert "The study stopped before its end" in (tmp_path / "study/report/index.html").read_text()


def test_a_changed_split_is_refused(own_corpus, tmp_path):
    for seed in (0, 1):
        (own_corpus / "dataset.yaml").write_text(
            f"train: {{strong: {{audio: strong, labels: strong.tsv}}}}\n"
            f"split: {{validation: 0.4, seed: {seed}}}"
        )
        with pytest.raises(InputError, match="split was") if seed else contextlib.nullcontext():
            launch_here(write_space(tmp_path), own_corpus, tmp_path / "study", report=False)


def test_a_baseline_off_the_axes_is_reported_with_all_its_differences(corpus, tmp_path):
    axes = {"train.steps_per_epoch": {"min": 1, "max": 3}, "train.epochs": 1}
    space = write_space(
        tmp_path,
        axes,
        baseline={"train.epochs": 2},
        budget={"trials": 2},
        confirm={"top": 1, "seeds": 2},
    )
    study = launch_here(space, corpus, tmp_path / "study")
    assert ", train.epochs 1" in (study.folder.path / "report/tables/validation.csv").read_text()


def test_a_study_that_learned_nothing_says_so(corpus, tmp_path, finished_study):
    space = write_space(tmp_path, {"eval.thresholds": 0.99}, objectives={"event_f1": "maximize"})
    untrained = launch_here(space, corpus, tmp_path / "study", report=False)
    assert "too little training" in " ".join(finding(untrained))
    assert "too little training" not in " ".join(finding(api.load_study(finished_study)))


def test_a_stopped_study_has_no_running_trials(finished_study):
    status = api.status(finished_study) | {"state": "stopped", "trials": {"running": 2}}
    assert "(2 unfinished)" in headline(status)
