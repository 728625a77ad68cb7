"""What the network is shown, and what it is taught by it."""

import numpy as np
import pytest
import torch
from recordings import HEADER, noise
from studies import Quiet, plan_for, write_space

from sedstudy.errors import InputError
from sedstudy.models.scaling import scale_per_clip
from sedstudy.training.built_in import BuiltInTrainer
from sedstudy.training.muon import orthogonalised


def trainer_for(folder, tmp_path, parameters=None):
    plan = plan_for(write_space(tmp_path, parameters), folder.path)
    return BuiltInTrainer(plan.space.baseline.settings, plan.trial_data(Quiet()))


def corpus(folder, rows, seconds, **sources):
    """`rows` are (clip, onset, offset, label). A clip without a row has no event."""
    names = sorted({row[0] for row in rows})
    for index, name in enumerate(names):
        folder.audio(f"train/{name}.wav", noise(index, seconds))
    folder.text("train.tsv", HEADER, *("{}.wav\t{}\t{}\t{}".format(*row) for row in rows))
    folder.audio("validation/v.wav", noise(999))
    sources = {"strong": "{audio: train, labels: train.tsv}"} | sources
    listed = ", ".join(f"{role}: {source}" for role, source in sources.items())
    folder.text(
        "dataset.yaml", f"train: {{{listed}}}", f"validation: {folder.listed('validation')}"
    )


def weak_source(folder, clips, seconds):
    for index in range(clips):
        folder.audio(f"weak/{index}.wav", noise(500 + index, seconds))
    folder.text(
        "weak.tsv", "filename\tevent_labels", *(f"{index}.wav\towl" for index in range(clips))
    )
    return "{audio: weak, labels: weak.tsv}"


@pytest.mark.parametrize("scaling", ["range", "band_mean", "standard"])
@pytest.mark.parametrize("gap", [slice(0, 10), slice(300, 310)])
def test_a_gap_of_digital_silence_leaves_the_other_frames_as_they_were(scaling, gap):
    torch.manual_seed(0)
    clean = 5 * torch.randn(2, 624, 32) + torch.linspace(10, -20, 32)
    gapped = clean.clone()
    gapped[:, gap] = -100
    gapped[:, gap.stop] -= 25
    moved = scale_per_clip(gapped, None, scaling) - scale_per_clip(clean, None, scaling)
    assert moved[:, gap.stop + 1 :].abs().mean() < 0.015
    literal = scale_per_clip(gapped, None, "dcase") - scale_per_clip(clean, None, "dcase")
    assert literal[:, gap.stop + 1 :].abs().mean() > 0.07


@pytest.mark.parametrize("scaling", ["range", "band_mean", "standard"])
def test_a_steady_sound_stands_out_from_a_background_of_silence(scaling):
    decibels = torch.full((2, 100, 8), -100.0)
    decibels[0, 40:60] = 10 + torch.arange(8)
    scaled = scale_per_clip(decibels, None, scaling)
    assert scaled[0, 50].mean() > scaled[0, 10].mean() + 0.3 and scaled.isfinite().all()


@pytest.mark.parametrize("weight", [0, 1])
def test_a_small_or_unused_source_does_not_cut_the_epoch_short(folder, tmp_path, weight):
    corpus(
        folder, [(clip, 0, 0.1, "owl") for clip in range(80)], 0.2, weak=weak_source(folder, 3, 0.2)
    )
    parameters = {"train.steps_per_epoch": None, "loss.weak.weight": weight}
    batches = trainer_for(folder, tmp_path, parameters).batches
    assert batches.steps == 80 // 4
    assert batches._natural_steps([10_000, 1578, 14_412], [12, 12, 24]) == 131


def labels_drawn(trainer):
    return torch.cat([batch.labels for batch in trainer.batches.epoch(1)]).amax(1)


def test_sparse_events_and_rare_classes_are_drawn_often(folder, tmp_path):
    rows = [(clip, 10 + 7 * clip, 11 + 7 * clip, "owl") for clip in range(8)]
    corpus(folder, [*rows, (0, 90, 90.5, "bat")], 120)
    long = {"train.steps_per_epoch": 100}
    even = labels_drawn(trainer_for(folder, tmp_path, long | {"train.event_share": 0}))
    drawn = labels_drawn(trainer_for(folder, tmp_path, long))
    assert even.amax(1).mean() < 0.1
    assert 0.6 < drawn.amax(1).mean() < 0.85, "some windows must be only background"
    assert drawn[:, 0].mean() > 0.12


