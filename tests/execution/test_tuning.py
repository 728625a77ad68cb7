"""What Tune is told, without a running Ray."""

from unittest import mock

from ray.tune.execution import tune_controller

from sedstudy.execution import tuning
from sedstudy.execution.resources import Share


def test_tune_may_start_every_worker_at_once(tmp_path, monkeypatch):
    limits = []
    tuner = mock.Mock(fit=lambda: limits.append(tune_controller._get_max_pending_trials(None)))
    monkeypatch.setattr(tuning.tune, "Tuner", lambda *_, **__: tuner)
    monkeypatch.setattr(tuning.tune, "with_parameters", lambda worker, **_: worker)
    monkeypatch.setattr(tuning, "Monitor", mock.Mock())
    coordinator = mock.Mock(running={}, next_run=lambda: None)
    tuning.run_jobs(coordinator, None, Share(1, 0, 6), False, tmp_path)
    assert limits == [6]


def test_a_free_worker_takes_the_newest_trial_unless_one_has_waited_too_long(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(tuning.time, "monotonic", lambda: now[0])
    older, newer = mock.Mock(status="PENDING"), mock.Mock(status="PENDING")
    live = [mock.Mock(status="RUNNING"), older]
    controller = mock.Mock(get_live_trials=lambda: live)
    scheduler = tuning._Scheduler(None)
    assert scheduler.choose_trial_to_run(controller) is older
    now[0] = 1
    live.append(newer)
    assert scheduler.choose_trial_to_run(controller) is newer
    now[0] = tuning.SECONDS_FOR_A_WORKER_TO_START + 1
    assert scheduler.choose_trial_to_run(controller) is older
