import math

import numpy as np
import pytest
import soundfile
import torch
from studies import TINY, Quiet, plan_for, train, write_space

from sedstudy.inference.framing import Framing
from sedstudy.models.base import Sizes
from sedstudy.models.batch import EXACT, Batch
from sedstudy.store.run_folder import WEIGHTS, RunFolder, Superseded
from sedstudy.training import feeding
from sedstudy.training.base import Diverged
from sedstudy.training.batches import Batches
from sedstudy.training.options import OptimizerOptions
from sedstudy.training.step import MeanTeacher, schedule_at
from sedstudy.training.trial import run_trial

CPU = torch.device("cpu")
EVERYTHING = {
    f"augment.{name}.probability": 0.7
    for name in ("mixup", "time_shift", "time_mask", "frequency_mask", "filter")
} | {"crowd.type": "matrix", "eval.model": "average"}


def prepared(tmp_path, corpus, parameters=None):
    plan = plan_for(write_space(tmp_path, parameters), corpus)
    return plan.space.baseline.settings, plan.trial_data(Quiet())


def batches_for(tmp_path, corpus, parameters=None):
    settings, data = prepared(tmp_path, corpus, parameters)
    model = MeanTeacher(
        settings, Sizes(len(data.dataset.classes), 16, len(data.dataset.annotators)), CPU
    )
    return Batches(data.dataset, *data.inputs.values(), Framing.of(settings, 2), model, CPU)


def test_a_tiny_network_learns_the_task(tmp_path, corpus):
    records = train(
        *prepared(
            tmp_path,
            corpus,
            {
                "train.epochs": 4,
                "train.steps_per_epoch": 60,
                "model.activation": "relu",
                "model.filters": [8, 16],
            },
        ),
        tmp_path / "run",
    )
    assert records[-1].losses["strong"] < 0.6 * records[0].losses["strong"]
    assert records[-1].metrics["segment_f1_micro"] > 0.4


@pytest.mark.parametrize(
    ("damaged", "model"), [(0, "student"), (0, "average"), (1, "teacher"), (2, "student")]
)
def test_a_resumed_run_ends_bit_for_bit_as_an_undisturbed_one(tmp_path, corpus, damaged, model):
    settings, data = prepared(
        tmp_path, corpus, EVERYTHING | {"train.epochs": 4, "eval.model": model}
    )
    undisturbed, folder = (
        train(settings, data, tmp_path / "undisturbed"),
        RunFolder(tmp_path / "killed"),
    )
    killed = run_trial(settings, data, folder.claim(settings))
    [next(killed) for _ in range(3)]
    assert len(folder.checkpoints()) == 2
    for path in folder.checkpoints()[:damaged]:
        path.write_bytes(path.read_bytes()[:900] + b"damage" + path.read_bytes()[906:])
    resumed = train(settings, data, folder.path)
    assert [record.epoch for record in resumed] == [[3, 4], [2, 3, 4], [1, 2, 3, 4]][damaged]
    assert [record.losses for record in folder.history()] == [
        record.losses for record in undisturbed
    ]
    assert (folder.path / WEIGHTS).read_bytes() == (tmp_path / "undisturbed" / WEIGHTS).read_bytes()
    assert train(settings, data, folder.path) == resumed[-1:]


def test_a_worker_that_was_given_up_cannot_write(tmp_path, corpus):
    settings, data = prepared(tmp_path, corpus, {"train.epochs": 3})
    folder = RunFolder(tmp_path / "run")
    given_up = run_trial(settings, data, folder.claim(settings))
    next(given_up)
    train(settings, data, folder.path)
    files = {path: path.read_bytes() for path in folder.path.iterdir() if path.is_file()}
    with pytest.raises(Superseded):
        next(given_up)
    assert files == {path: path.read_bytes() for path in folder.path.iterdir() if path.is_file()}


def test_divergence_is_reported_as_such(tmp_path, corpus):
    with pytest.raises(Diverged):
        train(*prepared(tmp_path, corpus, {"optimizer.lr": 1e30}), tmp_path / "run")


