"""What whole studies report, on scripted scores whose right reading is known."""

import random
from dataclasses import replace

import pandas as pd
import pytest
from studies import launch_scripted, plan_for, write_space

from sedstudy.analysis.associations import associations
from sedstudy.analysis.effects import Replication, effects_of, estimate_effects
from sedstudy.analysis.finding import finding, name_trial
from sedstudy.analysis.mistakes import featured_run
from sedstudy.analysis.naming import show_value, show_values
from sedstudy.analysis.status import status_of, worker_seconds
from sedstudy.config.axis import Axis
from sedstudy.errors import Unfinished
from sedstudy.report.result_charts import means_charts
from sedstudy.report.table import ResultTable
from sedstudy.search.importance import importances
from sedstudy.stats.intervals import RunScores
from sedstudy.store.runs import Failure
from sedstudy.study.space_files import study_space

ONE = {"objectives": {"psds1": "maximize"}}
GRID = ONE | {"sampler": {"type": "grid"}, "pruning": None, "confirm": {"top": "all", "seeds": 3}}
RATE = {"optimizer.lr": {"min": 0.001, "max": 0.05, "log": True}}
POOLING = {"pooling.type": {"values": ["mean", "max"]}}
OUT_OF_MEMORY = Failure("out_of_memory", "Out of memory.")


@pytest.fixture
def launch(tmp_path, corpus):
    def run(parameters, score, folder="study", **keys):
        return launch_scripted(
            write_space(tmp_path, parameters, **keys), corpus, tmp_path / folder, score
        )

    return run


def of_settings(truth):
    return lambda job, epoch: truth(job.settings) + random.Random(str(job.run)).gauss(0, 0.0005)


def estimates(study):
    return {one.term: round(one.interval.difference, 2) for one in effects_of(study)[0]}


def test_values_that_round_alike_stay_apart(launch):
    truth = {0.999: 0.3, 0.9995: 0.4, 0.9999: 0.2}
    axis = "train.teacher_decay"
    study = launch(
        {axis: {"values": list(truth)}}, of_settings(lambda settings: truth[settings[axis]]), **GRID
    )
    assert estimates(study) == {
        f"{axis}: 0.9995 against 0.999": 0.1,
        f"{axis}: 0.9999 against 0.999": -0.1,
    }
    assert associations(study).value.tolist() == ["0.999", "0.9995", "0.9999"]
    assert f": {axis} 0.9995." in finding(study)[0]
    assert ResultTable("", "", pd.DataFrame({axis: [0.9999]})).rows == [[("0.9999", 0.9999)]]


def test_drawn_values_are_short_and_never_rounded_to_one():
    assert list(map(show_value, [1 / 300, 1 - 1 / 3000, 2.0, 1250.5])) == [
        "0.00333",
        "0.999667",
        "2",
        "1250.5",
    ]
    assert show_values([0.3, 0.1 + 0.2]) == ["0.3", "0.30000000000000004"]


@pytest.mark.parametrize(
    ("fixed", "spelt_out", "trials"),
    [
        ({}, {}, 4),
        ({}, {"loss.strong.gamma": 2.0}, 4),
        ({}, {"loss.strong.gamma": 3.0}, 5),
        ({"embeddings.frame_seconds": 0.5}, {"embeddings.frame_seconds": 0.064}, 4),
    ],
    ids=["plain", "its type's default", "another value", "an option that cannot act"],
)
def test_a_grids_effects_do_not_depend_on_what_its_baseline_spells_out(
    launch, fixed, spelt_out, trials
):
    def truth(settings):
        both = (settings["loss.strong.type"], settings["pooling.type"]) == ("focal", "max")
        return 0.3 + 0.2 * both + 0.3 * (settings.get("loss.strong.gamma") == 3)

    axes = {"loss.strong.type": {"values": ["bce", "focal"]}} | POOLING
    study = launch(
        fixed | axes, of_settings(truth), baseline={"loss.strong.type": "focal"} | spelt_out, **GRID
    )
    assert estimates(study) == {
        "strong loss: bce against focal": -0.1,
        "pooling: max against mean": 0.1,
        "strong loss bce with pooling max": -0.2,
    }
    names = {name_trial(study, trial.trial) for trial in study.records}
    assert len(names) == trials and f"pooling max{', loss.strong.gamma 2' * (trials == 5)}" in names


def test_an_option_that_changes_where_its_when_fails_is_named(launch):
    axes = POOLING | {
        "model.attention": {"values": ["none", "time"], "when": {"pooling.type": "mean"}}
    }
    score = of_settings(lambda settings: 0.3 + 0.1 * (settings["model.attention"] == "class"))
    study = launch(axes, score, baseline={"model.attention": "none"}, **GRID)
    assert "Use trial 1: pooling max, attention class." in finding(study)[0]
    assert estimates(study) == {
        "pooling: max against mean (includes the change in attention)": 0.1,
        "attention: time against none": 0,
    }


