"""From a launch to a recommendation, with scripted scores."""

import json

import numpy as np
import pytest
from studies import launch_scripted, run_without_ray, write_space

from sedstudy import api
from sedstudy.errors import InputError
from sedstudy.store.runs import Failure
from sedstudy.study.workplace import Workplace

AXES = {
    "pooling.type": {"values": ["mean", "max"]},
    "loss.strong.type": {"values": ["bce", "balanced"]},
    "crowd.type": {"values": ["none", "scale"]},
}
AUTO = {"top": 3, "seeds": "auto", "runs": 30}


def scores(gain_of, deviation=0.01):
    def score(job, epoch):
        random = np.random.default_rng([job.run.trial, job.run.seed])
        return tuple(0.4 + np.array(gain_of(job)) + random.normal(0, deviation, 2))

    return score


def max_pooling_helps(job):
    return 0.2 * (job.settings["pooling.type"] == "max")


def launch(tmp_path, corpus, score, overrides=(), **keys):
    keys = {"sampler": {"type": "grid"}, "pruning": None, "confirm": AUTO} | keys
    space = write_space(tmp_path, AXES | {"train.epochs": 1}, **keys)
    return launch_scripted(space, corpus, tmp_path / "study", score, overrides)


def test_a_clear_winner_takes_the_first_look_and_is_recommended(tmp_path, corpus, command):
    study = launch(tmp_path, corpus, scores(max_pooling_helps))
    assert study.settings(study.recommended)["pooling.type"] == "max"
    assert set(study.comparisons.verdict) == {"better"}
    assert len(study.ledger.reruns) == 3 + 2 * 4
    assert len(study.confirmation) == 8, "the race's runs are no evidence"
    assert (
        json.loads(command("status", study.folder.path, "--json")[1])["recommended"]
        == study.recommended
    )
    assert f"\nUse trial {study.recommended}: " in command("status", study.folder.path)[1]


def test_without_a_winner_the_baseline_stands_and_the_gain_has_a_bound(tmp_path, corpus):
    study = launch(tmp_path, corpus, scores(lambda job: 0), ablate={"runs": 8})
    answer = " ".join(api.status(study.folder.path)["answer"])
    assert study.recommended == 0 and not study.ledger.ablations
    assert answer.startswith("Keep the baseline") and "any gain is under 0.0" in answer
    assert len(study.ledger.reruns) <= AUTO["runs"]


def test_more_runs_go_on_from_the_last_look(tmp_path, corpus):
    def small_gain(job):
        alternating = 0.03 * (-1) ** job.run.seed
        return 0.02 + alternating if job.run.trial else -alternating

    score = scores(small_gain, 0.001)
    first = launch(tmp_path, corpus, score, {"confirm.runs": 11}).confirmation
    again = launch(tmp_path, corpus, score, {"confirm.runs": 20}).confirmation
    assert (len(first), len(again)) == (8, 16)
    assert len(again.merge(first)) == 8


def test_a_real_trade_off_keeps_a_second_leader(tmp_path, corpus):
    def trade_off(job):
        is_max = job.settings["pooling.type"] == "max"
        return (0, 0) if job.run.trial == 0 else (0.3, 0.1) if is_max else (0.1, 0.3)

    study = launch(tmp_path, corpus, scores(trade_off), {"confirm.top": 4})
    poolings = {study.settings(trial)["pooling.type"] for trial in study.comparisons.trial}
    assert poolings == {"mean", "max"}


def test_the_ablation_credits_the_change_that_did_it(tmp_path, corpus):
    def gain(job):
        others = (job.settings["crowd.type"] == "scale") + (
            job.settings["loss.strong.type"] != "bce"
        )
        return max_pooling_helps(job) + 0.05 * others * (job.run.purpose != "ablation")

    study = launch(tmp_path, corpus, scores(gain), ablate={"runs": 16})
    effects = study.ablation[study.ablation.objective == "psds1"].set_index("change")
    assert effects.verdict.to_dict() == {
        "pooling max": "better",
        "crowd scale": "cannot tell",
        "strong loss balanced": "cannot tell",
    }
    assert effects.difference["pooling max"] == pytest.approx(0.2, abs=0.02)
    assert api.status(study.folder.path)["ablations"][0]["simplest"] == {"pooling.type": "max"}
    ablated = [run for run in study.ledger if run.purpose == "ablation"]
    assert len({run.seed for run in ablated}) == 16
    assert all(
        ("crowd.input" in run.settings) == (run.settings["crowd.type"] == "scale")
        for run in ablated
    )


