import copy

import numpy as np
import pytest
import safetensors.torch
import torch
from studies import Quiet, plan_for, train, write_space
from torch import nn

from sedstudy.inference.forward import score_recordings
from sedstudy.inference.framing import Framing
from sedstudy.models.base import Sizes
from sedstudy.models.detector import Detector
from sedstudy.store.run_folder import WEIGHTS, RunFolder
from sedstudy.training.averaging import update_average


def test_each_step_has_its_documented_share_in_weights_and_norm_statistics():
    student, values = (
        nn.Sequential(nn.BatchNorm1d(1)).requires_grad_(False),
        np.random.default_rng(0).random(50),
    )
    average = copy.deepcopy(student)
    for number, value in enumerate(values, 1):
        for tensor in (student[0].weight, student[0].running_mean, student[0].running_var):
            tensor.fill_(value)
        update_average(average, student, number)
    expected = np.diff((np.arange(51) / 50) ** 8) @ values
    for tensor in (average[0].weight, average[0].running_mean, average[0].running_var):
        assert tensor.item() == pytest.approx(expected, rel=1e-5)


def test_other_buffers_follow_the_student_and_caches_are_left_alone():
    student = nn.BatchNorm1d(1)
    student.register_buffer("mask", torch.tensor([0, -torch.inf]))
    student.register_buffer("grows", torch.zeros(0), persistent=False)
    student.register_buffer("appears", None, persistent=False)
    average = copy.deepcopy(student)
    student(torch.randn(4, 1))
    student.grows, student.appears = torch.ones(2, 3)
    update_average(average, student, 20)
    assert (average.num_batches_tracked.item(), average.mask.tolist()) == (1, [0, -torch.inf])


def test_the_average_is_what_is_scored_and_stored_and_training_is_unchanged(tmp_path, corpus):
    losses = {}
    for model in ("student", "average"):
        plan = plan_for(
            write_space(tmp_path, {"eval.model": model, "train.steps_per_epoch": 10}), corpus
        )
        settings, data = plan.space.baseline.settings, plan.trial_data(Quiet())
        losses[model] = [record.losses for record in train(settings, data, tmp_path / model)]
    student, average = RunFolder(tmp_path / "student"), RunFolder(tmp_path / "average")
    assert losses["student"] == losses["average"]
    assert not np.allclose(
        student.validation_output().raw, average.validation_output().raw, atol=1e-4
    )

    stored, (inputs,) = Detector(settings, Sizes(**average.result().sizes)), data.inputs.values()
    stored.load_state_dict(safetensors.torch.load_file(average.path / WEIGHTS))
    recordings = [inputs[clip] for clip in data.dataset.parts["validation"]]
    raw = score_recordings(stored, Framing.of(settings, stored.network.time_pool), recordings)
    np.testing.assert_allclose(raw.scores.values, average.validation_output().raw, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "acts"), [("student", False), ("average", False), ("teacher", True)]
)
def test_without_a_consistency_loss_the_teachers_decay_acts_only_on_a_scored_teacher(
    tmp_path, corpus, model, acts
):
    parameters = {
        "eval.model": model,
        "loss.consistency.weight": 0,
        "train.teacher_decay": {"values": [0.9, 0.99]},
    }
    assert (
        "train.teacher_decay"
        not in plan_for(write_space(tmp_path, parameters), corpus).space.dropped
    ) == acts