def test_a_baseline_that_sets_an_axis_where_its_when_fails_is_no_cell_of_the_grid(launch):
    axes = POOLING | {
        "model.attention": {"values": ["class", "time"], "when": {"pooling.type": "mean"}}
    }
    score = of_settings(lambda settings: 0.3 - 0.1 * (settings["model.attention"] == "none"))
    study = launch(axes, score, baseline={"pooling.type": "max", "model.attention": "none"}, **GRID)
    assert list(estimates(study).values()) == [0, 0]
    assert "attention class" in {name_trial(study, trial.trial) for trial in study.records}


def test_a_value_that_trains_as_an_unlisted_one_is_a_level_of_its_own():
    truth = {"matrix": 0.3, "scale": 0.4, "none": 0.7}
    axis, points = (
        Axis("crowd.type", ["matrix", "scale", "majority"]),
        [{"crowd.type": kind} for kind in truth],
    )
    outcomes = [[{"psds1": score} for score in truth.values()]] * 2
    assert {
        one.term: one.interval.difference
        for one in estimate_effects(
            [axis],
            points,
            [[RunScores(one, None) for one in own] for own in zip(*outcomes, strict=True)],
            ONE["objectives"],
            {},
            Replication(),
        )
    } == {
        "crowd: scale against matrix": 0.1,
        "crowd: none against matrix": 0.4,
    }


def test_associations_leave_out_a_baseline_that_differs_off_the_axes(launch):
    keys = ONE | {"baseline": {"train.epochs": 4}, "budget": {"trials": 3}}
    study = launch(POOLING, lambda job, epoch: job.settings["train.epochs"] / 10, **keys)
    assert associations(study).psds1.tolist() == [0.2, 0.2]


def test_a_repeated_baseline_is_not_its_own_rival(launch):
    def score(job, epoch):
        return 0.3 + (job.run.trial == 1) * {1: 0.03, 2: 0.04, 3: 0.053}.get(job.run.seed, 0.04)

    keys = ONE | {"budget": {"trials": 2}, "confirm": {"top": 1, "seeds": 3}}
    undisturbed = launch(RATE, score, "undisturbed", **keys)
    launch(
        RATE,
        lambda job, epoch: OUT_OF_MEMORY if job.run == (0, 0, "search") else score(job, epoch),
        **keys,
    )
    repeated = launch(RATE, score, **keys)
    assert repeated.comparison_records == undisturbed.comparison_records
    assert repeated.trials.state.tolist() == ["complete", "complete"]


@pytest.mark.parametrize("failures", [1, 2])
def test_a_repeat_keeps_the_rungs_that_it_passed_and_is_counted_once(launch, failures):
    def is_slow_starter(job):
        return job.run.trial == 1

    def score(job, epoch):
        return (
            0.9 * (epoch == 10)
            if is_slow_starter(job)
            else (0.3 + job.run.trial / 100) * epoch / 10
        )

    def failing(job, epoch):
        return OUT_OF_MEMORY if is_slow_starter(job) and epoch == 10 else score(job, epoch)

    parameters, keys = (
        RATE | {"train.epochs": 10},
        ONE | {"budget": {"trials": 8}, "sampler": {"type": "random"}},
    )
    undisturbed = launch(parameters, score, "undisturbed", **keys)
    for _ in range(failures):
        launch(parameters, failing, **keys)
    repeated = launch(parameters, score, **keys)
    assert repeated.front.psds1.tolist() == undisturbed.front.psds1.tolist() == [0.9]
    assert worker_seconds(repeated)["training"] == worker_seconds(undisturbed)["training"]
    assert repeated.trials.seconds.sum() == undisturbed.trials.seconds.sum()
    assert finding(repeated)[0] == finding(undisturbed)[0]
    pd.testing.assert_frame_equal(associations(repeated), associations(undisturbed))


def test_the_front_comes_before_a_trial_that_only_the_baseline_dominates(launch):
    scores = [(0.4, 0.6), (0.39, 0.59), (0.45, 0.3), (0.2, 0.65)]
    keys = {"pruning": None, "budget": {"trials": 4}, "confirm": {"top": 2, "seeds": 2}}
    keys["sampler"] = {"type": "random"}
    study = launch(RATE, lambda job, epoch: scores[job.run.trial], **keys)
    assert study.ledger.confirmation.finalists == [2, 3]

    study.folder.save_confirmation(replace(study.ledger.confirmation, finalists=[1, 2]))
    relaunched = launch(RATE, lambda job, epoch: scores[job.run.trial], **keys)
    assert relaunched.ledger.confirmation.finalists == [1, 2], (
        "stored finalists are not chosen again"
    )


@pytest.mark.parametrize(
    ("kernels", "baseline"),
    [({"values": [2, 8]}, {}), (8, {"model.basis_kernels": 4})],
    ids=["searched", "fixed"],
)
def test_a_baseline_is_a_cell_whatever_its_idle_options_are(launch, kernels, baseline):
    axes = {
        "model.block": {"values": ["plain", "frequency_dynamic"]},
        "model.basis_kernels": kernels,
    } | POOLING
    score = of_settings(
        lambda one: 0.3 + 0.2 * (one["model.block"] != "plain" and one["pooling.type"] == "max")
    )
    assert [
        size for size in estimates(launch(axes, score, baseline=baseline, **GRID)).values() if size
    ] == [
        0.1,
        0.1,
        0.2,
    ]


