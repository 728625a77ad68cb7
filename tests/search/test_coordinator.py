"""Scheduling, on made-up learning curves."""

import itertools
import math
import random
import time
from copy import deepcopy

import optuna
import pytest
from studies import Quiet, drive, read_study, write_space

from sedstudy.errors import Unfinished
from sedstudy.search import pareto, sampling
from sedstudy.search.coordinator import Coordinator
from sedstudy.search.optuna_trials import state_of
from sedstudy.search.phase import Moment
from sedstudy.search.scheduler import Scheduler
from sedstudy.store.ledger import Launch
from sedstudy.store.outputs import Epoch
from sedstudy.store.runs import Failure
from sedstudy.store.study_folder import StudyFolder

AXES = {
    "train.epochs": 8,
    "pooling.type": {"values": ["mean", "max", "auto"]},
    "optimizer.lr": {"min": 1e-4, "max": 1e-1, "log": True},
}
FINITE = {
    "train.epochs": 8,
    "pooling.type": {"values": ["mean", "max", "auto"]},
    "model.filters": {"values": [[4], [4, 8]]},
}


def curve(job):
    """Resumes as a real trial does: it repeats what it has scored, and keeps its result."""
    settings = job.settings
    quality = math.exp(-((math.log10(settings["optimizer.lr"]) + 2) ** 2))
    lean = {"mean": 0.3, "max": 0.7, "auto": 0.4}[settings["pooling.type"]]
    for epoch in range(1, settings["train.epochs"] + 1):
        level = quality * epoch / settings["train.epochs"]
        yield Epoch(epoch, {}, {}, {"psds1": level * lean, "psds2": level * (1 - lean)})


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)

    def run(
        parameters=AXES,
        behaviour=curve,
        parallel=2,
        stop_after=None,
        folder="study",
        clock=time.monotonic,
        **keys,
    ):
        file, space = read_study(write_space(tmp_path, parameters, **keys), ())
        store = StudyFolder(tmp_path / folder)
        store.path.mkdir(exist_ok=True)
        scheduler = Scheduler(space, file.spec, "data")
        coordinator = Coordinator(
            store, store.read_ledger(), scheduler, Launch("now"), Quiet(), clock
        )
        if drive(coordinator, behaviour, parallel, stop_after):
            coordinator.end()
        return store.read_ledger().trials

    return run


def outcomes(trials):
    return [(trial.state, trial.settings, trial.rungs, trial.metrics) for trial in trials]


def plan_in(folder):
    return StudyFolder(folder).read_ledger().confirmation


def optuna_study(folder):
    return optuna.load_study(
        study_name=None,
        storage=optuna.storages.JournalStorage(
            optuna.storages.journal.JournalFileBackend(str(folder / "optuna.journal"))
        ),
    )


def test_finalists_add_the_most_hypervolume_and_then_come_from_the_next_rank():
    objectives = {"a": "maximize", "b": "maximize"}
    scores = [
        {"a": a, "b": b}
        for a, b in [(0.6, 0.6), (0.601, 0.599), (0.2, 0.9), (0.5, 0.5), (0.1, 0.1)]
    ]
    assert pareto.best_points(pareto.costs_of(scores, objectives), objectives, 4) == [0, 2, 1, 3]


@pytest.mark.parametrize("sampler", ["bayes", "tpe", "gp", "nsga2", "random"])
def test_every_sampler_fills_the_budget_with_different_trials(launch, tmp_path, sampler):
    total = 13 if sampler == "gp" else 30
    trials = launch(
        sampler={"type": sampler}, budget={"trials": total}, baseline={"optimizer.lr": 1e-4}
    )
    assert len({str(trial.chosen) for trial in trials}) == len(trials) == total
    assert {trial.state for trial in trials} == {"complete", "pruned"}
    assert (trials[0].is_baseline, trials[0].state) == (True, "complete")
    complete = [
        (trial.trial, trial.metrics["psds1"], trial.metrics["psds2"])
        for trial in trials
        if trial.state == "complete"
    ]
    front = [
        one[0]
        for one in complete
        if not any(
            other[1] >= one[1] and other[2] >= one[2] and other[1:] != one[1:] for other in complete
        )
    ]
    assert [trial.number for trial in optuna_study(tmp_path / "study").best_trials] == front


@pytest.mark.parametrize("parallel", [1, 24])
def test_a_slow_starter_that_ends_best_is_kept_unless_caution_is_off(launch, parallel):
    def crossing(job):
        for record in curve(job):
            if record.epoch < 8:
                record.metrics = {name: 1 - value for name, value in record.metrics.items()}
            yield record

    keys = {
        "behaviour": crossing,
        "sampler": {"type": "random"},
        "objectives": {"psds1": "maximize"},
    }
    best = {}
    for name, pruning in {"none": None, "default": {}, "rash": {"cautious": False}}.items():
        for total in (6, 24) if parallel == 1 else (24,):
            trials = launch(
                folder=name, pruning=pruning, parallel=parallel, budget={"trials": total}, **keys
            )
        best[name] = max(trial.metrics["psds1"] for trial in trials if trial.state == "complete")
    assert best["none"] == best["default"] > best["rash"]


