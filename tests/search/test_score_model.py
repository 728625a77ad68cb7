"""The default search, on made-up scores whose truth is known."""

import itertools

import numpy as np
import pytest
from studies import launch_scripted, read_study, write_space

from sedstudy import api
from sedstudy.config.space_file import Confirm
from sedstudy.search.finalists import Selector
from sedstudy.search.phase import Moment
from sedstudy.search.scheduler import Scheduler
from sedstudy.search.score_model import ScoreModel
from sedstudy.store.ledger import Ledger
from sedstudy.store.runs import Rung, RunRecord

OBJECTIVES = {"psds1": "maximize"}
AXES = {
    "pooling.type": {"values": ["mean", "max", "auto"]},
    "loss.strong.type": {"values": ["bce", "balanced"]},
    "loss.weak.type": {"values": ["bce", "balanced"]},
    "optimizer.muon": {"values": [False, True]},
}
RATES = {"optimizer.lr": {"min": 1e-4, "max": 1e-1, "log": True}}


def study_of(folder, axes, **keys):
    file, space = read_study(write_space(folder, axes, objectives=OBJECTIVES, **keys))
    return space, file.spec


def ledger_of(space, score):
    """Every cell as a complete trial."""
    trials = [
        RunRecord(number, "search", cell.settings, cell.chosen, cell.acting, number == 0, "")
        for number, cell in enumerate(space.cells())
    ]
    for trial in trials:
        trial.state = "complete"
        trial.metrics = {"psds1": score(trial.chosen)}
    return Ledger(trials)


def test_a_lucky_trial_loses_to_one_that_its_like_bear_out(tmp_path):
    space, _ = study_of(tmp_path, AXES)
    noise = np.random.default_rng(0)
    ledger = ledger_of(
        space, lambda chosen: 0.3 + 0.08 * chosen["optimizer.muon"] + noise.normal(0, 0.02)
    )
    lucky = [trial for trial in ledger.trials if not trial.chosen["optimizer.muon"]][-1]
    lucky.metrics = {"psds1": 0.43}
    assert Selector(OBJECTIVES).finalists(ledger, Confirm(top=1)) == [lucky.trial]
    finalists = Selector(OBJECTIVES, space).finalists(ledger, Confirm(top=4))
    assert all(ledger.trials[trial].chosen["optimizer.muon"] for trial in finalists)


def test_a_pruned_trial_counts_with_the_score_that_it_was_heading_for(tmp_path):
    space, _ = study_of(tmp_path, AXES)
    levels = {"mean": 0.5, "max": 0.4, "auto": 0.35}
    ledger = ledger_of(space, lambda chosen: levels[chosen["pooling.type"]])
    for trial in ledger.trials:
        goes_on = trial.chosen["pooling.type"] != "auto"
        trial.rungs = {0: Rung(1, {"psds1": trial.metrics["psds1"] / 2}, goes_on)}
        if not goes_on:
            trial.state = "pruned"
            trial.metrics = {}
    model = ScoreModel(space, OBJECTIVES, ledger.trials)
    expected = [levels[trial.chosen["pooling.type"]] for trial in ledger.trials]
    estimated = -model.costs(model.places_of(ledger.trials))[:, 0]
    assert estimated == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "narrowed",
    [{"pooling.type": {"values": ["mean", "exp_softmax"]}}, {"pooling.type": "mean"}],
)
def test_trials_whose_values_have_left_the_space_are_still_told_apart(tmp_path, narrowed):
    levels = {"mean": 0.3, "max": 0.1, "auto": 0.5}
    ledger = ledger_of(study_of(tmp_path, AXES)[0], lambda chosen: levels[chosen["pooling.type"]])
    selector = Selector(OBJECTIVES, study_of(tmp_path, AXES | narrowed)[0])
    finalists = selector.finalists(ledger, Confirm(top=4))
    assert {ledger.trials[trial].chosen["pooling.type"] for trial in finalists} == {"auto"}


def test_equal_scores_leave_every_estimate_at_that_score(tmp_path):
    space, _ = study_of(tmp_path, AXES)
    ledger = ledger_of(space, lambda _: 0.0)
    model = ScoreModel(space, OBJECTIVES, ledger.trials)
    assert not model.costs(model.places_of(ledger.trials)).any()


@pytest.mark.parametrize("parallel", [1, 4])
def test_the_search_finds_the_optimum_through_noise(tmp_path, parallel):
    def truth(chosen):
        off = np.log10(chosen["optimizer.lr"]) + 2
        return 0.3 * np.exp(-(off**2)) + 0.1 * (chosen["pooling.type"] == "max")

    found = []
    for seed in range(4):
        keys = {"budget": {"trials": 20}, "sampler": {"seed": seed}, "pruning": None}
        space, spec = study_of(tmp_path, AXES | RATES, **keys)
        scheduler = Scheduler(space, spec, "")
        ledger = Ledger()
        noise = np.random.default_rng(seed)
        running = []
        for started in itertools.count():
            if started < 20:
                running.append(scheduler.decide(Moment(ledger, None, [r.name for r in running])))
                ledger.add(running[-1])
            if not running:
                break
            if len(running) == parallel or started >= 20:
                ended = running.pop(0)
                ended.state = "complete"
                ended.metrics = {"psds1": truth(ended.chosen) + noise.normal(0, 0.03)}
        (best,) = Selector(OBJECTIVES, space).finalists(ledger, Confirm(top=1))
        found.append(truth(ledger.trials[best].chosen))
    assert np.mean(found) > 0.37


def test_a_study_keeps_its_sampler_when_the_file_names_none(corpus, tmp_path):
    for keys in ({"sampler": {"type": "tpe"}, "budget": {"trials": 2}}, {"budget": {"trials": 3}}):
        space = write_space(tmp_path, RATES, **keys)
        launch_scripted(space, corpus, tmp_path / "study", lambda job, epoch: 0.5)
    study = api.load_study(tmp_path / "study")
    assert (study.manifest.space.sampler.type, len(study.trials)) == ("tpe", 3)


@pytest.mark.parametrize("seed", range(5))
def test_a_finalist_that_collapses_in_the_race_on_a_harder_fold_does_not_lead(tmp_path, seed):
    space, _ = study_of(tmp_path, AXES)
    noise = np.random.default_rng(seed)
    ledger = ledger_of(space, lambda _: 0.5 + noise.normal(0, 0.02))
    selector = Selector(OBJECTIVES, space)
    finalists = selector.finalists(ledger, Confirm(top=4))
    race = [ledger.trials[trial].again("race", 1999) for trial in finalists]
    for run, score in zip(race, (0.0, 0.35, 0.35, 0.35), strict=True):
        run.state = "complete"
        run.metrics = {"psds1": score}
    assert finalists[0] not in selector.leaders(ledger, race)