def test_a_merged_cell_counts_for_every_combination_that_it_stands_for(launch):
    axes = {
        "loss.weak.weight": {"values": [0, 1, 2]},
        "loss.consistency.weight": {"values": [0, 2]},
        "pooling.type": {"values": ["mean", "max", "auto"]},
    }
    score = of_settings(
        lambda one: 0.3 + 0.3 * (one["loss.weak.weight"] == one["loss.consistency.weight"] == 2)
    )
    assert {
        term: size for term, size in estimates(launch(axes, score, **GRID)).items() if size
    } == {
        "weak weight: 2 against 1": 0.15,
        "consistency weight: 0 against 2": -0.1,
    }


@pytest.mark.parametrize("from_strong", [True, {"values": [False, True]}], ids=str)
def test_axes_that_switch_each_other_off_give_no_effects(tmp_path, own_corpus, from_strong):
    (own_corpus / "dataset.yaml").write_text(
        "train: {crowd: {audio: crowd, labels: crowd.tsv}}\n"
        "validation: {audio: validation, labels: validation.tsv}"
    )
    axes = {
        "loss.strong.weight" if from_strong is True else "loss.weak.weight": {"values": [0, 1]},
        "loss.weak.from_strong": from_strong,
        "crowd.type": {"values": ["none", "scale"]},
    }
    study = launch_scripted(
        write_space(tmp_path, axes, **GRID), own_corpus, tmp_path / "study", lambda *_: 0.3
    )
    effects, reason = effects_of(study)
    assert not effects and "switch each other off" in reason


def test_fewer_seeds_do_not_hide_a_crash(launch):
    for seeds in (3, 2):
        with pytest.raises(Unfinished, match="trial 1 seed 3"):
            launch(
                RATE,
                lambda job, _: Failure("crashed", "KeyError") if job.run[:2] == (1, 3) else 0.3,
                budget={"trials": 2},
                confirm={"top": 1, "seeds": seeds},
            )


def test_axes_that_cannot_be_told_apart_give_no_effects_even_beside_a_when():
    axes = [Axis("a", [0, 1]), Axis("b", [0, 1]), Axis("c", [0, 1], when={"a": [1]})]
    points = [{"a": 0, "b": 0}, {"a": 1, "b": 1, "c": 0}, {"a": 1, "b": 1, "c": 1}] * 4
    assert (
        estimate_effects(
            axes,
            points,
            [[RunScores({"psds1": point["b"]}, None)] for point in points],
            ONE["objectives"],
            {},
            Replication(),
        )
        == []
    )


def test_importance_passes_over_idle_options_and_tied_objectives(launch):
    axes = {
        "model.block": {"values": ["plain", "frequency_dynamic"]},
        "model.basis_kernels": {"values": [2, 4, 8]},
        "pooling.type": {"values": ["mean", "max", "auto", "linear_softmax", "exp_softmax"]},
    }
    study = launch(
        axes,
        lambda job, _: (0.3 + 0.1 * (job.settings["model.block"] == "plain"), 0.5),
        sampler={"type": "grid"},
        pruning=None,
    )
    assert (
        importances(study.records, study.axes, "psds1", "maximize").get("model.basis_kernels", 0)
        < 0.01
    )
    assert importances(study.records, study.axes, "psds2", "maximize") == {}


def test_a_finalist_that_lost_a_seed_stays_marked_and_fewer_seeds_do_not_hide_it(launch):
    def score(job, epoch):
        lucky = [0.3, 0.5, 0.29][job.run.trial] + random.Random(str(job.run)).gauss(0, 0.01)
        return Failure("diverged", "Not finite.") if job.run[:2] == (1, 3) else lucky

    for seeds in (3, 2):
        study = launch(
            RATE,
            score,
            **ONE,
            budget={"trials": 3},
            pruning=None,
            confirm={"top": 2, "seeds": seeds},
        )
        assert study.ledger.confirmation.seeds == [1, 2, 3] and len(study.failed_runs) == 1
        assert "The closest is trial 2" in finding(study)[0]
        assert "No verdict, because a seed failed: trial 1." in finding(study)
        assert [series.labels for series in means_charts(study, ("trial", "psds1"))[0].series] == [
            ["0"],
            ["2"],
        ]
        assert featured_run(study).trial != 1


def test_the_reports_space_file_repeats_what_ran(launch, tmp_path):
    parameters = {
        "crowd.type": {"values": ["none", "scale"]},
        "crowd.lr_scale": 2,
        "loss.strong.weight": 0,
    } | RATE
    for trials in (3, 2):
        study = launch(parameters, lambda *_: 0.3, budget={"trials": trials})
    (tmp_path / "again.yaml").write_text(study_space(study.manifest, study.ledger))
    again = plan_for(tmp_path / "again.yaml", None)
    assert (again.spec.budget.trials, again.space.baseline.settings) == (3, study.settings(0))
    assert status_of(study)["planned_trials"] == 3