@pytest.mark.parametrize("sampler", ["bayes", "tpe", "nsga2"])
def test_adaptive_samplers_learn_to_avoid_what_diverges(launch, sampler):
    def diverging(job):
        return (
            iter([Failure("diverged", "NaN")])
            if job.settings["pooling.type"] == "auto"
            else curve(job)
        )

    trials = launch(
        behaviour=diverging, sampler={"type": sampler}, budget={"trials": 72}, pruning=None
    )
    assert sum(trial.state == "failed" for trial in trials[24:]) < 48 / 3 * 0.7
    assert all(state_of(trial).name == "PRUNED" for trial in trials if trial.state == "failed")


@pytest.mark.parametrize("kind", ["crashed", "out_of_memory", "worker_died"])
def test_the_default_sampler_avoids_what_fails(launch, kind):
    def failing(job):
        fails = job.settings["pooling.type"] == "auto"
        return iter([Failure(kind, "no")]) if fails else curve(job)

    trials = launch(behaviour=failing, budget={"trials": 30})
    assert len(trials) == 30 and sum(trial.state == "failed" for trial in trials) <= 6


def test_in_a_long_study_tpe_learns_from_the_latest_trials_and_the_best_before_them(
    launch, monkeypatch
):
    for name, value in {"RECENT_TRIALS": 12, "EARLIER_BEST": 1, "FORGOTTEN_AT_ONCE": 5}.items():
        monkeypatch.setattr(sampling, name, value)
    known, before_trial = [], optuna.samplers.TPESampler.before_trial

    def noting(sampler, study, trial):
        known.append([one.value for one in study.trials if one.value is not None])
        before_trial(sampler, study, trial)

    monkeypatch.setattr(optuna.samplers.TPESampler, "before_trial", noting)
    keys = {"objectives": {"psds1": "maximize"}, "pruning": None, "parallel": 1}
    keys["sampler"] = {"type": "tpe"}
    for total in (30, 41):
        scores = [trial.metrics["psds1"] for trial in launch(budget={"trials": total}, **keys)]
    assert known[-1] == [max(scores[:25]), *scores[25:40]]
    assert max(map(len, known)) == 1 + 12 + 4


@pytest.mark.parametrize("sampler", ["grid", "bayes", "tpe", "random"])
def test_a_finite_space_ends_when_each_cell_has_run_once(launch, sampler):
    trials = launch(
        FINITE, sampler={"type": sampler}, budget={"trials": 50}, baseline={"model.filters": [4]}
    )
    assert len(trials) == len({str(trial.chosen) for trial in trials}) == 6


def test_a_baseline_outside_the_grid_is_one_more_trial(launch):
    assert (
        len(
            launch(
                FINITE,
                sampler={"type": "grid"},
                baseline={"pooling.type": "mean", "model.filters": [2]},
            )
        )
        == 7
    )


def test_stopping_at_any_moment_changes_nothing(launch, tmp_path):
    keys = {
        "sampler": {"type": "random"},
        "budget": {"trials": 14},
        "confirm": {"top": 2, "seeds": 2},
        "parallel": 1,
    }
    undisturbed, generator = launch(folder="undisturbed", **keys), random.Random(0)
    for _ in range(12):
        launch(stop_after=generator.randint(1, 14), **keys)
    assert outcomes(launch(**keys)) == outcomes(undisturbed)
    assert plan_in(tmp_path / "study") == plan_in(tmp_path / "undisturbed")


def test_a_raised_budget_extends_the_study(launch):
    first, extended = launch(budget={"trials": 6}), launch(budget={"trials": 9})
    assert extended[:6] == first
    assert len({str(trial.chosen) for trial in extended}) == 9


def test_hours_are_a_total_over_launches(launch):
    now = [0.0]

    def an_hour_each(job):
        for record in curve(job):
            now[0] += 3600 / 8
            yield record

    totals = [
        len(
            launch(
                behaviour=an_hour_each,
                parallel=1,
                clock=lambda: now[0],
                pruning=None,
                budget={"hours": hours},
            )
        )
        for hours in (2.5, 2.5, 4.5)
    ]
    assert totals == [3, 3, 5]


@pytest.mark.parametrize("cut", [1, 40, 400, 1500])
def test_a_torn_journal_and_a_stale_lock_lose_nothing(launch, tmp_path, cut):
    keys = {"sampler": {"type": "random"}, "budget": {"trials": 8}, "parallel": 1}
    whole, journal = launch(**keys), tmp_path / "study/optuna.journal"
    journal.write_bytes(journal.read_bytes()[:-cut])
    (tmp_path / "study/optuna.journal.lock").symlink_to("/moved/away")
    assert outcomes(launch(**keys)) == outcomes(whole)
    assert len(optuna_study(tmp_path / "study").trials) == 8


def test_a_journal_that_is_damaged_in_its_middle_is_kept_aside_and_written_anew(launch, tmp_path):
    launch(budget={"trials": 3})
    journal = tmp_path / "study/optuna.journal"
    journal.write_bytes(damaged := journal.read_bytes().replace(b"op_code", b'"', 3))
    launch(budget={"trials": 3})
    assert len(optuna_study(journal.parent).trials) == 3
    assert [path.read_bytes() for path in journal.parent.glob("*.replaced-*")] == [damaged]


