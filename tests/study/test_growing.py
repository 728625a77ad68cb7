"""Studies that grow, reuse another's runs, or name their configurations."""

import pytest
from studies import launch_here, launch_scripted, write_space

from sedstudy import api
from sedstudy.analysis.finding import name_trial
from sedstudy.config.space_file import load_space_file
from sedstudy.errors import InputError

AXES = {
    "pooling.type": {"values": ["mean", "max"]},
    "optimizer.lr": {"min": 0.01, "max": 0.03, "log": True},
    "train.epochs": 4,
}


@pytest.fixture
def launch(tmp_path, corpus):
    started = []

    def score(job, epoch):
        started.extend([job.run] * (epoch == 1))
        return 0.3 + job.settings["optimizer.lr"] + job.run.seed % 7 / 1000

    def run(changes=None, **keys):
        started.clear()
        keys = {"budget": {"trials": 6}, "confirm": {"top": 1, "seeds": 2}} | keys
        space = write_space(tmp_path, AXES | (changes or {}), **keys)
        return launch_scripted(space, corpus, tmp_path / "study", score)

    run.started = started
    return run


def test_a_value_a_wider_range_and_four_more_trials(launch):
    before = launch()
    wider = {
        "pooling.type": {"values": ["mean", "max", "auto"]},
        "optimizer.lr": {"min": 0.001, "max": 0.1, "log": True},
    }
    after = launch(wider, budget={"trials": 10})
    assert [run.trial for run in launch.started if run.purpose == "search"] == [6, 7, 8, 9]
    assert all(after.ledger[run.name].metrics == run.metrics for run in before.ledger)
    assert after.trials.drop(columns="on_front")[:6].equals(before.trials.drop(columns="on_front"))
    assert after.manifest.space.axes["optimizer.lr"]["max"] == 0.1


def test_a_new_axis_keeps_the_baseline_and_the_old_trials_have_their_value_on_it(launch):
    launch()
    for trials in (7, 8):
        study = launch({"model.rnn_size": {"values": [4, 8, 12]}}, budget={"trials": trials})
        assert study.trials["model.rnn_size"][:6].tolist() == [8] * 6
        assert study.ledger.baseline.settings["model.rnn_size"] == 8


def test_a_narrower_range_deletes_nothing(launch):
    launch()
    study = launch({"optimizer.lr": {"min": 0.0101, "max": 0.0102}}, budget={"trials": 8})
    assert len(study.records) == 8
    assert study.trials["optimizer.lr"][6:].between(0.0101, 0.0102).all()


def test_a_stored_objective_can_be_added_and_that_counts_as_another_look(launch):
    launch(objectives={"psds1": "maximize"})
    study = launch(objectives={"psds1": "maximize", "map": "maximize"}, budget={"trials": 8})
    assert list(study.comparisons.objective) == ["psds1", "map"]
    assert study.ledger.confirmation.earlier_looks >= 1


@pytest.mark.parametrize(
    ("changes", "keys", "cause"),
    [
        ({"model.rnn_size": 4}, {}, "model.rnn_size was 8 and is now 4"),
        ({}, {"baseline": {"pooling.type": "max"}}, "baseline.pooling.type"),
        ({}, {"objectives": {"psds(dtc=0.5)": "maximize"}}, "were not scored on"),
    ],
)
def test_what_makes_scores_incomparable_is_refused(launch, changes, keys, cause):
    launch()
    with pytest.raises(InputError, match=cause):
        launch(changes, **keys)


@pytest.mark.parametrize(
    "include",
    [
        {"ours": {"pooling.type": "auto", "model": {"rnn_size": 4}}},
        [{"name": "ours", "pooling.type": "auto", "model.rnn_size": 4}],
    ],
)
def test_named_configurations_run_first_and_only_once(launch, include):
    launch(include=include)
    study = launch(include=include, budget={"trials": 7})
    assert [trial.label for trial in study.records] == ["", "ours", *[""] * 5]
    assert study.records[1].state == "complete"
    assert name_trial(study, 1) == "ours (pooling auto, model.rnn_size 4)"


def test_reuse_trains_only_the_new_cells_and_takes_no_chosen_run_as_fresh(tmp_path, corpus):
    def grid(name, poolings, seed, **more):
        parameters = {"pooling.type": {"values": poolings}, "train.epochs": 1, "train.seed": seed}
        keys = {"sampler": {"type": "grid"}, "confirm": {"top": "all", "seeds": 2}}
        space = write_space(tmp_path, parameters, **keys)
        study = launch_here(space, corpus, tmp_path / name, report=False, **more)
        runs = {(run.settings["pooling.type"], run.seed): run for run in study.ledger}
        return runs, {key for key, run in runs.items() if not run.inherited_epochs}

    first, _ = grid("first", ["mean", "max"], 1)
    second, trained = grid("second", ["mean", "max", "auto"], 1, reuse=tmp_path / "first")
    assert trained == {("auto", 1), ("auto", 2), ("auto", 3)}
    assert all(second[key].metrics == run.metrics for key, run in first.items())
    api.export(tmp_path / "second", 0, tmp_path / "model.safetensors")

    _, trained = grid("third", ["mean", "max"], 0, reuse=tmp_path / "first")
    assert trained == {(pooling, seed) for pooling in ("mean", "max") for seed in (0, 1)}


def test_the_reports_space_has_the_defaults_that_the_study_used(finished_study):
    study = api.load_study(finished_study)
    written = load_space_file(finished_study / "report/space.yaml").spec.parameters
    unwritten = study.settings(0).keys() - written.keys()
    assert written["train.event_share"] == 0.75
    assert unwritten <= {"eval.thresholds"}.union(*study.manifest.space.type_defaults.values())
