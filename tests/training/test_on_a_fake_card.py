"""Real batches and steps on CUDA tensors that have a shape and a device, but no values.

torch's backward pass needs a real card, so here it only leaves a gradient on every weight.
"""

import contextlib
import dataclasses
import itertools
from unittest import mock

import numpy as np
import pytest
import torch
from studies import TINY, Quiet, plan_for, read_study
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sedstudy.config.space_file import shipped_spaces
from sedstudy.features.inputs import input_options
from sedstudy.inference.framing import Framing
from sedstudy.models.base import Sizes
from sedstudy.training.batches import Batches
from sedstudy.training.step import MeanTeacher

pytestmark = pytest.mark.skipif(not torch.version.cuda, reason="torch is built without CUDA")

CARD = torch.device("cuda", 0)
SHRUNK = TINY | {"model.frequency_pools": [2], "model.rnn_layers": 1, "train.steps_per_epoch": 1}
CARD_MEMORY = {"resident": 1 << 40, "streamed": 1}


class KeepToTheCard(TorchDispatchMode):
    """Raises where a real card would fail, or would have to wait for the host."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        given = tensors_in((arguments, keywords))
        result = operation(*arguments, **keywords or {})
        if any(tensor.is_cuda for tensor in given):
            assert all(own.is_cuda or not own.ndim for own in given), f"{operation} mixes devices"
            assert all(own.is_cuda for own in tensors_in(result)), f"{operation} reads back"
        return result


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@contextlib.contextmanager
def fake_card(memory=1):
    """A value that is asked for, as by `item` or `nonzero`, raises here."""
    with (
        FakeTensorMode(allow_non_fake_inputs=True),
        mock.patch("torch.cuda.mem_get_info", return_value=(memory, memory)),
        mock.patch("torch.Tensor.pin_memory", lambda tensor: tensor),
        mock.patch("torch.nn.GRU.flatten_parameters"),
        mock.patch("torch.nn.GRU.forward", shape_of_a_gru),
    ):
        yield


def shape_of_a_gru(gru, values):
    return (values @ gru.weight_ih_l0.T)[..., : gru.hidden_size], None


def move_weights(model, device):
    """As `to` does, which cannot swap fake tensors."""
    for module in model.modules():
        for name, weight in module.named_parameters(recurse=False):
            setattr(module, name, torch.nn.Parameter(weight.to(device), weight.requires_grad))
        for name, buffer in module.named_buffers(recurse=False):
            setattr(module, name, buffer.to(device))


def step_on_a_fake_card(settings, data, memory, padded):
    """Returns the losses of one step in which every augmentation that is on acts."""
    chances = [name for name in settings if name.endswith(".probability") and settings[name]]
    settings = settings | dict.fromkeys(chances, 1) | {"train.precision": "fp32"}
    inputs = data.inputs[input_options(settings)]
    sizes = Sizes(
        classes=len(data.dataset.classes),
        mels=inputs.mels.width,
        annotators=len(data.dataset.annotators),
        embedding=inputs.embeddings.width if inputs.embeddings else 0,
    )
    # The cache is mapped through torch, which must happen for real.
    for clip in itertools.chain(*data.dataset.parts.values()):
        inputs[clip]
    model = MeanTeacher(settings, sizes, torch.device("cpu"))
    with fake_card(memory):
        move_weights(model, CARD)
        model.optimizers = model._make_optimizers(CARD)
        framing = Framing.of(settings, model.student.network.time_pool)
        (batch,) = Batches(data.dataset, inputs, framing, model, CARD).epoch(1)
        batch = dataclasses.replace(batch, padded=padded)

        def leave_gradients(_):
            for weight in model.parameters():
                weight.grad = torch.zeros_like(weight) if weight.requires_grad else None

        with KeepToTheCard(), mock.patch("torch.Tensor.backward", leave_gradients):
            return model.step(batch, np.random.default_rng(0), 1, 10)


def covering(space):
    """A few points among which every axis has each of its values."""
    wanted = [(axis.name, value) for axis in space.axes for value in axis.examples]
    probes = space.probes()
    points = [space.baseline]
    while wanted:
        best = max(probes, key=lambda probe: sum(pair in probe.items() for pair in wanted))
        assert any(pair in best.items() for pair in wanted)
        wanted = [pair for pair in wanted if pair not in best.items()]
        points.append(space.point(best))
    return points


@pytest.mark.parametrize("name", shipped_spaces())
def test_every_shipped_value_keeps_to_the_card(name, corpus, tiny_encoder):
    searched = {axis.name for axis in read_study(name)[1].axes}
    overrides = {key: value for key, value in SHRUNK.items() if key not in searched}
    overrides |= {"eval.psds_classes": [], "eval.ranking_classes": []}
    if "embeddings.source" in searched:
        overrides["embeddings.source"] = {"values": ["none", tiny_encoder]}
    plan = plan_for(name, corpus, overrides)
    data = plan.trial_data(Quiet())
    for number, point in enumerate(covering(plan.space)):
        memory = CARD_MEMORY["streamed" if number else "resident"]
        losses = step_on_a_fake_card(point.settings, data, memory, padded=number % 2 == 0)
        assert losses.device == CARD


@pytest.mark.parametrize(
    "fault",
    [
        lambda values: values.sum().item(),
        lambda values: values.cpu(),
        lambda values: values[values > 0],
        lambda values: values[torch.arange(2)],
        lambda values: values + torch.ones(3),
    ],
)
def test_the_fake_card_notices(fault):
    with fake_card(), KeepToTheCard():
        values = torch.ones(3, device=CARD) * 2
        with pytest.raises((AssertionError, RuntimeError)):
            fault(values)