def test_asking_the_scheduler_changes_nothing(launch, tmp_path):
    launch(budget={"trials": 12})
    file, space = read_study(write_space(tmp_path, AXES, budget={"trials": 13}))
    scheduler = Scheduler(space, file.spec, "data")
    ledger = StudyFolder(tmp_path / "study").read_ledger()
    before = deepcopy(ledger)
    first, again = (scheduler.decide(Moment(ledger, None, launch=1)) for _ in range(2))
    assert (first.trial, first, ledger) == (12, again, before)


def test_a_crash_costs_one_trial(launch, tmp_path):
    trials = launch(
        behaviour=lambda job: (
            iter([Failure("crashed", "KeyError", "the trace")])
            if job.run.trial == 2
            else curve(job)
        ),
        budget={"trials": 5},
    )
    assert [trial.trial for trial in trials if trial.state == "failed"] == [2]
    assert "the trace" in (tmp_path / "study/trials/0002/error.txt").read_text()


def test_failure_after_failure_stops_the_launch_and_the_next_launch_repeats_them(launch):
    keys = {"sampler": {"type": "grid"}, "baseline": {"model.filters": [4]}, "parallel": 1}
    with pytest.raises(Unfinished, match=r"(?s)5 runs in a row failed.*no driver"):
        launch(FINITE, lambda job: iter([Failure("crashed", "no driver")]), **keys)
    trials = launch(FINITE, **keys)
    assert len({str(trial.chosen) for trial in trials if trial.state != "failed"}) == 6
    assert [trial.state for trial in trials if trial.is_baseline] == ["complete"]
    assert len(launch(FINITE, **keys)) == len(trials)


def test_five_trials_that_never_fit_in_memory_do_not_block_the_study(launch):
    def some_too_large(job):
        return iter([Failure("out_of_memory", "")]) if 1 <= job.run.trial <= 5 else curve(job)

    keys = {"behaviour": some_too_large, "budget": {"trials": 8}, "parallel": 1, "pruning": None}
    with pytest.raises(Unfinished, match="5 runs in a row failed"):
        launch(**keys)
    assert [trial.trial for trial in launch(**keys) if trial.state == "complete"] == [0, 6, 7]


@pytest.mark.parametrize(("deaths", "state"), [(2, "complete"), (3, "failed")])
def test_a_dead_worker_is_retried_a_bounded_number_of_times(launch, deaths, state):
    attempts = itertools.count()
    trials = launch(
        behaviour=lambda job: (
            iter([Failure("worker_died", "gone")])
            if job.run.trial == 1 and next(attempts) < deaths
            else curve(job)
        ),
        budget={"trials": 2},
    )
    assert [trial.state for trial in trials] == ["complete", state]


def test_a_full_disk_stops_the_launch_and_fails_no_trial(launch):
    with pytest.raises(Unfinished, match="No space left"):
        launch(
            behaviour=lambda job: iter([Failure("storage", "No space left on device.")]),
            budget={"trials": 3},
        )
    assert [trial.state for trial in launch(budget={"trials": 3})] == ["complete"] * 3


def test_confirmation_gives_the_finalists_and_the_baseline_the_same_fresh_seeds(launch, tmp_path):
    jobs = []

    def watched(job):
        jobs.append(job)
        return curve(job)

    for seeds in (2, 3):
        launch(
            AXES | {"train.seed": 7},
            watched,
            budget={"trials": 10},
            confirm={"top": 2, "seeds": seeds},
        )
    finalists, confirming = (
        plan_in(tmp_path / "study").finalists,
        [job for job in jobs if job.run.purpose == "confirmation"],
    )
    assert sorted(job.run for job in confirming) == sorted(
        (trial, seed, "confirmation") for trial in (0, *finalists) for seed in (8, 9, 10)
    )
    assert all(
        job.settings == jobs[job.run.trial].settings | {"train.seed": job.run.seed}
        and not job.rungs
        for job in confirming
    )


@pytest.mark.parametrize(("kind", "failing"), [("out_of_memory", {1}), ("crashed", {0, 1, 2})])
def test_a_trial_that_the_machine_failed_goes_on_from_its_checkpoint_at_the_next_launch(
    launch, tmp_path, kind, failing
):
    inherited = []

    def fails_late(job):
        job.writer.save_checkpoint(5, str(job.run.trial).encode())
        return iter([Failure(kind, "")]) if job.run.trial in failing else curve(job)

    def resumes(job):
        inherited.extend(int(path.read_text()) for path in job.writer.folder.checkpoints())
        return curve(job)

    launch(behaviour=fails_late, budget={"trials": 3})
    assert [trial.state for trial in launch(behaviour=resumes, budget={"trials": 3})].count(
        "complete"
    ) == 3
    assert {trial.state.name for trial in optuna_study(tmp_path / "study").trials} == {"COMPLETE"}
    assert set(inherited) == failing and not list(tmp_path.rglob("checkpoint-*"))
