import math

import pytest
import torch

from sedstudy import api
from sedstudy.models.attention import ATTENTION
from sedstudy.models.base import Sizes
from sedstudy.models.crowd import CROWD
from sedstudy.models.losses import STRONG_LOSS
from sedstudy.models.pooling import POOLING
from sedstudy.training.catalogue import CATALOGUE

SIZES = Sizes(classes=2, mels=8, annotators=3, hidden=4)
LINEAR_LAYERS = ["scalar", "scale", "bias", "scale_bias", "matrix"]


def loss(name, targets, probabilities, weights=None, **options):
    targets, probabilities = (
        torch.tensor(values, dtype=torch.float64).reshape(len(values), -1, 4).mT
        for values in (targets, probabilities)
    )
    weights = (
        torch.ones(*targets.shape[:2], 1) if weights is None else torch.tensor(weights)[..., None]
    )
    settings = {"loss.strong.type": name} | {
        f"loss.strong.{key}": value for key, value in options.items()
    }
    return STRONG_LOSS.build(settings, SIZES)(probabilities, targets, weights).item()


@pytest.mark.parametrize(
    ("targets", "probabilities", "balanced", "plain"),
    [
        ([[1, 0, 0, 0], [0, 0, 0, 0]], [[0.8, 0.1, 0.1, 0.1], [0.2] * 4], 0.079222, 0.178975),
        ([[0.7, 0, 0, 0], [0.3, 0, 0, 0]], [[0.8, 0.1, 0.1, 0.1], [0.2] * 4], 0.131208, 0.282947),
        ([[[1, 1, 0, 0], [0, 0, 0, 0]]], [[[0.9, 0.6, 0.2, 0.1], [0.1] * 4]], 0.087473, 0.170767),
        ([[0] * 4] * 2, [[0.5] * 4] * 2, 0.231049, 0.693147),
        ([[1] * 4], [[0.5] * 4], 0, 0.693147),
    ],
)
def test_balanced_and_plain_cross_entropy(targets, probabilities, balanced, plain):
    assert loss("balanced", targets, probabilities) == pytest.approx(balanced, abs=1e-6)
    assert loss("bce", targets, probabilities) == pytest.approx(plain, abs=1e-6)


def test_masked_frames_count_in_neither_the_loss_nor_its_weight():
    active = (0.5 + 1) / 2
    expected = -((1 - active) * math.log(0.8) + active * math.log(0.9)) / 2
    assert loss(
        "balanced", [[1, 0, 1, 1]], [[0.8, 0.1, 0.3, 0.3]], [[1.0, 1, 0, 0]]
    ) == pytest.approx(expected)


@pytest.mark.parametrize("name", STRONG_LOSS.built_in)
def test_annotations_with_shares_equal_a_soft_label(name):
    scores = [0.8, 0.1, 0.4, 0.1]
    apart = loss(name, [[1, 0, 1, 0], [0, 0, 1, 1]], [scores, scores], [[0.7] * 4, [0.3] * 4])
    assert apart == pytest.approx(loss(name, [[0.7, 0, 1, 0.3]], [scores]), abs=1e-6)


def test_focal_losses():
    arguments = ([[1, 1, 0, 0]], [[0.8, 0.8, 0.3, 0.3]])
    assert loss("focal", *arguments, gamma=2) == pytest.approx(
        -(0.2**2 * math.log(0.8) + 0.3**2 * math.log(0.7)) / 2
    )
    assert loss("asymmetric_focal", *arguments, gamma=0, zeta=1) == pytest.approx(
        -(math.log(0.8) + 0.3 * math.log(0.7)) / 2
    )


@pytest.mark.parametrize(
    ("name", "emphasis"),
    [
        ("mean", lambda p: 1),
        ("linear_softmax", lambda p: p),
        ("exp_softmax", math.exp),
        ("auto", math.exp),
        ("max", None),
    ],
)
def test_pooling_follows_its_formula(name, emphasis):
    frames = [(0.2, 1.0), (0.9, 0.5), (0.4, 2.0)]
    probabilities, weights = torch.tensor(frames).T[:, None, :, None].expand(2, 1, 3, 2)
    expected = (
        sum(a * emphasis(p) * p for p, a in frames) / sum(a * emphasis(p) for p, a in frames)
        if emphasis
        else 0.8 / 2
    )
    assert POOLING.build({"pooling.type": name}, SIZES)(probabilities, weights)[
        0
    ].tolist() == pytest.approx([expected] * 2)


@pytest.mark.parametrize(("name", "dimension"), [("class", 2), ("time", 1)])
def test_attention_is_a_softmax_over_its_dimension(name, dimension):
    weights = ATTENTION.build({"model.attention": name}, SIZES)(
        torch.randn(2, 5, 4), torch.ones(2, 5, dtype=torch.bool)
    )
    assert torch.allclose(weights.sum(dimension), torch.tensor(1.0))


@pytest.mark.parametrize("source", ["logits", "probabilities"])
@pytest.mark.parametrize("name", LINEAR_LAYERS)
def test_crowd_layers_start_as_the_identity(name, source):
    logits = torch.randn(3, 5, 2)
    torch.testing.assert_close(
        CROWD.build({"crowd.type": name, "crowd.input": source}, SIZES)(logits, torch.arange(3)),
        logits.sigmoid(),
    )


@pytest.mark.parametrize(
    ("name", "parameters"),
    [*zip(LINEAR_LAYERS, [1, 2, 2, 4, 4], strict=True), ("reliability", 4), ("none", 0)],
)
def test_parameters_per_annotator(name, parameters):
    assert (
        sum(map(torch.numel, CROWD.build({"crowd.type": name}, SIZES).parameters()))
        == 3 * parameters
    )


@pytest.mark.parametrize("name", LINEAR_LAYERS)
def test_what_all_annotators_share_stays_in_the_network(name):
    layer = CROWD.build({"crowd.type": name}, SIZES)
    for parameter in layer.parameters():
        parameter.data.normal_(0.5, 0.3)
    logits = torch.randn(1, 5, 2)
    outputs = layer(logits.expand(3, -1, -1), torch.arange(3)).logit()
    torch.testing.assert_close(outputs.mean(0, keepdim=True), logits, atol=1e-4, rtol=0)
    assert not torch.allclose(outputs[0], outputs[1])


def test_the_papers_literal_layer_is_a_clamped_scale_and_bias():
    layer = CROWD.build(
        {"crowd.type": "scale_bias", "crowd.input": "probabilities", "crowd.centre": False}, SIZES
    )
    layer.departures["scale"].data[1], layer.departures["bias"].data[1] = (
        torch.tensor([0.2, 3]),
        torch.tensor([-0.1, 0]),
    )
    assert layer(torch.zeros(1, 1, 2), torch.tensor([1])).flatten().tolist() == pytest.approx(
        [0.5, 1], abs=1e-5
    )


def test_reliability_starts_at_99_percent():
    layer = CROWD.build({"crowd.type": "reliability"}, SIZES)
    assert layer(
        torch.tensor([[[30.0, -30]]]), torch.tensor([0])
    ).flatten().tolist() == pytest.approx([0.99, 0.01], abs=1e-6)


@pytest.mark.parametrize(
    ("key", "name"), [(slot.key, name) for slot in CATALOGUE.slots for name in slot.built_in]
)
def test_built_in_parts_keep_the_plug_in_contracts(key, name):
    assert (
        api.check_plugin(
            key, name, {"features.mels": 16, "model.filters": [4, 4], "model.rnn_size": 4}
        )
        is None
    )