@pytest.mark.parametrize(
    "parameters",
    [
        {"eval.model": "teacher", "loss.consistency.weight": 0},
        {"loss.weak.from_strong": True},
        {"train.crowd_unit": "annotation"},
        {"train.seed": 1},
    ],
    ids=str,
)
def test_options_outside_the_shipped_axes_act_too(tmp_path, corpus, parameters):
    for name, chosen in (("with", parameters), ("without", dict(list(parameters.items())[1:]))):
        train(*prepared(tmp_path, corpus, chosen), tmp_path / name)
    assert not np.array_equal(
        RunFolder(tmp_path / "with").validation_output().scores.values,
        RunFolder(tmp_path / "without").validation_output().scores.values,
    )


def test_the_ramp_is_the_baselines():
    assert schedule_at(OptimizerOptions(), 10, 200) == pytest.approx(
        (math.exp(-5 * 0.8**2), 1e-3 * math.exp(-5 * 0.8**2))
    )
    assert (
        schedule_at(OptimizerOptions(), 50, 200)
        == schedule_at(OptimizerOptions(), 200, 200)
        == (1, 1e-3)
    )


def test_the_teacher_is_the_students_moving_average(tmp_path, corpus):
    model, batch = (
        MeanTeacher(TINY, Sizes(4, 16, 3), CPU),
        next(batches_for(tmp_path, corpus).epoch(1)),
    )
    for number, decay in ((1, 0.5), (5000, 0.999)):
        before = model.teacher.classifier.weight.clone()
        model.step(batch, np.random.default_rng(0), number, 5000)
        torch.testing.assert_close(
            model.teacher.classifier.weight,
            decay * before + (1 - decay) * model.student.classifier.weight,
        )
    assert model.teacher.training


def test_each_branch_scales_with_its_weight(tmp_path, corpus):
    batch = next(batches_for(tmp_path, corpus).epoch(1))
    plain = MeanTeacher(TINY, Sizes(4, 16, 3), CPU).losses(batch, 1)
    weighted = MeanTeacher(
        TINY | {"loss.strong.weight": 3, "loss.weak.weight": 0.5, "loss.consistency.weight": 8},
        Sizes(4, 16, 3),
        CPU,
    ).losses(batch, 0.5)
    assert (weighted / plain).tolist() == pytest.approx([3, 0.5, 2])


def test_a_step_never_reads_a_value_from_its_device():
    """A meta tensor has no values, so any read that would make a GPU wait raises here."""
    meta = torch.device("meta")
    model = MeanTeacher(
        TINY
        | EVERYTHING
        | {
            "train.precision": "fp32",
            "loss.strong.type": "balanced",
            "loss.weak.from_strong": True,
        },
        Sizes(4, 16, 3, 5),
        meta,
    )
    with meta:
        indexes = torch.zeros(3, dtype=torch.long)
        batch = Batch(
            torch.zeros(5, 8, 16),
            torch.zeros(5, 4, 5),
            torch.ones(5, 4, dtype=torch.bool),
            True,
            2,
            torch.zeros(3, 4, 4),
            indexes,
            indexes,
            torch.ones(3),
            torch.zeros(2, 4),
        )
    for seed in range(3):
        assert model.step(batch, np.random.default_rng(seed), 1, 10).shape == (3,)


def test_an_epoch_ends_with_the_first_source_and_unused_clips_are_not_read(tmp_path, corpus):
    with_teacher = batches_for(
        tmp_path,
        corpus,
        {
            "train.steps_per_epoch": None,
            "train.repeat_small_sources": False,
            "train.batch_unlabeled": 4,
            "train.batch_weak": 2,
        },
    )
    without = batches_for(tmp_path, corpus, {"loss.consistency.weight": 0, "train.batch_weak": 2})
    first, other = next(with_teacher.epoch(1)), next(without.epoch(1))
    assert (with_teacher.steps, len(first.decibels), len(other.decibels)) == (2, 10, 6)
    assert torch.equal(first.decibels[:4], other.decibels[:4])
    assert not torch.equal(first.decibels, next(with_teacher.epoch(2)).decibels)