def test_dense_events_are_drawn_as_before(folder, tmp_path):
    corpus(folder, [(clip, 1, 2, ("owl", "bat")[clip % 2]) for clip in range(8)], 4)
    first, second = (
        labels_drawn(trainer_for(folder, tmp_path, {"train.event_share": share}))
        for share in (0, 0.75)
    )
    assert first.equal(second)


def test_a_long_weak_clip_is_pooled_whole(folder, tmp_path):
    corpus(folder, [(0, 1, 2, "owl")], 4, weak=weak_source(folder, 2, 19))
    trainer = trainer_for(folder, tmp_path, {"pooling.type": "max", "model.attention": "none"})
    batch = next(trainer.batches.epoch(1))
    assert batch.weak_windows == [5]
    student = trainer.model.student.eval()
    output = student(batch.decibels)
    whole = output.frames[batch.strong_clips :].amax()
    assert trainer.model.losses(batch, 0)[1].item() == pytest.approx(-whole.log().item(), rel=1e-4)
    assert np.isfinite(list(trainer.train_epoch(1).values())).all()


def test_the_classifier_starts_at_each_class_prior(folder, tmp_path):
    corpus(folder, [(0, 0, 2, "bat"), (1, 0, 0.4, "owl"), (1, 1, 3, "bat"), (0, 3, 3.4, "owl")], 4)
    trainer = trainer_for(folder, tmp_path, {"train.start_at_prior": True})
    for detector in (trainer.model.student, trainer.model.teacher):
        assert detector.classifier.bias.sigmoid().tolist() == pytest.approx([0.5, 0.1], abs=0.02)


@pytest.mark.parametrize("shape", [(3, 8, 40), (2, 40, 8)])
def test_muon_makes_updates_nearly_orthogonal(shape):
    torch.manual_seed(0)
    matrices = torch.randn(shape) * torch.linspace(0.1, 3, shape[2])
    updates = orthogonalised(matrices)
    values = torch.linalg.svdvals(updates)
    assert values.min() > 0.6 and values.max() < 1.25
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.cosine_similarity(updates.flatten(1), (left @ right).flatten(1)).min() > 0.97


@pytest.mark.parametrize(("decay", "scored"), [("none", "average"), ("cosine", "student")])
def test_averaged_weights_are_scored_where_the_rate_does_not_decay(folder, tmp_path, decay, scored):
    corpus(folder, [(0, 1, 2, "owl")], 4)
    assert trainer_for(folder, tmp_path, {"optimizer.decay": decay}).model.scored_name == scored


def test_confidences_are_the_targets(folder, tmp_path):
    corpus(folder, [(0, 0, 1, "owl")], 4)
    folder.text(
        "train.tsv", f"{HEADER}\tconfidence", "0.wav\t0\t1\towl\t0.9", "0.wav\t2\t3\towl\t0.2"
    )
    labels = next(trainer_for(folder, tmp_path).batches.epoch(1)).labels
    assert labels[0, [5, 15, 25], 0].tolist() == pytest.approx([0.9, 0, 0.2])


@pytest.mark.parametrize("loss", ["bce", "balanced", "focal"])
def test_a_class_that_a_source_does_not_label_gets_no_gradient(folder, tmp_path, loss):
    corpus(
        folder, [(0, 1, 2, "owl")], 4, strong="{audio: train, labels: train.tsv, classes: [owl]}"
    )
    with (folder.path / "dataset.yaml").open("a") as file:
        file.write("\nclasses: [bat, owl]\n")
    settings = {"loss.strong.type": loss, "loss.weak.from_strong": True, "model.attention": "none"}
    trainer = trainer_for(folder, tmp_path, settings | {"loss.consistency.weight": 0})
    trainer.train_epoch(1)
    bat, owl = trainer.model.student.classifier.bias.grad.tolist()
    assert bat == 0 and owl != 0


def test_a_source_with_labels_outside_its_classes_is_refused(folder, tmp_path):
    source = "{audio: train, labels: train.tsv, classes: [owl]}"
    corpus(folder, [(0, 1, 2, "owl"), (0, 2, 3, "bat")], 4, strong=source)
    with pytest.raises(InputError, match="'classes' lacks: bat"):
        trainer_for(folder, tmp_path)
