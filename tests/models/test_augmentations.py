"""In these batches, a frame's first mel and embedding are loud exactly where its label is on."""

import numpy as np
import pytest
import torch

from sedstudy.models import augmentations
from sedstudy.models.base import Sizes
from sedstudy.models.batch import Batch

POOL, FRAMES = 2, 30


def marked_batch():
    generator = torch.Generator().manual_seed(0)
    mask = torch.arange(FRAMES) < torch.tensor([30, 17, 30, 25, 30, 9])[:, None]
    active = ((torch.rand(6, FRAMES, generator=generator) < 0.5) & mask).float()[..., None]
    decibels = torch.where(active.repeat_interleave(POOL, 1) > 0, 0.0, -100.0).repeat(1, 1, 8)
    # The first clip has two annotators.
    clips = torch.tensor([0, 0, 1, 2])
    return Batch(
        decibels,
        active.clone(),
        mask,
        True,
        3,
        active[clips],
        clips,
        torch.tensor([0, 1, 2, 3]),
        torch.ones(4),
        torch.eye(2),
    )


def apply(name, seed, **options):
    part = augmentations.AUGMENTATIONS[f"augment.{name}"]
    return part(part.Options(**options), Sizes(1, 8))(marked_batch(), np.random.default_rng(seed))


def loudness(batch):
    by_frame = 10 ** (batch.decibels[:, :, :1].unflatten(1, (FRAMES, POOL)) / 20)
    assert (by_frame[:, :, 0] == by_frame[:, :, 1]).all()
    return by_frame[:, :, 0] * batch.mask[..., None]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "options"), [("time_shift", {}), ("time_mask", {"share": 0.6})])
def test_labels_and_embeddings_move_with_the_features(name, options, seed):
    batch = apply(name, seed, **options)
    assert not torch.equal(batch.decibels, marked_batch().decibels)
    torch.testing.assert_close(loudness(batch), batch.embeddings, atol=1e-4, rtol=0)
    torch.testing.assert_close(batch.labels, batch.embeddings[batch.label_clips])
    assert torch.equal(batch.mask, marked_batch().mask)


def test_a_shift_keeps_every_event_out_of_the_padding():
    batch = apply("time_shift", 0)
    assert torch.equal(
        (batch.embeddings[..., 0] * batch.mask).sum(1), marked_batch().embeddings.sum((1, 2))
    )


@pytest.mark.parametrize("seed", range(8))
def test_mixup_mixes_features_labels_and_embeddings_alike(seed):
    before, batch = marked_batch(), apply("mixup", seed, alpha=5)
    torch.testing.assert_close(loudness(batch), batch.embeddings, atol=1e-4, rtol=0)
    assert not batch.embeddings[~batch.mask].any()
    annotations = torch.zeros(3).index_add(0, batch.label_clips, batch.label_shares)
    assert annotations.tolist() == pytest.approx([2, 1, 1])
    weighted = batch.labels * (batch.label_shares / annotations[batch.label_clips])[:, None, None]
    torch.testing.assert_close(
        torch.zeros(3, FRAMES, 1).index_add(0, batch.label_clips, weighted), batch.embeddings[:3]
    )
    torch.testing.assert_close(
        torch.einsum("mw,wfc->mfc", batch.tags, before.embeddings[3:5]), batch.embeddings[3:5]
    )
    assert torch.equal(batch.decibels[5], before.decibels[5])


def test_mixup_never_puts_one_annotators_labels_under_another():
    before, batch = marked_batch(), apply("mixup", 1, alpha=5)
    assert torch.equal(batch.labels, before.labels[batch.label_annotators])


@pytest.mark.parametrize(("name", "options"), [("frequency_mask", {"share": 0.9}), ("filter", {})])
def test_spectral_augmentations_are_constant_in_time_and_leave_labels_alone(name, options):
    before, batch = marked_batch(), apply(name, 0, **options)
    loud = before.decibels[0, :, 0] == 0
    change = (batch.decibels - before.decibels)[0, loud]
    assert change.any() and (change == change[0]).all()
    assert torch.equal(batch.labels, before.labels) and torch.equal(
        batch.embeddings, before.embeddings
    )