@pytest.fixture
def one_crowd_clip(own_corpus):
    """Annotator r heard only the other clip."""
    rows = ["0.wav,0.25,0.41,beep,p", "0.wav,0.3,0.6,beep,q", "1.wav,,,,r"]
    (own_corpus / "crowd.tsv").write_text(
        "\n".join(["filename,onset,offset,event_label,annotator", *rows])
    )
    (own_corpus / "dataset.yaml").write_text(
        "train: {crowd: {audio: crowd, labels: crowd.tsv}}\n"
        "validation: {audio: validation, labels: validation.tsv}"
    )
    return own_corpus


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("matrix", {(0, (0, 1, 1, 1, 0, 0)), (1, (0, 0, 1, 1, 1, 0)), (2, (0,) * 6)}),
        ("majority", {(EXACT, (0, 0, 1, 1, 0, 0)), (EXACT, (0,) * 6)}),
        ("soft", {(EXACT, (0, 0.5, 1, 1, 0.5, 0)), (EXACT, (0,) * 6)}),
    ],
)
def test_crowd_targets_come_only_from_those_who_heard_the_clip(
    tmp_path, one_crowd_clip, kind, expected
):
    each_clip_once = {"crowd.type": kind, "train.event_share": 0}
    batch = next(batches_for(tmp_path, one_crowd_clip, each_clip_once).epoch(1))
    assert (
        set(
            zip(
                batch.label_annotators.tolist(),
                map(tuple, batch.labels[:, 1:7, 0].tolist()),
                strict=True,
            )
        )
        == expected
    )


def test_the_crowd_papers_batches_are_clip_and_annotation_pairs(tmp_path, one_crowd_clip):
    as_in_the_paper = {"train.crowd_unit": "annotation", "train.event_share": 0}
    batch = next(batches_for(tmp_path, one_crowd_clip, as_in_the_paper).epoch(1))
    assert (batch.label_clips.tolist(), sorted(batch.label_annotators.tolist())) == (
        [0, 1, 2],
        [0, 1, 2],
    )


def test_long_recordings_are_windowed_with_their_labels_and_short_ones_masked(tmp_path, own_corpus):
    time = np.arange(60 * 8000) / 8000
    soundfile.write(
        own_corpus / "strong/long.wav", np.sin(2 * np.pi * 1000 * time) * (time % 3 < 1) / 2, 8000
    )
    soundfile.write(own_corpus / "strong/short.wav", np.zeros(8000), 8000)
    rows = [f"long.wav,{start},{start + 1},beep" for start in range(0, 60, 3)]
    (own_corpus / "strong.tsv").write_text(
        "\n".join(["filename,onset,offset,event_label", "short.wav,,,", *rows])
    )
    (own_corpus / "dataset.yaml").write_text(
        "train: {strong: {audio: strong, labels: strong.tsv}}\n"
        "validation: {audio: validation, labels: validation.tsv}"
    )
    batch = next(batches_for(tmp_path, own_corpus, {"train.batch_strong": 16}).epoch(1))
    assert sorted(batch.mask.sum(1).tolist()) == [10] + [40] * 15
    assert torch.equal(batch.decibels[:, 1::2].amax(2) > 20, batch.labels[..., 0] > 0)


def test_rows_held_on_the_device_equal_those_gathered_on_the_host():
    arrays = [
        np.arange(length * 3, dtype=np.int16).reshape(length, 3) + length for length in (4, 9, 2)
    ]
    clips, rows = np.array([2, 1]), np.array([[0, 1, 1], [6, 7, 8]])
    held = feeding.DeviceRows(arrays.__getitem__, [4, 9, 2], CPU)
    assert torch.equal(
        held.gather(clips, rows), feeding.HostRows(arrays.__getitem__, CPU).gather(clips, rows)
    )
    assert list(feeding.prefetched(iter(range(4)))) == [0, 1, 2, 3]