def test_a_failed_ablation_run_leaves_no_effects(tmp_path, corpus):
    def score(job, epoch):
        if job.run.purpose == "ablation" and job.run.seed == 1100:
            return Failure("diverged", "The loss stopped being finite.")
        return scores(max_pooling_helps)(job, epoch)

    study = launch(tmp_path, corpus, score, ablate={"runs": 8, "trial": 1})
    assert study.ablation.empty
    assert "1 of its 8 runs failed" in api.status(study.folder.path)["answer"][-1]


def test_a_collapsed_run_is_named_and_is_not_shown_as_the_score(tmp_path, corpus, command):
    def gain(job):
        return -0.35 if job.run == (0, 0, "search") else max_pooling_helps(job)

    study = launch(tmp_path, corpus, scores(gain))
    status = api.status(study.folder.path)
    assert status["collapsed"] == [{"trial": 0, "seed": 0, "purpose": "search"}]
    assert status["baseline"]["metrics"]["psds1"] == pytest.approx(0.4, abs=0.03)
    assert "its search run collapsed" in command("status", study.folder.path)[1]


def test_each_cell_of_a_grid_gets_seeds_of_its_own(tmp_path, corpus):
    confirm = {"top": "all", "seeds": "auto", "runs": 24}
    study = launch(tmp_path, corpus, scores(max_pooling_helps), confirm=confirm)
    assert study.confirmation.seed.nunique() == len(study.confirmation) == 24


def test_each_further_look_at_set_seeds_has_half_the_error_rate(tmp_path, corpus):
    score = scores(max_pooling_helps)
    for looks, seeds in enumerate((3, 5, 8)):
        study = launch(tmp_path, corpus, score, confirm={"top": 1, "seeds": seeds})
        assert study.ledger.confirmation.earlier_looks == looks


def test_finalists_by_hand_and_comparing_them(tmp_path, corpus, command):
    study = launch(
        tmp_path, corpus, scores(max_pooling_helps), confirm={"trials": [3, 1], "seeds": 3}
    )
    assert list(study.comparisons.trial.unique()) == [3, 1]
    code, out, _ = command("compare", study.folder.path, "--trials", "3", "1", "--json")
    row = json.loads(out)["comparisons"][0]
    means = study.confirmation.groupby("trial").psds1.mean()
    assert (code, row["system"], row["against"]) == (0, "trial 1", "trial 3")
    assert row["difference"] == pytest.approx(means[1] - means[3])
    with pytest.raises(InputError, match="no trial 30"):
        launch(tmp_path, corpus, scores(max_pooling_helps), confirm={"trials": [30]})


def test_a_winner_stays_when_the_search_is_extended_and_lucky_trials_come(tmp_path, corpus):
    def gain(job):
        is_lucky = job.run.trial > 2 and job.run.purpose != "confirmation"
        return 0.3 if is_lucky else 0.1 * (job.run.trial == 1)

    for trials in (3, 8):
        study = launch(tmp_path, corpus, scores(gain), budget={"trials": trials})
        assert study.recommended == 1
    assert 1 not in study.ledger.confirmation.finalists


def test_a_finalist_that_crashes_in_the_race_drops_out(tmp_path, corpus):
    crashed = []

    def score(job, epoch):
        if job.run.purpose == "race" and not crashed:
            crashed.append(job.run.trial)
            return Failure("crashed", "No such layer.")
        return scores(max_pooling_helps)(job, epoch)

    study = launch(tmp_path, corpus, score)
    assert study.state == "finished" and study.recommended not in (0, *crashed)


def test_named_finalists_are_not_kept_for_the_top_ones(tmp_path, corpus):
    score = scores(lambda job: job.run.trial / 20)
    launch(tmp_path, corpus, score, confirm={"trials": [1, 2], "seeds": 2})
    study = launch(tmp_path, corpus, score, confirm={"top": 2, "seeds": 2})
    assert sorted(study.ledger.confirmation.finalists) == [6, 7]


def test_the_ablate_command_runs_only_its_ablation_and_stores_no_request(own_study, monkeypatch):
    monkeypatch.setattr(Workplace, "run_jobs", run_without_ray)
    before = api.load_study(own_study)
    result = api.ablate(own_study, 1, runs=8)
    after = api.load_study(own_study)
    assert len(after.ledger.reruns) - len(before.ledger.reruns) == result["runs"] == 8
    assert result["effects"] and after.manifest.ablate is None and after.state == "finished"
    with pytest.raises(InputError, match="not the baseline"):
        api.ablate(own_study, 0)
